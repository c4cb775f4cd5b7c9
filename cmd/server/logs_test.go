//go:build unix

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/wire"
)

func awaitText(t *testing.T, path, want string) {
	t.Helper()
	check(t, testbed.Await(t.Context(), func() error {
		if text, err := os.ReadFile(path); err != nil || !strings.Contains(string(text), want) {
			return fmt.Errorf("%s lacks %q: %s", path, want, text)
		}
		return nil
	}))
}

func TestHangUpReopensBothLogs(t *testing.T) {
	dir := t.TempDir()
	log, audit := filepath.Join(dir, "log"), filepath.Join(dir, "audit")
	c, err := testbed.Start(t.Context(), testbed.Options{
		Args: []string{"--log-file", log}, Settings: map[string]string{"audit.enable": "true", "zabra.audit.file": audit},
	})
	check(t, err)
	defer c.Close()
	s := c.Servers[0]
	conn, err := testbed.Dial(s.Addr)
	check(t, err)
	defer conn.Close()
	create := func(path, auditFile string) {
		_, err := conn.Do(testbed.Create(path, nil, wire.ModePersistent))
		check(t, err)
		awaitText(t, auditFile, "znode="+path)
	}
	create("/before", audit)

	// With directories in their way, the logs go on in the old files.
	for _, path := range []string{log, audit} {
		check(t, os.Rename(path, path+".1"))
		check(t, os.Mkdir(path, 0o700))
	}
	check(t, s.Signal(syscall.SIGHUP))
	awaitText(t, log+".1", "the log goes on in this file")
	awaitText(t, log+".1", "cannot reopen zabra.audit.file")
	create("/between", audit+".1")

	check(t, os.Remove(log))
	check(t, os.Remove(audit))
	check(t, s.Signal(syscall.SIGHUP))
	awaitText(t, log, "")
	awaitText(t, audit, "")
	create("/after", audit)
	check(t, s.Terminate(t.Context()))
	awaitText(t, log, "msg=stopped")
}

func TestHangUpSparesAServerWithoutLogFiles(t *testing.T) {
	c, err := testbed.Start(t.Context(), testbed.Options{})
	check(t, err)
	defer c.Close()
	check(t, c.Servers[0].Signal(syscall.SIGHUP))
	conn, err := testbed.Dial(c.Servers[0].Addr)
	check(t, err)
	defer conn.Close()
	_, err = conn.Do(testbed.Create("/alive", nil, wire.ModePersistent))
	check(t, err)
}

func TestRefusalReachesTheLogFileAndTheCaller(t *testing.T) {
	log := filepath.Join(t.TempDir(), "log")
	if output, err := runServer(t, "--log-file", log, "missing.cfg"); err == nil || !strings.Contains(output, "missing.cfg") {
		t.Errorf("%v: %s", err, output)
	}
	awaitText(t, log, "missing.cfg")
}
