package tests

import (
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/zabra/zabra/internal/rig/testbed"
)

const shortInitLimit = 2 * time.Second

// withInitLimit lets a test outlast the limit, or show that nothing waits for it.
func withInitLimit(limit time.Duration) settings {
	return settings{
		"tickTime": "100", "initLimit": fmt.Sprint(limit.Milliseconds() / 100),
		"syncLimit": "100", "maxSessionTimeout": "40000",
	}
}

// startSettled starts a cluster that logs no more transactions of its own.
func startSettled(t *testing.T, voters int, keys settings) *testbed.Cluster {
	t.Helper()
	c := start(t, testbed.Options{Voters: voters, Settings: keys})
	awaitLevelRaised(t, c.Servers...)
	return c
}

// stopCleanly stops the followers first, so that no handover begins another epoch.
func stopCleanly(t *testing.T, servers ...*testbed.Server) {
	t.Helper()
	leader := slices.IndexFunc(servers, func(s *testbed.Server) bool { return s.Mode() == "leader" })
	for i, s := range servers {
		if i != leader {
			check(t, s.Terminate(t.Context()))
		}
	}
	if leader >= 0 {
		check(t, servers[leader].Terminate(t.Context()))
	}
}

func killAll(servers ...*testbed.Server) {
	for _, s := range servers {
		s.Kill()
	}
}

func forceVote() []string { return []string{"--set", "zabra.forceVote=true"} }

// writeNodes creates nodes one at a time, each with data that is easy to find in a log.
func (c session) writeNodes(prefix string, count int) (paths []string) {
	c.t.Helper()
	for i := range count {
		path := fmt.Sprintf("%s-%03d", prefix, i)
		c.do(create(path, dataOf(path)))
		paths = append(paths, path)
	}
	return paths
}

func dataOf(path string) string { return "the data of " + path + strings.Repeat(".", 100) }

// writeUntilSnapshots returns the server's snapshots, oldest first, once it has enough.
func (c session) writeUntilSnapshots(s *testbed.Server, count int) (files []string) {
	c.t.Helper()
	await(c.t, func() error {
		if files = dataFiles(c.t, s.DataDir, "snapshot."); len(files) >= count {
			return nil
		}
		c.do(slices.Repeat([]testbed.Request{set("/", "")}, 5)...)
		return fmt.Errorf("%v has the snapshots %q, want %d", s, files, count)
	})
	return files
}

// wantNodes checks that each server holds what userNodes gave earlier.
func wantNodes(t *testing.T, want []string, servers ...*testbed.Server) {
	t.Helper()
	for _, s := range servers {
		got := connect(t, s).userNodes()
		if len(got) != len(want) {
			t.Fatalf("%v has %d nodes, want %d", s, len(got), len(want))
		}
		wantSameTree(t, got, want)
	}
}

func counter(t *testing.T, s *testbed.Server, name string) int {
	t.Helper()
	n, err := strconv.Atoi(mntr(t, s)[name])
	if err != nil {
		t.Fatalf("%s of %v: %v", name, s, err)
	}
	return n
}

// transcript is what a server prints from some moment on.
type transcript struct {
	t      *testing.T
	server *testbed.Server
	from   int
}

func transcribe(t *testing.T, s *testbed.Server) transcript { return transcript{t, s, len(s.Log())} }

// begin starts a server that need not come to serve.
func begin(t *testing.T, s *testbed.Server) transcript {
	t.Helper()
	printed := transcribe(t, s)
	check(t, s.Start())
	return printed
}

func (p transcript) String() string { return p.server.Log()[p.from:] }

func (p transcript) has(pattern string) bool {
	return regexp.MustCompile(pattern).MatchString(p.String())
}

// await waits for a line, and fails if the server ends or one of the idle serves.
func (p transcript) await(pattern string, idle ...*testbed.Server) {
	p.t.Helper()
	await(p.t, func() error {
		running, found := p.server.Running(), p.has(pattern)
		wantIdle(p.t, idle...)
		if found {
			return nil
		}
		if !running {
			p.t.Fatalf("%v has ended without logging %q", p.server, pattern)
		}
		return fmt.Errorf("%v has not logged %q", p.server, pattern)
	})
}

// wantOwnData checks that the server has not replaced its history.
func (p transcript) wantOwnData() {
	p.t.Helper()
	if p.has("copying the leader's snapshot|the data is damaged") {
		p.t.Errorf("%v gave up its data:\n%v", p.server, p)
	}
}

// wantRefusal waits for the server to end with an error and without serving.
func (p transcript) wantRefusal(patterns ...string) {
	p.t.Helper()
	await(p.t, func() error {
		if !p.server.Running() {
			return nil
		}
		wantIdle(p.t, p.server)
		return fmt.Errorf("%v is still running", p.server)
	})
	var exit *exec.ExitError
	if err := p.server.Wait(p.t.Context()); !errors.As(err, &exit) || exit.ExitCode() != 1 {
		p.t.Errorf("%v ends with %v, want status 1", p.server, err)
	}
	for _, pattern := range patterns {
		wantMatch(p.t, p.String(), pattern)
	}
}

func wantIdle(t *testing.T, servers ...*testbed.Server) {
	t.Helper()
	for _, s := range servers {
		if status, err := s.Status(); err == nil {
			t.Fatalf("%v serves, as %s with %d nodes", s, status.Mode, status.Nodes)
		}
	}
}

// wantIdleFor watches for what must not happen, so a slow machine cannot fail it.
func wantIdleFor(t *testing.T, period time.Duration, servers ...*testbed.Server) {
	t.Helper()
	end := time.Now().Add(period)
	await(t, func() error {
		wantIdle(t, servers...)
		if time.Now().Before(end) {
			return errors.New("still watching")
		}
		return nil
	})
}
