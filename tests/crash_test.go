package tests

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/wire"
)

// churn makes snapshots and new log segments come many times a second.
func churn() settings { return settings{"snapCount": "300", "preAllocSize": "128"} }

// dataFiles lists the files in a server's data directory whose names start with prefix, except the kept history.
func dataFiles(t *testing.T, dir, prefix string) (files []string) {
	t.Helper()
	check(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && entry.Name() == "past" {
			return fs.SkipDir
		}
		if err == nil && entry.Type().IsRegular() && strings.HasPrefix(entry.Name(), prefix) {
			files = append(files, path)
		}
		return err
	}))
	return files
}

func TestCrashesLoseNoAcknowledgedWrite(t *testing.T) {
	t.Parallel()
	s, r := standalone(t, churn()), random()
	load := startWriteLoad(t, s)
	for range 3 * *faults {
		load.awaitProgress(1 + r.IntN(1000))
		s.Kill()
		if r.IntN(3) == 0 { // Crash during the recovery as well.
			check(t, s.Start())
			time.Sleep(time.Duration(r.IntN(30_000)) * time.Microsecond)
		}
		check(t, s.Restart(t.Context()))
	}
	load.finish(s)
	s.Kill()
	if len(dataFiles(t, s.DataDir, "snap")) == 0 {
		t.Error("the server took no snapshot")
	}
}

func TestRestartKeepsTreeAndSessions(t *testing.T) {
	t.Parallel()
	keys := churn()
	keys["extendedTypesEnabled"], keys["dataLogDir"] = "true", filepath.ToSlash(t.TempDir())
	s := standalone(t, keys)
	c := connect(t, s)
	c.do(testbed.Create("/ephemeral", nil, wire.ModeEphemeral), create("/queue", ""),
		testbed.CreateWith(wire.OpCreateContainer, "/container", []byte{}, testbed.OpenACL(), wire.ModeContainer),
		testbed.CreateTTL("/ttl", nil, testbed.OpenACL(), wire.ModeTTL, 1e9),
		testbed.SetACL("/ttl", []wire.ACL{{Perms: wire.PermRead, Scheme: "ip", ID: "127.0.0.1"}}, 0))
	for round, stop := range []func(){s.Kill, func() { check(t, s.Terminate(t.Context())) }} {
		for range 400 {
			c.do(testbed.Create("/queue/", []byte("item"), wire.ModeSequential))
		}
		c.do(testbed.Delete("/queue/"+c.children("/queue")[round], 0))
		before := c.dump()
		stop()
		launch(t, s)
		c = c.resumeOn(s)
		wantSameTree(t, c.dump(), before)
	}
	if got := c.do(testbed.Create("/queue/", nil, wire.ModeSequential)).Path; got != "/queue/0000000800" {
		t.Errorf("the next sequential node is %s", got)
	}
	c.do(testbed.Request{Op: wire.OpCloseSession})
	connect(t, s).refused(wire.ErrNoNode, exists("/ephemeral"))
}

func TestAbandonedSessionExpiresAfterRestart(t *testing.T) {
	t.Parallel()
	s := standalone(t, settings{"tickTime": "100", "maxSessionTimeout": "40000"})
	abandoned := connectWithTimeout(t, s, 2*time.Second)
	abandoned.do(testbed.Create("/ephemeral", nil, wire.ModeEphemeral))
	check(t, s.Restart(t.Context()))
	awaitGone(connect(t, s), "/ephemeral")
	if _, err := testbed.DialWith(s.Addr, abandoned.Resumption()); !errors.Is(err, wire.ErrSessionExpired) {
		t.Errorf("resuming gives %v", err)
	}
}

func awaitGone(c session, path string) {
	c.t.Helper()
	await(c.t, func() error {
		if _, err := c.Do(exists(path)); !errors.Is(err, wire.ErrNoNode) {
			return errors.Join(errors.New(path+" is not gone"), err)
		}
		return nil
	})
}
