// Zabractl is the command line for Zabra and for Apache ZooKeeper. It has
// zkCli's commands, and with none it is a shell. See docs/zabractl.md.
package main

import (
	"context"
	"os"

	"golang.org/x/term"
)

func main() {
	a := newApp(os.Stdin, terminalAware(os.Stdout), terminalAware(os.Stderr))
	a.interactive = term.IsTerminal(int(os.Stdin.Fd())) && a.out.terminal
	os.Exit(int(a.main(context.Background(), os.Args[1:])))
}

func terminalAware(f *os.File) *stream {
	return &stream{to: f, terminal: term.IsTerminal(int(f.Fd()))}
}
