package engine_test

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/zabra/zabra/engine"
	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/wire"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type settings = map[string]string

type server struct {
	*engine.Server
	t *testing.T

	mu  sync.Mutex
	log strings.Builder
}

func (s *server) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.log.Write(p)
}

func (s *server) logged() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.log.String()
}

func configWith(t testing.TB, keys settings) engine.Config {
	all := settings{"dataDir": t.TempDir(), "clientPort": "0", "admin.enableServer": "false", "forceSync": "no", "4lw.commands.whitelist": "*"}
	maps.Copy(all, keys)
	return engine.Config{Settings: all}
}

func start(t *testing.T, keys settings) *server {
	t.Helper()
	return startWith(t, configWith(t, keys))
}

func startWith(t *testing.T, config engine.Config) *server {
	t.Helper()
	s := &server{t: t}
	config.Logger = slog.New(slog.NewTextHandler(s, nil))
	var err error
	s.Server, err = engine.Start(config)
	check(t, err)
	t.Cleanup(func() {
		if check(t, s.Close()); t.Failed() {
			t.Log(s.logged())
		}
	})
	return s
}

func onEachTransport(t *testing.T, test func(t *testing.T, keys settings)) {
	for _, kind := range []string{"netpoll", "net"} {
		t.Run(kind, func(t *testing.T) { test(t, settings{"zabra.transport": kind}) })
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// awaitLog waits for one line that has all the parts.
func (s *server) awaitLog(parts ...string) {
	s.t.Helper()
	check(s.t, testbed.Await(s.t.Context(), func() error {
	lines:
		for line := range strings.Lines(s.logged()) {
			for _, part := range parts {
				if !strings.Contains(line, part) {
					continue lines
				}
			}
			return nil
		}
		return fmt.Errorf("no line has %q", parts)
	}))
}

type session struct {
	*testbed.Conn
	t *testing.T
}

func (s *server) adopt(c *testbed.Conn, err error) session {
	s.t.Helper()
	check(s.t, err)
	s.t.Cleanup(func() { c.Close() })
	return session{c, s.t}
}

func (s *server) connect() session { s.t.Helper(); return s.adopt(testbed.Dial(s.Addr().String())) }

func (s *server) open() session { s.t.Helper(); return s.adopt(testbed.Open(s.Addr().String())) }

// do pipelines requests that must all succeed, and returns the last result.
func (c session) do(requests ...testbed.Request) testbed.Result {
	c.t.Helper()
	results, err := c.Pipeline(requests...)
	check(c.t, err)
	for i, r := range results {
		if r.Err() != nil {
			c.t.Fatalf("request %d, %v: %v", i, r.Op, r.Err())
		}
	}
	return results[len(results)-1]
}

func (c session) refused(want wire.Code, request testbed.Request) {
	c.t.Helper()
	if _, err := c.Do(request); !errors.Is(err, want) {
		c.t.Errorf("%v gives %v, want %q", request.Op, err, want)
	}
}

// awaitClose reads on until the server has closed the connection.
func (c session) awaitClose() {
	c.t.Helper()
	for {
		if _, err := c.ReadFrame(); errors.Is(err, os.ErrDeadlineExceeded) {
			c.t.Fatal("the connection stays open")
		} else if err != nil {
			return
		}
	}
}

func create(path, data string) testbed.Request {
	return testbed.Create(path, []byte(data), wire.ModePersistent)
}

func set(path, data string) testbed.Request {
	return testbed.SetData(path, []byte(data), wire.AnyVersion)
}

func ping() testbed.Request { return testbed.Request{Op: wire.OpPing} }

func repeat(n int, request func(i int) testbed.Request) []testbed.Request {
	requests := make([]testbed.Request, n)
	for i := range requests {
		requests[i] = request(i)
	}
	return requests
}
