package peer

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zabra/zabra/internal/feature"
	"github.com/zabra/zabra/wire"
)

// bulk is more than a loopback connection buffers.
var bulk = func() string {
	b := make([]byte, 24<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return string(b)
}()

func TestMeshLinksAllButObserversToEachOther(t *testing.T) {
	t.Parallel()
	members := voters(t, 5)
	members.Members[3].Observer, members.Members[4].Observer = true, true
	var nodes []*node
	for _, m := range members.Members {
		nodes = append(nodes, start(t, Options{ID: m.ID, Members: members}))
	}
	for i, voter := range nodes[:3] {
		for _, other := range nodes[i+1:] {
			converse(voter, other)
		}
	}
	for i, n := range nodes {
		n.expectLinks([]int{4, 4, 4, 3, 3}[i])
	}
}

func TestMessagesArriveWholeAndInOrder(t *testing.T) {
	t.Parallel()
	a, b := pair(t, Options{})
	sizes := []int{0, 1, 4, 64<<10 - 4, 64 << 10, 1<<20 + 1, len(bulk), 3}
	for i, size := range sizes {
		lent := []byte(bulk[:size])
		a.Send(2, lent[:size/2], nil, lent[size/2:])
		clear(lent)
		if i%2 == 1 {
			a.Flush()
		}
	}
	for _, size := range sizes {
		b.expect(bulk[:size])
	}
}

func TestConcurrentFlushesKeepTheOrder(t *testing.T) {
	t.Parallel()
	a, b := pair(t, Options{})
	var order sync.Mutex
	var senders sync.WaitGroup
	sent := 0
	for range 4 {
		senders.Go(func() {
			for range 2000 {
				order.Lock()
				a.Send(2, []byte(strconv.Itoa(sent)))
				sent++
				order.Unlock()
				a.Flush()
			}
		})
	}
	for i := range 8000 {
		b.expect(strconv.Itoa(i))
	}
	senders.Wait()
}

func TestBlockedHandlerSlowsTheSenderAndKeepsTheLink(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	options := Options{Heartbeat: 50 * time.Millisecond, Timeout: 500 * time.Millisecond}
	a, b := pair(t, options, func(_, b *node) { b.onMessage = func(wire.ServerID, []byte) { <-release } })
	a.tell(b, "block")
	a.tell(b, bulk)
	outlast(t, options, 2)
	if l := a.link(2); l == nil || l.queued() == 0 {
		t.Error("nothing waits to be sent")
	}
	close(release)
	a.expectLinks(1)
	b.expectLinks(1)
}

func TestSilenceEndsTheLink(t *testing.T) {
	t.Parallel()
	a := start(t, Options{ID: 1, Members: voters(t, 2), Heartbeat: 10 * time.Millisecond, Timeout: 100 * time.Millisecond})
	began := time.Now()
	rest(t, impersonate(a, 2))
	if cause := a.awaitDown(1); !strings.Contains(cause.Error(), "silent") || time.Since(began) < 100*time.Millisecond {
		t.Errorf("after %v: %v", time.Since(began), cause)
	}
}

func TestDropRelinksAndNothingCrossesOver(t *testing.T) {
	t.Parallel()
	a, b := pair(t, Options{})
	cause := errors.New("out of step")
	for round := 1; round <= 4; round++ {
		a, b = b, a
		a.Send(b.options.ID, []byte("queued"))
		a.Drop(b.options.ID, cause)
		a.tell(b, "after the drop")
		if got := a.awaitDown(round); !errors.Is(got, cause) {
			t.Errorf("LinkDown gave %v", got)
		}
		_ = b.awaitDown(round)
		linked(a, b)
		for len(b.inbox) > 0 { // a keep-alive may have taken it along
			b.expect("queued")
		}
		converse(a, b)
	}
}

func TestRestartedPeerIsNoDuplicate(t *testing.T) {
	t.Parallel()
	a, b := pair(t, Options{})
	for round := 1; round <= 3; round++ {
		b.Close()
		b = start(t, Options{ID: 2, Members: a.options.Members})
		_ = a.awaitDown(round)
		converse(a, b)
	}
	if _, _, log := a.state(); strings.Contains(log, "duplicate") {
		t.Error(log)
	}
}

// After a power cut the old link just falls silent, perhaps after the new process calls.
func TestRebootedPeerTakesOverASilentLink(t *testing.T) {
	t.Parallel()
	members := voters(t, 2)
	a := start(t, Options{ID: 1, Members: members})
	impersonate(a, 2)
	a.until("the old link", func(up map[wire.ServerID]bool, _ []error, _ string) bool { return up[2] })
	b := start(t, Options{ID: 2, Members: members})
	_ = a.awaitDown(1)
	converse(a, b)
}

func TestCloseDeliversWhatIsQueued(t *testing.T) {
	t.Parallel()
	a, b := pair(t, Options{})
	a.Send(2, []byte(bulk[:100<<10]))
	a.Send(2, []byte("over to you"))
	check(t, a.Close())
	if up, downs, _ := a.state(); len(up) > 0 || !errors.Is(downs[0], errClosed) {
		t.Errorf("after Close: links %v, causes %v", up, downs)
	}
	b.expect(bulk[:100<<10])
	b.expect("over to you")
}

func TestStreamsGoBothWaysEvenToAJoiner(t *testing.T) {
	t.Parallel()
	members := voters(t, 2)
	a := start(t, Options{ID: 1, Members: config(members.Members[0]), AcceptUnlisted: true})
	b := start(t, Options{ID: 2, Members: members})
	linked(a, b)
	for _, ends := range [][2]*node{{a, b}, {b, a}} {
		near, err := ends[0].OpenStream(t.Context(), ends[1].options.ID)
		check(t, err)
		far := await(t, ends[1].streams, "the stream")
		go func() {
			_, _ = io.WriteString(far, bulk[:8<<20])
			far.Close()
		}()
		converse(a, b) // not held up by it
		if got, err := io.ReadAll(near); err != nil || string(got) != bulk[:8<<20] {
			t.Errorf("read %d bytes: %v", len(got), err)
		}
		near.Close()
	}
	if _, err := a.OpenStream(t.Context(), 9); err == nil {
		t.Error("a stream to nobody")
	}
}

func TestStreamEndsWhenStalledOrClosed(t *testing.T) {
	t.Parallel()
	a, _ := pair(t, Options{StreamTimeout: 50 * time.Millisecond})
	s, err := a.OpenStream(t.Context(), 2)
	check(t, err)
	_, readErr := s.Read(make([]byte, 1))
	_, writeErr := io.WriteString(s, bulk)
	if !errors.Is(readErr, os.ErrDeadlineExceeded) || !errors.Is(writeErr, os.ErrDeadlineExceeded) {
		t.Errorf("read: %v, write: %v", readErr, writeErr)
	}

	a, _ = pair(t, Options{})
	s, err = a.OpenStream(t.Context(), 2)
	check(t, err)
	failed := make(chan error)
	go func() { _, err := io.WriteString(s, bulk); failed <- err }()
	go func() { _, err := s.Read(make([]byte, 1)); failed <- err }()
	a.Close()
	if await(t, failed, "one failure") == nil || await(t, failed, "the other") == nil {
		t.Error("a stream outlived its Network")
	}
}

// PEER_LOAD=10m makes it a campaign.
func TestFullLoadLosesNoLink(t *testing.T) {
	length, err := time.ParseDuration(os.Getenv("PEER_LOAD"))
	if err != nil {
		length = 1200 * time.Millisecond
	}
	discard := func(wire.ServerID, []byte) {}
	a, b := pair(t, Options{}, func(a, b *node) { a.onMessage, b.onMessage = discard, discard })
	var stop atomic.Bool
	var load sync.WaitGroup
	for range 2 * runtime.GOMAXPROCS(0) {
		load.Go(func() {
			for !stop.Load() {
				a.Flush()
				if l := a.link(2); l != nil && l.queued() < 1<<20 {
					a.Send(2, []byte(bulk[:10<<10]))
				}
			}
		})
	}
	time.AfterFunc(length, func() { stop.Store(true) })
	load.Wait()
	a.expectLinks(1)
	b.expectLinks(1)
}

func BenchmarkRoundTrip(b *testing.B) {
	for _, batch := range []int{1, 64} {
		b.Run(fmt.Sprint("batch=", batch), func(b *testing.B) {
			back := make(chan struct{})
			near, _ := pair(b, Options{Level: feature.Highest}, func(near, far *node) {
				near.onMessage = func(wire.ServerID, []byte) { back <- struct{}{} }
				far.onMessage = func(_ wire.ServerID, message []byte) {
					if len(message) == 0 {
						far.Send(1, nil)
						far.Flush()
					}
				}
			})
			message := make([]byte, 100)
			b.ReportAllocs()
			for b.Loop() {
				for range batch - 1 {
					near.Send(2, message)
				}
				near.Send(2, nil)
				near.Flush()
				<-back
			}
		})
	}
}
