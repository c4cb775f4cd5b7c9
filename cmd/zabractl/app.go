package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/zabra/zabra/client"
)

// app is one run of the program: a single command, or a shell.
type app struct {
	in          io.Reader
	out, errOut *stream
	interactive bool // a person is typing
	settings    settings
	client      *client.Client // nil until a command needs it
	shell       *shell         // nil outside the shell
	// maxRequestSize is the limit that the client was given.
	maxRequestSize int
}

func newApp(in io.Reader, out, errOut *stream) *app {
	return &app{in: in, out: out, errOut: errOut, settings: defaultSettings()}
}

func (a *app) main(ctx context.Context, args []string) exitCode {
	defer a.disconnect()
	code := a.report(a.execute(ctx, args))
	if a.settings.zkCli {
		return code.ofZkCli()
	}
	return code
}

// execute runs one command line. Each gets a fresh tree of commands, so that
// no flag carries over in the shell.
func (a *app) execute(ctx context.Context, args []string) error {
	root := a.rootCommand()
	root.SetArgs(doubleDashes(root, args))
	cmd, err := root.ExecuteContextC(ctx)
	if usage, ok := errors.AsType[usageError](err); ok {
		return usageError{fmt.Errorf("%w\nUsage: %s", usage.error, strings.TrimSpace(cmd.UseLine()))}
	}
	return cmp.Or(err, a.out.failure())
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "zabractl",
		Short:         "The command line for Zabra and Apache ZooKeeper. With no command, a shell.",
		SilenceErrors: true, SilenceUsage: true, SuggestionsMinimumDistance: 2,
		Args: refuseUnknownCommand,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.runShell(cmd.Context()) },
	}
	root.SetOut(a.out)
	root.SetErr(a.errOut)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		if cmd == root && root.Flags().NArg() > 0 {
			return refuseUnknownCommand(root, root.Flags().Args())
		}
		return usageError{err}
	})
	a.settings.bind(root.PersistentFlags())
	root.AddCommand(a.commands()...)
	if a.shell != nil {
		root.AddCommand(a.shellCommands()...)
		root.CompletionOptions.DisableDefaultCmd = true
		root.PersistentPreRunE = refuseConnectionFlags
		root.RunE = nil
		root.Run = func(*cobra.Command, []string) {}
	}
	return root
}

func refuseUnknownCommand(root *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	if near := root.SuggestionsFor(args[0]); len(near) > 0 {
		return fmt.Errorf("%w %q; did you mean %s?", errUnknownCommand, args[0], strings.Join(near, " or "))
	}
	return fmt.Errorf("%w %q; help lists the commands", errUnknownCommand, args[0])
}

// doubleDashes respells zkCli's options, such as -server, as long flags. Its -r
// is one only before the command, because removewatches has its own.
func doubleDashes(root *cobra.Command, args []string) []string {
	args = append([]string{}, args...) // Given nil, cobra would read os.Args.
	var command *cobra.Command
	for i, arg := range args {
		name, _, _ := strings.Cut(strings.TrimPrefix(arg, "-"), "=")
		switch {
		case arg == "--":
			return args
		case !strings.HasPrefix(arg, "-"):
			named := func(c *cobra.Command) bool { return c.Name() == arg || c.HasAlias(arg) }
			if at := slices.IndexFunc(root.Commands(), named); command == nil && at >= 0 {
				command = root.Commands()[at]
			}
		case arg == "-r" && command == nil:
			args[i] = "--read-only"
		case root.PersistentFlags().Lookup(name) != nil, command != nil && command.Flags().Lookup(name) != nil:
			args[i] = "-" + arg
		}
	}
	return args
}

// command describes a command that takes from least to most arguments. Its
// context ends at an interrupt, which in the shell ends only the command.
func (a *app) command(use, summary string, least, most int, run func(ctx context.Context, args []string) error) *cobra.Command {
	cmd := &cobra.Command{
		Use: use, Short: summary, DisableFlagsInUseLine: true,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) < least {
				return usagef("an argument is missing")
			}
			if len(args) > most {
				return usagef("too many arguments")
			}
			if err := cmd.ValidateFlagGroups(); err != nil {
				return usageError{err}
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt)
			defer stop()
			return run(ctx, args)
		},
	}
	if lower := strings.ToLower(cmd.Name()); lower != cmd.Name() {
		cmd.Aliases = []string{lower}
	}
	return cmd
}

// sessionCommand is command for one that needs a session.
func (a *app) sessionCommand(use, summary string, least, most int, run func(ctx context.Context, c *client.Client, args []string) error) *cobra.Command {
	return a.command(use, summary, least, most, func(ctx context.Context, args []string) error {
		if a.shell == nil { // Close the session when told to stop, so that its ephemerals go at once.
			var stop context.CancelFunc
			ctx, stop = signal.NotifyContext(ctx, syscall.SIGTERM)
			defer stop()
		}
		c, err := a.session(ctx)
		if err != nil {
			return err
		}
		return run(ctx, c, args)
	})
}
