package main

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/zabra/zabra/engine"
	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/internal/zookeeper/migrate"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// site is a directory with a zoo.cfg and its data.
type site struct {
	*testing.T
	dir string
}

func newSite(t *testing.T) site {
	s := site{t, t.TempDir()}
	s.write("zoo.cfg", "preAllocSize=64\nadmin.enableServer=false\nclientPortAddress=127.0.0.1\ndataDir="+s.path("data")+"\n")
	return s
}

func (s site) path(name string) string { return filepath.Join(s.dir, name) }

func (s site) write(name, text string) {
	check(s.T, os.MkdirAll(filepath.Dir(s.path(name)), 0o700))
	f, err := os.OpenFile(s.path(name), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	check(s.T, err)
	defer f.Close()
	_, err = f.WriteString(text)
	check(s.T, err)
}

func (s site) zooKeeperAt(zxid wire.Zxid) {
	check(s.T, os.RemoveAll(s.path("data/version-2")))
	contents := tree.New(tree.Options{Shards: 1})
	contents.Apply(&tree.Txn{Zxid: zxid})
	_, err := migrate.Export(contents, s.path("data"), "", nil, nil)
	check(s.T, err)
}

func (s site) runOnce() {
	server, err := engine.Start(engine.Config{File: s.path("zoo.cfg"), Settings: map[string]string{"clientPort": "0"}, Logger: slog.New(slog.DiscardHandler)})
	check(s.T, err)
	check(s.T, server.Close())
}

func (s site) spoil(pattern string) {
	paths, _ := filepath.Glob(s.path(pattern))
	for _, path := range paths {
		check(s.T, os.WriteFile(path, []byte(strings.Repeat("spoiled ", 100)), 0o600))
	}
}

func (s site) contents() map[string]string {
	found := map[string]string{}
	check(s.T, filepath.WalkDir(s.dir, func(path string, entry fs.DirEntry, err error) error {
		check(s.T, err)
		info, err := entry.Info()
		check(s.T, err)
		data, _ := os.ReadFile(path) // A directory has none.
		found[path] = fmt.Sprint(info.ModTime(), sha256.Sum256(data))
		return nil
	}))
	return found
}

func (s site) run(args ...string) (string, error) {
	return runServer(s.T, append(args, "--set", "clientPort=0", s.path("zoo.cfg"))...)
}

func (s site) preflight() (output string, err error) {
	before := s.contents()
	output, err = s.run("--check")
	if after := s.contents(); !maps.Equal(before, after) {
		s.Errorf("--check has changed\n%v\nto\n%v", before, after)
	}
	return output, err
}

// foreignAddress is reserved for documentation.
const foreignAddress = "192.0.2.1"

func TestCheckRefusesWhatTheStartRefuses(t *testing.T) {
	for cause, prepare := range map[string]func(site){
		"snapCount":                   func(s site) { s.write("zoo.cfg", "snapCount=many") },
		"java.env":                    func(s site) { s.write("java.env", `JVMFLAGS="-Dzookeeper.skipACL=$(cat choice)"`) },
		"not a directory":             func(s site) { s.write("data", "") },
		"no such file":                func(s site) { check(s.T, os.Symlink(s.path("unmounted"), s.path("data"))) },
		"zabra.audit.file":            func(s site) { s.write("zoo.cfg", "audit.enable=true\nzabra.audit.file="+s.path("missing/audit")) },
		"cannot serve clients":        func(s site) { s.write("zoo.cfg", "clientPortAddress="+foreignAddress) },
		"not a ZooKeeper snapshot":    func(s site) { s.zooKeeperAt(1); s.spoil("data/version-2/*") },
		"log directory is missing":    func(s site) { s.zooKeeperAt(1); s.write("zoo.cfg", "dataLogDir="+s.path("other")) },
		"both ZooKeeper and Zabra":    func(s site) { s.zooKeeperAt(1); s.runOnce(); s.zooKeeperAt(2) },
		"correct dataLogDir":          func(s site) { s.runOnce(); s.write("zoo.cfg", "dataLogDir="+s.path("other")) },
		"damaged data in":             func(s site) { s.runOnce(); s.spoil("data/zabra/log/*/*") },
		"cannot listen for peers":     func(s site) { s.joinEnsemble(foreignAddress + ":2888:3888") },
		"does not hold an epoch: \"x": func(s site) { s.zooKeeperAt(1); s.write("data/version-2/currentEpoch", "x") },
	} {
		t.Run(cause, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			prepare(s)
			if output, err := s.preflight(); err == nil || !strings.Contains(output, cause) || !strings.HasSuffix(output, "verdict: Zabra would not start\n") {
				t.Errorf("--check gives %v\n%s", err, output)
			}
			if output, err := s.run(); err == nil || !strings.Contains(output, cause) {
				t.Errorf("the start gives %v\n%s", err, output)
			}
		})
	}
}

func (s site) joinEnsemble(own string) {
	s.write("zoo.cfg", "initLimit=10\nsyncLimit=5\nserver.1="+own+"\nserver.2=127.0.0.2:2888:3888\nserver.3=127.0.0.3:2888:3888\n")
	s.write("data/myid", "1")
}

func TestCheckPassesAndChangesNothing(t *testing.T) {
	for want, prepare := range map[string]func(site){
		"4 nodes and 0 sessions, to be served": func(s site) { s.write("zoo.cfg", "audit.enable=true\nzabra.audit.file="+s.path("audit")) },
		"to be imported":                       func(s site) { s.zooKeeperAt(1) },
		"to be served":                         func(s site) { s.zooKeeperAt(1); s.runOnce() },
		"to be imported from": func(s site) {
			s.runOnce()
			s.zooKeeperAt(2)
			s.write("zoo.cfg", "zabra.migration.prefer=zookeeper")
		},
		"this server will copy the leader's": func(s site) {
			s.runOnce()
			s.spoil("data/zabra/log/*/*")
			s.joinEnsemble("127.0.0.1:2888:3888")
			s.write("zoo.cfg", "reconfigEnabled=true")
		},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			prepare(s)
			if output, err := s.preflight(); err != nil || !strings.Contains(output, want) || !strings.Contains(output, "verdict: Zabra would start") {
				t.Errorf("got %v\n%s", err, output)
			}
		})
	}
}

func TestCheckRefusesAPortThatIsGivenTwice(t *testing.T) {
	output, err := runServer(t, "--check", "--listen", "127.0.0.1:2181", "--admin", "127.0.0.1:2181")
	if err == nil || !strings.Contains(output, "another use for this port") {
		t.Errorf("got %v\n%s", err, output)
	}
}

func TestCheckBesideARunningZabra(t *testing.T) {
	running, err := testbed.Start(t.Context(), testbed.Options{})
	check(t, err)
	defer running.Close()
	output, err := runServer(t, "--check", running.Servers[0].ConfigFile)
	if err != nil || runtime.GOOS == "linux" && !strings.Contains(output, "a running Zabra") {
		t.Errorf("got %v\n%s", err, output)
	}
}
