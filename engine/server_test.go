package engine_test

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/zabra/zabra/engine"
	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/transport"
	"github.com/zabra/zabra/wire"
)

func TestCloseLeavesNoGoroutine(t *testing.T) {
	onEachTransport(t, func(t *testing.T, keys settings) {
		defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
		keys["admin.enableServer"], keys["admin.serverPort"], keys["audit.enable"], keys["snapCount"] = "true", "0", "true", "10"
		s := start(t, keys)
		busy := s.connect()
		check(t, busy.Send(repeat(2000, func(int) testbed.Request { return set("/", "") })...))
		s.open()
		idle, err := net.Dial("tcp", s.AdminAddr().String())
		check(t, err)
		defer idle.Close()
		check(t, s.Close())
		if err := s.WaitReady(context.Background()); !errors.Is(err, engine.ErrClosed) {
			t.Errorf("WaitReady gives %v", err)
		}
	})
}

func TestFailedStartReleasesEverything(t *testing.T) {
	first := configWith(t, nil)
	s := startWith(t, first)
	port := strconv.Itoa(s.Addr().(*net.TCPAddr).Port)
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	for cause, keys := range map[string]settings{
		"address already in use": {"clientPort": port},
		"admin.serverPort":       {"admin.enableServer": "true", "admin.serverPort": port},
		"in use by another":      {"dataDir": first.Settings["dataDir"]},
		"zabra.audit.file":       {"audit.enable": "true", "zabra.audit.file": t.TempDir()},
		"tickTime":               {"tickTime": "soon"},
		"enforce.auth.schemes":   {"enforce.auth.enabled": "true", "enforce.auth.schemes": "kerberos"},
	} {
		if _, err := engine.Start(configWith(t, keys)); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
	s.connect().do(create("/still", "serving"))
}

// direct is a caller's own transport, which runs the server's handler on the caller's goroutine.
type direct struct {
	accept  func(transport.Conn) transport.Handler
	written chan int
}

func (d *direct) Serve(accept func(transport.Conn) transport.Handler) { d.accept = accept }
func (d *direct) Addr() net.Addr                                      { return &net.UnixAddr{Name: "direct"} }
func (d *direct) Close() error                                        { return nil }

type directConn struct {
	transport.Conn
	*direct
}

func (directConn) RemoteAddr() net.Addr      { return &net.UnixAddr{Name: "caller"} }
func (directConn) TLS() *tls.ConnectionState { return nil }
func (directConn) Resume()                   {}
func (directConn) Close()                    {}
func (c directConn) Write(p []byte) bool     { c.written <- len(p); return true }

// connectDirect returns a function that sends frames, and gives the bytes of the next write.
func connectDirect(t testing.TB) (exchange func(frames []byte) int) {
	config, listener := configWith(t, nil), &direct{written: make(chan int, 1024)}
	config.Listener, config.Logger = listener, slog.New(slog.DiscardHandler)
	s, err := engine.Start(config)
	check(t, err)
	handler := listener.accept(directConn{direct: listener})
	t.Cleanup(func() { handler.Closed(); check(t, s.Close()) })
	exchange = func(frames []byte) int {
		if consumed := handler.Receive(frames); consumed != len(frames) {
			t.Fatalf("%d of %d bytes were taken", consumed, len(frames))
		}
		return <-listener.written
	}
	exchange(wire.AppendConnectRequest(nil, &wire.Handshake{Timeout: time.Minute}))
	exchange(frames(1, create("/node", strings.Repeat("x", 100))))
	return exchange
}

func frames(n int, request testbed.Request) (b []byte) {
	for range n {
		extended, start := wire.BeginRequest(b, 1, request.Op)
		b = wire.EndFrame(append(extended, request.Body...), start)
	}
	return b
}

func TestGetDataAllocatesNothing(t *testing.T) {
	const replySize = wire.FramePrefixSize + wire.ReplyHeaderSize + 4 + 100 + wire.StatSize
	exchange, get := connectDirect(t), frames(1, testbed.GetData("/node"))
	allocations := testing.AllocsPerRun(5000, func() {
		if got := exchange(get); got != replySize {
			t.Fatalf("the reply has %d bytes", got)
		}
	})
	if allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func BenchmarkPipelinedGetData(b *testing.B) {
	const depth = 64
	exchange, gets := connectDirect(b), frames(depth, testbed.GetData("/node"))
	b.ReportAllocs()
	b.ResetTimer()
	for i := 0; i < b.N; i += depth {
		exchange(gets)
	}
}

// FuzzConnection sends arbitrary requests in a session. Whatever they are, the server must serve the next client.
func FuzzConnection(f *testing.F) {
	for _, request := range []testbed.Request{
		create("/a", "x"), testbed.Read(wire.OpGetData, "/", true), testbed.Read(wire.OpGetChildren2, "/", true), testbed.Sync(),
		testbed.Multi(set("/", ""), testbed.Check("/", 0)), testbed.MultiRead(testbed.GetData("/")), testbed.Auth("digest", "a:b"),
		testbed.SetWatches(0, testbed.Watches{Data: []string{"/"}, Recursive: []string{"/"}}), testbed.OnPath(wire.OpGetEphemerals, ""),
		testbed.WithInt(wire.OpAddWatch, "/", wire.AddRecursive), testbed.WithInt(wire.OpRemoveWatches, "/", wire.WatcherAny),
	} {
		f.Add(frames(2, request))
	}
	config, listener := configWith(f, settings{"tickTime": "100"}), transport.ListenMemory()
	config.Listener, config.Logger = listener, slog.New(slog.DiscardHandler)
	s, err := engine.Start(config)
	check(f, err)
	f.Cleanup(func() { check(f, s.Close()) })
	f.Fuzz(func(t *testing.T, input []byte) {
		socket, err := listener.Dial()
		check(t, err)
		defer socket.Close()
		c := session{testbed.NewConn(socket), t}
		check(t, c.Handshake(wire.Handshake{Timeout: time.Minute}))
		c.do(ping())
		go func() {
			_, _ = socket.Write(input)
			_ = socket.(interface{ CloseWrite() error }).CloseWrite()
		}()
		c.awaitClose()
	})
}
