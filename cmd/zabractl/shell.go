package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const byteOrderMark = "\ufeff"

// shell runs many commands on one session.
type shell struct {
	app     *app
	history []string
	done    bool
	// settings are those of the program's own arguments, and of each connect since.
	settings settings

	printers sync.WaitGroup
	muted    atomic.Bool
	prompt   atomic.Pointer[string] // set while it is on the screen

	mu      sync.Mutex // guards watches
	watches map[watchKey]*keptWatch
}

// runShell fails with the exit code of the last command that failed, unless a
// person typed the commands.
func (a *app) runShell(ctx context.Context) error {
	s := &shell{app: a, settings: a.settings, watches: map[watchKey]*keptWatch{}}
	a.shell = s
	defer s.closeSession()
	readLine := s.scriptReader()
	if a.interactive {
		editor := s.newEditor(ctx)
		defer editor.close()
		readLine = editor.readLine
	}
	code := exitOK
	if a.interactive || a.settings.zkCli {
		a.printForZkCli("Welcome to ZooKeeper!\n")
		if failed := a.report(s.run(ctx, "connect")); !a.interactive {
			code = failed
		}
	}
	for !s.done {
		line, err := readLine()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		s.history = append(s.history, line)
		if failed := a.report(s.run(ctx, line)); failed != exitOK && !a.interactive {
			code = failed
		}
	}
	if code != exitOK {
		return reported(code)
	}
	return nil
}

func (s *shell) scriptReader() func() (string, error) {
	const longestLine = 64 << 20
	scanner := bufio.NewScanner(s.app.in)
	scanner.Buffer(nil, longestLine)
	return func() (string, error) {
		if scanner.Scan() {
			return strings.TrimPrefix(scanner.Text(), byteOrderMark), nil
		}
		if err := scanner.Err(); err != nil {
			return "", fmt.Errorf("read stdin: %w", err)
		}
		return "", io.EOF
	}
}

// run executes a line. Its flags last for that line only, except those of connect.
func (s *shell) run(ctx context.Context, line string) error {
	words, err := splitWords(line)
	if err != nil {
		return err
	}
	a := s.app
	code := a.report(a.execute(ctx, words))
	a.settings = s.settings
	return reported(code)
}

// refuseConnectionFlags keeps a command from running on this session when it names another.
func refuseConnectionFlags(cmd *cobra.Command, _ []string) (err error) {
	cmd.Root().PersistentFlags().VisitAll(func(flag *pflag.Flag) {
		if flag.Changed && flag.Name != "json" && cmd.Name() != "connect" {
			err = usagef("in the shell, --%s works only with connect, which starts a new session", flag.Name)
		}
	})
	return err
}

// wordPattern is zkCli's rule: quotes group only at the start of a word, and
// nothing is an escape, so that JSON and passwords can be typed as they are.
var wordPattern = regexp.MustCompile(`"[^"]*"|'[^']*'|\S+`)

func splitWords(line string) ([]string, error) {
	words := wordPattern.FindAllString(line, -1)
	for i, word := range words {
		if quote := word[0]; quote == '"' || quote == '\'' {
			if len(word) < 2 || word[len(word)-1] != quote {
				return nil, usagef("word %d has no closing quote", i+1)
			}
			words[i] = word[1 : len(word)-1]
		}
	}
	return words, nil
}

// holdsSecret reports whether a line must stay out of the history's file and listing.
func holdsSecret(line string) bool {
	line = strings.ToLower(line)
	return strings.Contains(line, "addauth") || strings.Contains(line, "-auth") || strings.Contains(line, "password")
}

func (s *shell) closeSession() {
	s.app.disconnect()
	s.printers.Wait()
}

func (a *app) connectCommand() *cobra.Command {
	return a.command("connect [host:port]", "End this session and start another", 0, 1, func(ctx context.Context, args []string) error {
		a.shell.closeSession()
		a.settings.server = append(args, a.settings.server)[0]
		a.shell.settings = a.settings
		_, err := a.session(ctx)
		return err
	})
}

func (a *app) closeCommand() *cobra.Command {
	return a.command("close", "End this session; the next command starts another", 0, 0, func(context.Context, []string) error {
		a.shell.closeSession()
		return nil
	})
}

func (a *app) quitCommand() *cobra.Command {
	cmd := a.command("quit", "Leave the shell", 0, 0, func(context.Context, []string) error {
		a.shell.done = true
		return nil
	})
	cmd.Aliases = []string{"exit"}
	return cmd
}

// printShellHistory numbers the commands for redo.
func (a *app) printShellHistory() {
	var shown, numbered []string
	for i, line := range a.shell.history {
		if holdsSecret(line) {
			line = strings.Fields(line)[0] + " ..."
		}
		shown, numbered = append(shown, line), append(numbered, fmt.Sprint(i, " - ", line))
	}
	a.print(map[string][]string{"history": shown}, lines(numbered))
}

func (a *app) redoCommand() *cobra.Command {
	return a.command("redo number", "Run a command from the history again", 1, 1, func(ctx context.Context, args []string) error {
		history := a.shell.history
		last := len(history) - 1
		n, err := strconv.Atoi(args[0])
		if err != nil || n < 0 || n >= last {
			history[last] = "redo" // so that redoing this line cannot loop
			return usagef("the history has no command %q", args[0])
		}
		history[last] = history[n]
		return a.shell.run(ctx, history[n])
	})
}
