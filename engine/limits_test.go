package engine_test

import (
	"fmt"
	"net"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/wire"
)

func TestCrossingALimitIsLoggedWithItsSetting(t *testing.T) {
	watchOn := func(i int) testbed.Request {
		return testbed.WithInt(wire.OpAddWatch, fmt.Sprint("/", i), wire.AddPersistent)
	}
	tooManyConnections := func(s *server) {
		first, _ := s.connect(), s.connect()
		s.open().awaitClose()
		first.do(ping())
		first.Close()
		check(s.t, testbed.Await(s.t.Context(), func() error {
			c, err := testbed.Dial(s.Addr().String())
			if err == nil {
				c.Close()
			}
			return err
		}))
	}
	for setting, test := range map[string]struct {
		value string
		cross func(*server)
	}{
		"maxClientCnxns":         {"2", tooManyConnections},
		"maxCnxns":               {"2", tooManyConnections},
		"zabra.handshakeTimeout": {"50ms", func(s *server) { s.open().awaitClose() }},
		"jute.maxbuffer": {"2000", func(s *server) {
			c := s.connect()
			results, err := c.Pipeline(create("/a", ""), set("/a", strings.Repeat("x", 3000)), set("/a", "small"))
			if err != nil || results[1].Code != wire.ErrBadArguments || results[2].Stat.Version != 1 {
				s.t.Errorf("got %+v, %v", results, err)
			}
			c.do(set("/a", strings.Repeat("x", 1900)))
			c.refused(wire.ErrBadArguments, testbed.MultiRead(repeat(40, func(int) testbed.Request { return testbed.GetData("/a") })...))
			_ = c.Send(set("/a", strings.Repeat("x", 4000)))
			c.awaitClose()
		}},
		"zabra.maxSetWatchesBytes": {"2MiB", func(s *server) {
			c := s.connect()
			c.do(testbed.SetWatches(0, testbed.Watches{Exist: []string{"/" + strings.Repeat("x", 3<<19)}}))
			_ = c.Send(testbed.SetWatches(0, testbed.Watches{Exist: []string{"/" + strings.Repeat("x", 2<<20)}}))
			c.awaitClose()
		}},
		"zabra.connection.maxWatches": {"3", func(s *server) {
			c := s.connect()
			c.do(repeat(3, watchOn)...)
			c.refused(wire.ErrBadArguments, watchOn(3))
			c.refused(wire.ErrBadArguments, testbed.Read(wire.OpGetData, "/", true))
			c.do(watchOn(0), testbed.GetData("/"))
			check(s.t, c.Send(testbed.SetWatches(0, testbed.Watches{Exist: []string{"/more"}})))
			c.awaitClose()
		}},
		"zabra.connection.maxIdentities": {"3", func(s *server) {
			c := s.connect()
			c.do(testbed.Auth("digest", "a:1"), testbed.Auth("digest", "b:2"), testbed.Auth("digest", "a:1"))
			c.refused(wire.ErrAuthFailed, testbed.Auth("digest", "c:3"))
		}},
		"zabra.connection.maxUnreadEventBytes": {"2MiB", func(s *server) {
			deaf, writer := s.connect(), s.connect()
			path := "/" + strings.Repeat("x", 200_000)
			deaf.do(create(path, ""), testbed.WithInt(wire.OpAddWatch, "/", wire.AddRecursive))
			writer.do(repeat(200, func(int) testbed.Request { return set(path, "") })...)
			deaf.awaitClose()
		}},
	} {
		t.Run(setting, func(t *testing.T) {
			s := start(t, settings{setting: test.value})
			test.cross(s)
			s.awaitLog("client=127.0.0.1:", "raise="+setting)
		})
	}
}

func TestRepeatedWarningsAreThrottled(t *testing.T) {
	s := start(t, settings{"zabra.connection.maxWatches": "1"})
	began := time.Now()
	_, err := s.connect().Pipeline(repeat(5000, func(i int) testbed.Request { return testbed.Read(wire.OpExists, fmt.Sprint("/", i), true) })...)
	check(t, err)
	if lines := strings.Count(s.logged(), "raise="); lines == 0 || lines > 6+int(time.Since(began).Seconds()) {
		t.Errorf("%d warnings", lines)
	}
}

func TestReplyTooLargeForJavaIsLoggedWithItsPath(t *testing.T) {
	s := start(t, nil)
	c := s.connect()
	c.do(create("/a", ""), set("/a", strings.Repeat("x", 1_048_553)), testbed.GetData("/a"), create("/wide", ""))
	c.do(repeat(3, func(i int) testbed.Request { return create(fmt.Sprintf("/wide/%0500000d", i), "") })...)
	c.do(testbed.Read(wire.OpGetChildren, "/wide", false))
	s.awaitLog("too large for a Java client", "path=/a ", "bytes=1048641")
	s.awaitLog("too large for a Java client", "path=/wide ")
}

func liveHeap() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestClientThatDoesNotReadIsSlowedAndNotDropped(t *testing.T) {
	onEachTransport(t, func(t *testing.T, keys settings) {
		s := start(t, keys)
		slow, bystander := s.connect(), s.connect()
		slow.do(create("/copied", strings.Repeat("x", 16_000)), create("/shared", strings.Repeat("x", 500_000)))
		// 250 MB of replies, some of them owed behind writes.
		requests := repeat(10_000, func(i int) testbed.Request {
			switch {
			case i%50 == 0:
				return testbed.GetData("/shared")
			case i%3000 == 1:
				return set("/", "")
			}
			return testbed.GetData("/copied")
		})
		before := liveHeap()
		sent := make(chan error)
		go func() { sent <- slow.Send(requests...) }()
		for range 200 {
			bystander.do(set("/", ""), testbed.GetData("/copied"))
		}
		if grown := liveHeap() - before; grown > 16<<20 {
			t.Errorf("the heap grew by %d MiB", grown>>20)
		}
		for i := range requests {
			if reply, err := slow.Receive(); err != nil || reply.Code != wire.OK {
				t.Fatalf("reply %d: %v, %v", i, reply.Code, err)
			}
		}
		check(t, <-sent)
	})
}

