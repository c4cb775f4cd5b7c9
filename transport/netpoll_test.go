//go:build linux && (amd64 || arm64)

package transport

import (
	"log/slog"
	"os"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func descriptors(t *testing.T) int {
	entries, err := os.ReadDir("/proc/self/fd")
	check(t, err)
	return len(entries)
}

func TestNetpollHoldsNoGoroutineAndLeaksNoDescriptor(t *testing.T) {
	newRig(t, "netpoll").Close() // the runtime opens its own poller once
	before := descriptors(t)
	t.Run("serving", func(t *testing.T) {
		r := newRig(t, "netpoll")
		r.serve(echo)
		goroutines := runtime.NumGoroutine()
		for range 200 {
			c := r.dial()
			send(t, c, "x")
			expect(t, c, "x")
		}
		if grown := runtime.NumGoroutine() - goroutines; grown > 10 {
			t.Errorf("200 idle connections have %d goroutines", grown)
		}
	})
	if after := descriptors(t); after > before {
		t.Errorf("%d descriptors before, %d after", before, after)
	}
}

func TestNetpollConnectionsInheritTheirOptions(t *testing.T) {
	r := newRig(t, "netpoll")
	probes := r.serve(echo)
	r.dial()
	fd := await(t, probes, "a connection").Conn.(*pollConn).operator.FD
	for name, o := range map[string]struct{ level, option, want int }{
		"no delay":   {unix.IPPROTO_TCP, unix.TCP_NODELAY, 1},
		"keep-alive": {unix.SOL_SOCKET, unix.SO_KEEPALIVE, 1},
		"idle time":  {unix.IPPROTO_TCP, unix.TCP_KEEPIDLE, 15},
		"interval":   {unix.IPPROTO_TCP, unix.TCP_KEEPINTVL, 15},
	} {
		if got, err := unix.GetsockoptInt(fd, o.level, o.option); err != nil || got != o.want {
			t.Errorf("%s is %d (%v), want %d", name, got, err, o.want)
		}
	}
}

type logLines chan string

func (l logLines) Write(p []byte) (int, error) {
	l <- string(p)
	return len(p), nil
}

func TestAcceptOutlivesLackOfDescriptors(t *testing.T) {
	for _, kind := range tcpKinds() {
		lines := make(logLines, 100)
		r := newRig(t, kind)
		r.Close()
		var err error
		r.Listener, err = Listen(Kind(kind), "127.0.0.1:0", Options{Logger: slog.New(slog.NewTextHandler(lines, nil))})
		check(t, err)
		waiting := r.dial()

		var limit unix.Rlimit
		check(t, unix.Getrlimit(unix.RLIMIT_NOFILE, &limit))
		check(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 0, Max: limit.Max}))
		r.serve(echo)
		line := await(t, lines, "a complaint")
		check(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &limit))

		send(t, waiting, "x")
		expect(t, waiting, "x")
		if !strings.Contains(line, "too many open files") || len(lines) > 0 {
			t.Errorf("%s logged %q and %d more lines", kind, line, len(lines))
		}
	}
}
