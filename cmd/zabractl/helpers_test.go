package main

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/zabra/zabra/internal/rig/testbed"
)

// asProgram makes the test binary behave as zabractl, for the tests that need a process.
const asProgram = "ZABRACTL_TEST_AS_PROGRAM"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
	}
	m.Run()
}

// screen collects output while a command runs.
type screen struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (s *screen) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}

func (s *screen) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

func (s *screen) await(t *testing.T, text string) {
	t.Helper()
	err := testbed.Await(t.Context(), func() error {
		if shown := s.String(); !strings.Contains(shown, text) {
			return usagef("%q is not in %q", text, shown)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

// user runs commands against one server.
type user struct {
	*testing.T
	server   string
	stdin    string
	terminal bool
}

type running struct {
	stdout, stderr screen
	interrupt      context.CancelFunc
	code           chan exitCode
}

func (u user) piping(stdin string) user { u.stdin = stdin; return u }
func (u user) onTerminal() user         { u.terminal = true; return u }

func (u user) start(line string) *running {
	args, err := splitWords("--connect-timeout 90s -server " + u.server + " " + line)
	if err != nil {
		u.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(u.Context(), testbed.Patience)
	r := &running{interrupt: cancel, code: make(chan exitCode, 1)}
	a := newApp(strings.NewReader(u.stdin), &stream{to: &r.stdout, terminal: u.terminal}, &stream{to: &r.stderr, terminal: u.terminal})
	go func() { r.code <- a.main(ctx, args) }()
	return r
}

func (u user) run(line string, want exitCode) (stdout, stderr string) {
	u.Helper()
	r := u.start(line)
	if code := <-r.code; code != want {
		u.Fatalf("%s: exit code %d, want %d\n%s", line, code, want, &r.stderr)
	}
	return r.stdout.String(), r.stderr.String()
}

func (u user) do(lines ...string) {
	u.Helper()
	for _, line := range lines {
		u.run(line, exitOK)
	}
}

func (u user) prints(line, want string) {
	u.Helper()
	if stdout, stderr := u.run(line, exitOK); stdout != want || stderr != "" {
		u.Fatalf("%s: printed %q and on stderr %q, want %q", line, stdout, stderr, want)
	}
}

func (u user) mentions(line, want string) {
	u.Helper()
	if stdout, _ := u.run(line, exitOK); !strings.Contains(stdout, want) {
		u.Fatalf("%s: printed %q, which lacks %q", line, stdout, want)
	}
}

func (u user) fails(line string, code exitCode, want string) {
	u.Helper()
	if stdout, stderr := u.run(line, code); stdout != "" || !strings.Contains(stderr, want) {
		u.Fatalf("%s: printed %q and on stderr %q, want only %q there", line, stdout, stderr, want)
	}
}

func (u user) json(line string) (value map[string]any) {
	u.Helper()
	stdout, _ := u.run("--json "+line, exitOK)
	if err := json.Unmarshal([]byte(stdout), &value); err != nil {
		u.Fatalf("%s: %q: %v", line, stdout, err)
	}
	return value
}

func save(t *testing.T, name, content string) string {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// startServers starts a cluster, after adjust has had its say on each server.
func startServers(t *testing.T, options testbed.Options, adjust func(*testbed.Server)) *testbed.Cluster {
	cluster, err := testbed.New(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { cluster.Close() })
	for _, s := range cluster.Servers {
		adjust(s)
	}
	if err := cluster.Start(t.Context()); err != nil {
		t.Fatal(err)
	}
	return cluster
}