func TestFloodOfWritesWaitsInTheSocket(t *testing.T) {
	onEachTransport(t, func(t *testing.T, keys settings) {
		keys["flushDelay"], keys["forceSync"] = "5", "yes" // so that the server is the slower side
		c := start(t, keys).connect()
		c.do(create("/a", ""))
		const writes = 200
		write, before := set("/a", strings.Repeat("x", 500_000)), liveHeap()
		sent := make(chan error, 1)
		go func() {
			var err error
			for i := 0; i < writes && err == nil; i++ {
				err = c.Send(write)
			}
			sent <- err
		}()
		for i := range writes {
			if reply, err := c.Receive(); err != nil || reply.Code != wire.OK {
				t.Fatalf("reply %d: %v, %v", i, reply.Code, err)
			}
			if i%20 != 0 {
				continue
			}
			if grown := liveHeap() - before; grown > 48<<20 {
				t.Fatalf("the heap grew by %d MiB", grown>>20)
			}
		}
		check(t, <-sent)
	})
}

func TestHundredThousandEphemeralsAndWatches(t *testing.T) {
	if testing.Short() {
		t.Skip("a test of size")
	}
	const count = 100_000
	config := configWith(t, nil)
	s := startWith(t, config)
	owner, watcher := s.connect(), s.connect()
	paths := make([]string, count)
	for i := range paths {
		paths[i] = fmt.Sprintf("/%0170d", i) // 16 MiB in all
	}
	created := owner.do(repeat(count, func(i int) testbed.Request { return testbed.Create(paths[i], nil, wire.ModeEphemeral) })...)
	watcher.do(testbed.SetWatches(created.Zxid, testbed.Watches{Data: paths}))
	owner.do(testbed.Request{Op: wire.OpCloseSession})
	if watcher.do(ping()); len(watcher.Events) != count {
		t.Errorf("%d events", len(watcher.Events))
	}
	check(t, s.Close())
	if left := startWith(t, config).connect().do(testbed.Read(wire.OpGetChildren, "/", false)).Names; len(left) != 1 {
		t.Errorf("%d children after the restart", len(left))
	}
}

func TestUnreadRepliesDoNotCountAsUnreadEvents(t *testing.T) {
	s := start(t, settings{"zabra.connection.maxUnreadEventBytes": "2MiB"})
	slow, writer := s.connect(), s.connect()
	slow.do(create("/large", strings.Repeat("x", 500_000)), create("/sign", ""), testbed.Read(wire.OpGetData, "/", true))
	// Reads behind a write are all answered with it, however full the queue is.
	requests := append([]testbed.Request{set("/sign", "")}, repeat(100, func(int) testbed.Request { return testbed.GetData("/large") })...)
	check(t, slow.Send(requests...))
	check(t, testbed.Await(t.Context(), func() error {
		_, err := writer.Do(testbed.Multi(testbed.Check("/sign", 1), set("/", "")))
		return err
	}))
	for i := range len(requests) + 1 {
		if _, err := slow.Receive(); err != nil {
			t.Fatalf("frame %d: %v", i, err)
		}
	}
}

func TestEventsThatWereReadDoNotCount(t *testing.T) {
	c := start(t, settings{"zabra.connection.maxUnreadEventBytes": "2MiB"}).connect()
	path := "/" + strings.Repeat("x", 300_000)
	c.do(create(path, ""), testbed.WithInt(wire.OpAddWatch, "/", wire.AddRecursive))
	for range 20 {
		c.do(set(path, ""))
	}
}

func TestUnreadMultiReadsHoldLittleMemory(t *testing.T) {
	if testing.Short() {
		t.Skip("a test of size")
	}
	c := start(t, nil).connect()
	c.do(create("/a", strings.Repeat("x", 70_000)))
	parts := append(repeat(60_000, func(int) testbed.Request { return testbed.GetData("/b") }), testbed.GetData("/a"))
	const requests = 24
	request, before := testbed.MultiRead(parts...), liveHeap()
	sent := make(chan error, 1)
	go func() {
		var err error
		for i := 0; i < requests && err == nil; i++ {
			err = c.Send(request)
		}
		sent <- err
	}()
	// The collections give the server time to take all that it will.
	for range 60 {
		if grown := liveHeap() - before; grown > 64<<20 {
			t.Fatalf("the heap grew by %d MiB", grown>>20)
		}
	}
	for range requests {
		_, err := c.Receive()
		check(t, err)
	}
	check(t, <-sent)
}

func TestLargeRequestBeforeAuthenticationIsNotBuffered(t *testing.T) {
	s := start(t, settings{"enforce.auth.enabled": "true", "enforce.auth.schemes": "digest"})
	for op, size := range map[wire.Op]int32{wire.OpSetWatches: 30 << 20, wire.OpSetData: 3 << 19} {
		c := s.connect()
		_, err := c.Write(wire.AppendInt32(wire.AppendInt32(wire.AppendInt32(nil, size), int32(1)), op))
		check(t, err)
		check(t, c.Conn.Conn.(*net.TCPConn).CloseWrite())
		if reply, err := c.Receive(); err != nil || reply.Code != wire.ErrAuthRequired {
			t.Errorf("%v gives %v, %v", op, reply.Code, err)
		}
	}
}
