package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/user"
	"slices"
	"sync"
	"text/tabwriter"

	"github.com/zabra/zabra/engine"
	"github.com/zabra/zabra/internal/vfs"
	"github.com/zabra/zabra/internal/zookeeper/config"
)

// failCheck gives the cause as the start would, and then the verdict.
func failCheck(cause error) {
	fmt.Fprintln(os.Stderr, "zabra:", config.Printable(cause.Error()))
	fmt.Println("verdict: Zabra would not start")
	os.Exit(exitFailure)
}

// preflight is --check. It leaves a refusal to its caller.
func preflight(w io.Writer, a *arguments) error {
	if a.logFile != "" {
		if err := vfs.MayAppend(a.logFile); err != nil {
			return fmt.Errorf("the log file: %w", err)
		}
	}
	warnings := &warningList{}
	c, settings, err := configure(a, func(config.Log) *slog.Logger { return slog.New(warnings) })
	if err != nil {
		return err
	}
	prepareRuntime(c.Logger, settings.Limits.Memory, false)
	paceCollector(frugalPercent) // The server beside it needs the memory.
	data, refusal := engine.Rehearse(c)

	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, s := range settings.Effective {
		fmt.Fprintf(table, "%s\t%s=%s\n", s.Source, config.Printable(s.Key), config.Printable(s.Value))
	}
	for _, warning := range warnings.lines {
		fmt.Fprintf(table, "warning\t%s\n", config.Printable(warning))
	}
	if refusal != nil {
		_ = table.Flush() // The refusal matters more.
		return refusal
	}
	fmt.Fprintf(table, "data\t%s\n", config.Printable(data))
	who := "this user"
	if account, err := user.Current(); err == nil {
		who = "user " + config.Printable(account.Username)
	}
	fmt.Fprintf(table, "verdict: Zabra would start as %s, once its ports and directories are free\n", who)
	return table.Flush()
}

// warningList is a log that keeps each warning once.
type warningList struct {
	mu    sync.Mutex
	lines []string
}

func (*warningList) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelWarn }
func (l *warningList) WithAttrs([]slog.Attr) slog.Handler             { return l }
func (l *warningList) WithGroup(string) slog.Handler                  { return l }

func (l *warningList) Handle(_ context.Context, record slog.Record) error {
	line := record.Message
	record.Attrs(func(a slog.Attr) bool { line += fmt.Sprintf(" (%v)", a); return true })
	l.mu.Lock()
	defer l.mu.Unlock()
	if !slices.Contains(l.lines, line) {
		l.lines = append(l.lines, line)
	}
	return nil
}
