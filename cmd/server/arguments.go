package main

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/mitchellh/go-wordwrap"
	"github.com/spf13/pflag"

	"github.com/zabra/zabra/internal/zookeeper/config"
	"github.com/zabra/zabra/internal/zookeeper/jvmflags"
)

// arguments is what the command line and the environment ask for.
type arguments struct {
	config.Sources
	check, version  bool
	readsShellFiles bool
	shellFiles      []string
	variables       []string // those that gave Java properties
	logFile         string
}

func newArguments() *arguments {
	return &arguments{Sources: config.Sources{Settings: map[string]string{}, Properties: map[string]string{}}}
}

func (a *arguments) flags() *pflag.FlagSet {
	flags := pflag.NewFlagSet("server", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.SortFlags = false
	for _, f := range config.Flags() {
		set := func(value string) error { return f.Set(a.Settings, value) }
		if f.Placeholder == "" {
			flags.BoolFunc(f.Name, f.Usage, set)
		} else {
			flags.Func(f.Name, f.Usage, set)
		}
	}
	flags.FuncP("define", "D", "", func(pair string) error { a.define(pair); return nil })
	flags.BoolVar(&a.readsShellFiles, "shell-files", true, "")
	flags.StringVar(&a.logFile, "log-file", "", "")
	flags.BoolVar(&a.check, "check", false, "")
	flags.BoolVar(&a.version, "version", false, "")
	return flags
}

func (a *arguments) define(pair string) {
	key, value, _ := strings.Cut(pair, "=")
	a.Properties[key] = value
}

// parseArguments returns the arguments with an error too, if the command line itself is sound.
func parseArguments(args []string, getenv func(string) string) (*arguments, error) {
	if slices.ContainsFunc(args, isClass) {
		return standInForJava(args, getenv)
	}
	a := newArguments()
	flags := a.flags()
	if err := flags.Parse(args); err != nil {
		return nil, withoutValue(err)
	}
	if err := a.takePositional(flags.Args()); err != nil {
		return nil, err
	}
	if a.File != "" && a.readsShellFiles {
		a.shellFiles = jvmflags.Files(a.File)
	}
	a.variables = jvmflags.Variables(getenv)
	properties, err := jvmflags.Properties(a.shellFiles, getenv)
	if err != nil {
		return a, err
	}
	maps.Copy(properties, a.Properties)
	a.Properties = properties
	return a, nil
}

// withoutValue keeps what was given to --set, which may be a password, out of the error.
func withoutValue(err error) error {
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		return fmt.Errorf("--%s: %w", invalid.GetFlag().Name, invalid.Unwrap())
	}
	return err
}

// takePositional accepts a file, or ZooKeeper's "port dataDir [tickTime [maxClientCnxns]]".
func (a *arguments) takePositional(args []string) error {
	keys := []string{"clientPort", "dataDir", "tickTime", "maxClientCnxns"}
	switch {
	case len(args) == 1:
		a.File = args[0]
	case len(args) > 1:
		if _, err := strconv.Atoi(args[0]); err != nil || len(args) > len(keys) {
			return errors.New("give one config file, or: port dataDir [tickTime [maxClientCnxns]]")
		}
		values := append(slices.Clone(args), "0.0.0.0")
		for i, key := range append(keys[:len(args)], "clientPortAddress") {
			if _, flagged := a.Settings[key]; !flagged {
				a.Settings[key] = values[i]
			}
		}
	}
	return nil
}

func usage() string {
	var text strings.Builder
	fmt.Fprintf(&text, "Usage: %s [flags] [zoo.cfg]\n\n"+
		"Runs a Zabra server. With no arguments it serves 127.0.0.1:2181 from ./data.\n"+
		"Flags win over the file. The zoo.cfg key of each is in brackets.\n", filepath.Base(os.Args[0]))
	describe := func(heading, body string) {
		fmt.Fprintf(&text, "\n  %s\n      %s\n", heading, strings.ReplaceAll(wordwrap.WrapString(body, 72), "\n", "\n      "))
	}
	for _, f := range config.Flags() {
		describe(fmt.Sprintf("%s  [%s]", strings.TrimSpace("--"+f.Name+" "+f.Placeholder), f.Keys), f.Usage)
	}
	describe("-Dkey=value", "Set a Java property, such as -Djute.maxbuffer=4194304. Those in JVMFLAGS and the start scripts' other variables count too. As in ZooKeeper, the file wins over most of them.")
	describe("--shell-files=false", "Do not read java.env, zookeeper-env.sh and Debian's environment beside the config file.")
	describe("--log-file path", "Append the log, and all else that goes to standard error, to this file. SIGHUP reopens it.")
	describe("--check", "Rehearse the start without writing, locking or binding anything. Print the settings in force, warnings and a verdict. Exit with 1 if the start would be refused.")
	describe("--version", "Print the version and exit.")
	return text.String()
}
