package tests

import (
	cryptorand "crypto/rand"
	"crypto/sha1"
	"encoding/base64"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/wire"
)

var (
	faults       = flag.Int("faults", 6, "how many faults each random test injects")
	seed         = flag.Uint64("seed", 1, "chooses the faults")
	fullSize     = flag.Bool("full", false, "run the tests of thin links, large sessions, full disks and full memory at full size")
	useZooKeeper = flag.Bool("zookeeper", false, "test Apache ZooKeeper instead of Zabra")
)

type settings = map[string]string

const superUser = "super:secret"

func random() *rand.Rand { return rand.New(rand.NewPCG(*seed, 0)) }

func digest(credentials string) string {
	user, _, _ := strings.Cut(credentials, ":")
	sum := sha1.Sum([]byte(credentials))
	return user + ":" + base64.StdEncoding.EncodeToString(sum[:])
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// together runs subtests all at once. It suits those that mostly wait, which
// t.Parallel would run only one to a processor.
func together(t *testing.T, cases map[string]func(*testing.T)) {
	var running sync.WaitGroup
	for name, run := range cases {
		running.Go(func() { t.Run(name, run) })
	}
	running.Wait()
}

// plan makes a cluster without starting it. A failed test shows its logs.
func plan(t *testing.T, options testbed.Options) *testbed.Cluster {
	t.Helper()
	if *useZooKeeper {
		options.Kind = testbed.ZooKeeper
	}
	c, err := testbed.New(options)
	check(t, err)
	t.Cleanup(func() {
		for _, s := range c.Servers {
			log := s.Log()
			for _, alarm := range []string{"panic: ", "fatal error: ", "SIGBUS", "DATA RACE"} {
				if at := strings.Index(log, alarm); at >= 0 {
					t.Errorf("%v crashed:\n%.4000s", s, log[at:])
				}
			}
		}
		for _, s := range c.Servers {
			if t.Failed() {
				t.Logf("the log of %v ends:\n%s", s, s.LogTail(30))
			}
		}
		check(t, c.Close())
	})
	return c
}

func start(t *testing.T, options testbed.Options) *testbed.Cluster {
	t.Helper()
	c := plan(t, options)
	check(t, c.Start(t.Context()))
	return c
}

func standalone(t *testing.T, keys settings) *testbed.Server {
	t.Helper()
	return start(t, testbed.Options{Settings: keys}).Servers[0]
}

// launch starts some servers, and waits until they are serving.
func launch(t *testing.T, servers ...*testbed.Server) {
	t.Helper()
	for _, s := range servers {
		check(t, s.Start())
	}
	for _, s := range servers {
		check(t, s.WaitServing(t.Context()))
	}
}

func leaderOf(t *testing.T, c *testbed.Cluster) *testbed.Server {
	t.Helper()
	leader, err := c.Leader(t.Context())
	check(t, err)
	return leader
}

func await(t *testing.T, condition func() error) {
	t.Helper()
	check(t, testbed.Await(t.Context(), condition))
}

func awaitMode(t *testing.T, s *testbed.Server, modes ...string) {
	t.Helper()
	await(t, func() error {
		if mode := s.Mode(); !slices.Contains(modes, mode) {
			return fmt.Errorf("%v has mode %q, want one of %q", s, mode, modes)
		}
		return nil
	})
}

func awaitLog(t *testing.T, s *testbed.Server, text string) {
	t.Helper()
	await(t, func() error {
		if !strings.Contains(s.Log(), text) {
			return fmt.Errorf("%v has not logged %q", s, text)
		}
		return nil
	})
}

// session is a connection whose every surprise fails the test.
type session struct {
	*testbed.Conn
	t *testing.T
}

func connect(t *testing.T, s *testbed.Server) session {
	t.Helper()
	return connectBy(t, func() (*testbed.Conn, error) { return testbed.Dial(s.Addr) })
}

func connectWithTimeout(t *testing.T, s *testbed.Server, timeout time.Duration) session {
	t.Helper()
	c := connectBy(t, func() (*testbed.Conn, error) { return testbed.DialWith(s.Addr, wire.Handshake{Timeout: timeout}) })
	if c.Granted.Timeout != timeout {
		t.Fatalf("%v grants a timeout of %v, not %v", s, c.Granted.Timeout, timeout)
	}
	return c
}

func connectAsSuperUser(t *testing.T, s *testbed.Server) session {
	t.Helper()
	c := connect(t, s)
	c.do(testbed.Auth("digest", superUser))
	return c
}

// resumeOn leaves the old connection to the servers.
func (c session) resumeOn(s *testbed.Server) session {
	c.t.Helper()
	return connectBy(c.t, func() (*testbed.Conn, error) { return testbed.DialWith(s.Addr, c.Resumption()) })
}

// connectBy retries as a client would, since a server that is behind or between
// leaders turns connections away.
func connectBy(t *testing.T, dial func() (*testbed.Conn, error)) session {
	t.Helper()
	var conn *testbed.Conn
	await(t, func() (err error) {
		if conn, err = dial(); errors.Is(err, wire.ErrSessionExpired) {
			t.Fatal(err)
		}
		return err
	})
	t.Cleanup(func() { conn.Close() })
	return session{conn, t}
}

// do pipelines requests that must all succeed, and returns the last result.
func (c session) do(requests ...testbed.Request) testbed.Result {
	c.t.Helper()
	results, err := c.Pipeline(requests...)
	check(c.t, err)
	for _, r := range results {
		if r.Err() != nil {
			c.t.Fatalf("%v: %v", r.Op, r.Err())
		}
	}
	return results[len(results)-1]
}

// refused sends a request that must fail with the given code.
func (c session) refused(want wire.Code, request testbed.Request) {
	c.t.Helper()
	if _, err := c.Do(request); !errors.Is(err, want) {
		c.t.Errorf("%v gives %v, want %q", request.Op, err, want)
	}
}

// wantEvents checks all the events since the last call.
func (c session) wantEvents(want ...testbed.Event) {
	c.t.Helper()
	c.do(testbed.Sync())
	if !slices.Equal(c.Events, want) {
		c.t.Errorf("events are %v, want %v", c.Events, want)
	}
	c.Events = nil
}

func (c session) wantData(path, want string) {
	c.t.Helper()
	if got := c.do(testbed.Sync(), testbed.GetData(path)).Data; string(got) != want {
		c.t.Errorf("%s holds %q, want %q", path, got, want)
	}
}

// wantClosed checks that the server closes the connection without another word.
func (c session) wantClosed() {
	c.t.Helper()
	if reply, err := c.Receive(); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		c.t.Errorf("want a closed connection, have %+v, %v", reply, err)
	}
}

