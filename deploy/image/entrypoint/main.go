//go:build linux

// Command entrypoint starts the image that replaces ZooKeeper's official one and
// Bitnami's. It turns their variables into the files that those would write, and
// takes their user. The image's scripts call it as one of:
//
//	entrypoint any command...      the image's own entrypoint, for either layout
//	entrypoint bitnami command...  Bitnami's entrypoint.sh
//	entrypoint setup               Bitnami's setup.sh
//	entrypoint healthcheck         Bitnami's healthcheck.sh
package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/prometheus/procfs"

	"github.com/zabra/zabra/internal/zookeeper/config"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		for line := range strings.Lines(err.Error()) {
			say("%s", strings.TrimSuffix(line, "\n"))
		}
		os.Exit(1)
	}
}

func say(format string, args ...any) {
	fmt.Fprintln(os.Stderr, "zabra:", config.Printable(fmt.Sprintf(format, args...)))
}

func run(args []string) error {
	v := readVariables(os.Environ())
	switch {
	case len(args) == 1 && args[0] == "healthcheck":
		return checkHealth(v)
	case len(args) == 1 && args[0] == "setup":
		return prepareBitnami(v)
	case len(args) < 2:
		return errors.New("no command was given: the image's own is zkServer.sh start-foreground")
	}
	command, chosen := args[1:], bitnami
	// A client needs no files, and so no layout.
	if args[0] == "any" && !slices.Contains([]string{"zkCli.sh", "zabractl"}, filepath.Base(command[0])) {
		mounts, err := procfs.GetMounts()
		if err != nil {
			return err
		}
		if chosen, err = chooseLayout(v, "/", mounts, command); err != nil {
			return err
		}
	}
	var err error
	if line := strings.Join(command, " "); chosen == official {
		err = prepareOfficial(v, command[0] == "zkServer.sh")
	} else if strings.Contains(line, "/run.sh") || strings.Contains(line, "zkServer.sh") {
		err = prepareBitnami(v)
	}
	if err != nil {
		return err
	}
	path, err := exec.LookPath(command[0])
	if err != nil {
		return err
	}
	return syscall.Exec(path, command, os.Environ())
}
