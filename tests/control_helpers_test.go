package tests

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/zabra/zabra/internal/control"
	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/wire"
)

// operator runs zabractl against one member's admin port.
type operator struct {
	t *testing.T
	s *testbed.Server
}

func (o operator) arguments(line string) []string {
	return append(strings.Fields(line), "--admin", adminAddr(o.s))
}

func (o operator) run(line string) string {
	o.t.Helper()
	return zabractl(o.t, o.arguments(line)...)
}

func (o operator) fails(line, want string) {
	o.t.Helper()
	wantZabractlToFail(o.t, want, o.arguments(line)...)
}

// awaitReport repeats a command until its JSON is as wanted, and returns that.
func awaitReport[T any](o operator, line string, wanted func(*T) bool) (report *T) {
	o.t.Helper()
	await(o.t, func() error {
		stdout, stderr, err := tryZabractl(o.t, o.arguments(line+" --json")...)
		if report = new(T); err != nil || json.Unmarshal([]byte(stdout), report) != nil || !wanted(report) {
			return fmt.Errorf("%s gives %s%s", line, stdout, stderr)
		}
		return nil
	})
	return report
}

func (o operator) awaitHits(kind control.Kind, target string) {
	o.t.Helper()
	awaitReport(o, string(kind), func(list *control.RuleList) bool {
		return slices.ContainsFunc(list.Rules, func(r control.ListedRule) bool { return r.Target == target && r.Hits > 0 })
	})
}

func rowOf(rows []control.Row, name string) control.Row {
	if i := slices.IndexFunc(rows, func(r control.Row) bool { return r.Name == name }); i >= 0 {
		return rows[i]
	}
	return control.Row{}
}

func startControlled(t *testing.T, options testbed.Options) *testbed.Cluster {
	t.Helper()
	_, err := testbed.ControlBinary() // A session that sends no pings could expire during the build.
	check(t, err)
	options.Settings = withAdmin(options.Settings)
	c := start(t, options)
	awaitLevelRaised(t, c.Servers...)
	return c
}

// otherAddress is on loopback too, so that a rule can tell two clients apart.
const otherAddress = "127.0.0.2"

func dialFromOtherAddress(t *testing.T, s *testbed.Server) (*testbed.Conn, error) {
	local := &net.TCPAddr{IP: net.ParseIP(otherAddress)}
	if probe, err := net.ListenTCP("tcp", local); err != nil {
		t.Skip("this system has only one loopback address")
	} else {
		probe.Close()
	}
	socket, err := (&net.Dialer{LocalAddr: local}).Dial("tcp", s.Addr)
	if err != nil {
		return nil, err
	}
	c := testbed.NewConn(socket)
	if err = c.Handshake(wire.Handshake{Timeout: 30 * time.Second}); err != nil {
		c.Close()
	}
	return c, err
}

func connectFromOtherAddress(t *testing.T, s *testbed.Server) session {
	t.Helper()
	return connectBy(t, func() (*testbed.Conn, error) { return dialFromOtherAddress(t, s) })
}

// hammer repeats requests until the connection or the test ends, and then closes the result.
// It pauses between rounds, to leave the machine to other tests.
func (c session) hammer(requests ...testbed.Request) (ended <-chan struct{}) {
	var frames []byte
	for range 20 {
		for _, r := range requests {
			b, start := wire.BeginRequest(frames, 1, r.Op)
			frames = wire.EndFrame(append(b, r.Body...), start)
		}
	}
	socket, done := c.Conn.Conn, make(chan struct{})
	check(c.t, socket.SetDeadline(time.Time{}))
	var running sync.WaitGroup
	running.Go(func() {
		_, _ = io.Copy(io.Discard, socket)
		close(done)
	})
	running.Go(func() {
		for range time.Tick(20 * time.Millisecond) {
			if _, err := socket.Write(frames); err != nil {
				return
			}
		}
	})
	c.t.Cleanup(func() {
		socket.Close()
		running.Wait()
	})
	return done
}

func awaitLogLine(t *testing.T, s *testbed.Server, parts ...string) {
	t.Helper()
	await(t, func() error {
		for line := range strings.Lines(s.Log()) {
			if !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(line, part) }) {
				return nil
			}
		}
		return fmt.Errorf("%v has logged no line with %q", s, parts)
	})
}