func (c session) children(path string) []string {
	c.t.Helper()
	return slices.Sorted(slices.Values(c.do(testbed.Read(wire.OpGetChildren, path, false)).Names))
}

func create(path, data string) testbed.Request {
	return testbed.Create(path, []byte(data), wire.ModePersistent)
}

func set(path, data string) testbed.Request {
	return testbed.SetData(path, []byte(data), wire.AnyVersion)
}

func ephemeral(path string) testbed.Request { return testbed.Create(path, nil, wire.ModeEphemeral) }

// noise returns data that does not compress.
func noise(size int) string {
	data := make([]byte, size)
	_, _ = cryptorand.Read(data) // It never fails.
	return string(data)
}

func exists(path string) testbed.Request { return testbed.Read(wire.OpExists, path, false) }

// dump describes every node, a level at a time.
func (c session) dump() (nodes []string) {
	c.t.Helper()
	c.do(testbed.Sync())
	for level := []string{"/"}; len(level) > 0; {
		var requests []testbed.Request
		for _, p := range level {
			requests = append(requests, testbed.GetData(p), testbed.OnPath(wire.OpGetACL, p), testbed.Read(wire.OpGetChildren, p, false))
		}
		results, err := c.Pipeline(requests...)
		check(c.t, err)
		var next []string
		for i, p := range level {
			data, acl, children := results[3*i], results[3*i+1], results[3*i+2]
			check(c.t, errors.Join(data.Err(), acl.Err(), children.Err()))
			if p != configNode || !*useZooKeeper { // There each member has its own.
				nodes = append(nodes, fmt.Sprintf("%s %+v %v %x", p, data.Stat, acl.ACL, sha1.Sum(data.Data)))
			}
			for _, name := range children.Names {
				next = append(next, path.Join(p, name))
			}
		}
		level = next
	}
	slices.Sort(nodes)
	return nodes
}

const configNode = "/zookeeper/config"

// wantIdentical checks that servers which take no more writes hold the same tree.
func wantIdentical(t *testing.T, servers ...*testbed.Server) {
	t.Helper()
	want := connect(t, servers[0]).dump()
	for _, s := range servers[1:] {
		wantSameTree(t, connect(t, s).dump(), want)
	}
}

func wantSameTree(t *testing.T, got, want []string) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Fatalf("the trees differ:\n%s\n%s", got[i], want[i])
		}
	}
	if len(got) != len(want) {
		t.Fatalf("the trees have %d and %d nodes", len(got), len(want))
	}
}
