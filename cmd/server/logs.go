package main

import (
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/zabra/zabra/engine"
)

// failures takes the reason for an exit, which whoever started the server must see too.
var failures io.Writer = os.Stderr

func sameFile(a, b *os.File) bool {
	first, firstErr := a.Stat()
	second, secondErr := b.Stat()
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

func hangUps() <-chan os.Signal {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGHUP)
	return signals
}

// keepLogFile makes the file standard error, now and at each SIGHUP. So a refusal
// to start and a crash are in it too. With or without a file, SIGHUP no longer ends the process.
func keepLogFile(path string) error {
	rotations := hangUps()
	if path == "" {
		return nil
	}
	open := func() error {
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o640)
		if err != nil {
			return err
		}
		defer file.Close()
		return replaceStandardError(file)
	}
	caller, err := copyStandardError()
	if err == nil {
		err = open()
	}
	if err != nil {
		return fmt.Errorf("the log file: %w", err)
	}
	if !sameFile(caller, os.Stderr) {
		failures = io.MultiWriter(os.Stderr, caller)
	}
	go func() {
		for range rotations {
			if err := open(); err != nil {
				fmt.Fprintln(os.Stderr, "zabra: the log goes on in this file:", err)
			}
		}
	}()
	return nil
}

func reopenAuditLog(server *engine.Server, rotations <-chan os.Signal, logger *slog.Logger) {
	for range rotations {
		if err := server.ReopenAuditLog(); err != nil {
			logger.Error("cannot reopen zabra.audit.file; records go where they went before", "error", err)
		}
	}
}
