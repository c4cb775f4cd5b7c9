package main

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/internal/zookeeper/migrate"
	"github.com/zabra/zabra/tree"
)

func TestInspectSaysWhenItFindsNoLog(t *testing.T) {
	dir, u := t.TempDir(), user{T: t, server: "unused"}
	if _, err := migrate.Export(tree.New(tree.Options{Shards: 1}), dir, "", nil, nil); err != nil {
		t.Fatal(err)
	}
	for _, flags := range []string{"", "--tree", "--txns"} {
		if _, stderr := u.run("inspect --data-dir "+dir+" "+flags, exitOK); !strings.Contains(stderr, "--log-dir") {
			t.Errorf("inspect %s: got %q", flags, stderr)
		}
	}
	u.fails("inspect --data-dir "+dir+" --to-log-dir "+dir, exitUsage, "--to")
}

func TestInterruptEndsAWaitForStdin(t *testing.T) {
	stdin, _ := io.Pipe()
	defer stdin.Close()
	ctx, interrupt := context.WithCancel(t.Context())
	interrupt()
	if _, err := newApp(stdin, nil, nil).data(ctx, "-", false); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestInterruptEndsWorkOnFiles(t *testing.T) {
	dir := t.TempDir()
	fifo := filepath.Join(dir, "backup")
	if err := exec.Command("mkfifo", fifo).Run(); err != nil {
		t.Skip(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), testbed.Patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, os.Args[0], "restore", "--from", fifo, "--data-dir", dir)
	cmd.Env = append(os.Environ(), asProgram+"=1")
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	backup, err := os.OpenFile(fifo, os.O_WRONLY, 0) // It returns once the command is reading.
	if err != nil {
		t.Fatal(err)
	}
	defer backup.Close()
	_ = cmd.Process.Signal(syscall.SIGINT)
	if _ = cmd.Wait(); ctx.Err() != nil {
		t.Error("the interrupt was ignored")
	}
}
