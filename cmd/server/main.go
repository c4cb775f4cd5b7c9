// Command server runs a Zabra server:
//
//	server [flags] [zoo.cfg]
//
// With no arguments it serves 127.0.0.1:2181 from ./data. --help lists the flags.
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/pflag"

	"github.com/zabra/zabra/engine"
	"github.com/zabra/zabra/internal/buildinfo"
	"github.com/zabra/zabra/internal/zookeeper/config"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

func main() {
	a, err := parseArguments(os.Args[1:], os.Getenv)
	switch {
	case errors.Is(err, pflag.ErrHelp):
		fmt.Print(usage())
	case err != nil && a != nil && a.check:
		failCheck(err)
	case err != nil:
		exit(exitUsage, fmt.Errorf("%w; --help lists the flags", err))
	case a.version:
		fmt.Println("zabra", buildinfo.Version())
	case a.check:
		if err := preflight(os.Stdout, a); err != nil {
			failCheck(err)
		}
	default:
		if err := run(a); err != nil {
			exit(exitFailure, err)
		}
	}
}

func exit(status int, err error) {
	fmt.Fprintln(failures, "zabra:", config.Printable(err.Error()))
	os.Exit(status)
}

func run(a *arguments) error {
	if err := keepLogFile(a.logFile); err != nil {
		return err
	}
	c, settings, err := configure(a, newLogger)
	if err != nil {
		return err
	}
	return serve(c, settings)
}

func configure(a *arguments, newLogger func(config.Log) *slog.Logger) (engine.Config, *config.Config, error) {
	if limit := findMemoryLimit(); limit > 0 && a.Properties[config.MemoryLimitKey] == "" {
		a.Properties[config.MemoryLimitKey] = strconv.FormatInt(limit, 10) // the weakest source
	}
	settings, err := config.Load(a.Sources)
	if err != nil {
		return engine.Config{}, nil, err
	}
	c := engine.Config{File: a.File, Settings: a.Settings, Properties: a.Properties, Logger: newLogger(settings.Log)}
	for _, file := range a.shellFiles {
		c.Logger.Warn("the Java properties in this file count, as under ZooKeeper's scripts; --shell-files=false leaves it out", "file", file)
	}
	for _, name := range a.variables {
		if !strings.HasSuffix(name, "JVMFLAGS") { // The others may be meant for another program.
			c.Logger.Warn("the Java properties in this variable count, as for ZooKeeper; unset it to leave them out", "variable", name)
		}
	}
	return c, settings, nil
}

func newLogger(settings config.Log) *slog.Logger {
	options := &slog.HandlerOptions{Level: settings.Level}
	if settings.Format == "json" {
		return slog.New(slog.NewJSONHandler(os.Stderr, options))
	}
	return slog.New(slog.NewTextHandler(os.Stderr, options))
}

// serve leaves SIGINT and SIGTERM alone until the server has started. They then end a long
// recovery or import at once, which is as safe as any crash.
func serve(c engine.Config, settings *config.Config) error {
	prepareRuntime(c.Logger, settings.Limits.Memory, settings.Admin.Pprof)
	rotations := hangUps()
	collector := paceCollector(startingPercent)
	server, err := engine.Start(c)
	if err != nil {
		return err
	}
	go reopenAuditLog(server, rotations, c.Logger)
	ctx, restoreSignals := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	go collector.serve(ctx)
	select {
	case <-ctx.Done():
		c.Logger.Info("stopping", "cause", context.Cause(ctx))
	case <-server.Done():
	}
	restoreSignals() // A second signal does not wait.
	if err := server.Close(); err != nil {
		return err
	}
	c.Logger.Info("stopped")
	return nil
}
