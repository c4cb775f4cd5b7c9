package peer

import (
	"bufio"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/zabra/zabra/internal/auth/tlsconf/tlstest"
	"github.com/zabra/zabra/internal/feature"
	"github.com/zabra/zabra/wire"
)

func (n *node) awaitExpress(id wire.ServerID) (express *lane) {
	n.tb.Helper()
	n.until("an express connection", func(map[wire.ServerID]bool, []error, string) bool {
		if l := n.link(id); l != nil {
			express = l.express.Load()
		}
		return express != nil
	})
	return express
}

func (n *node) hurry(id wire.ServerID, message string) {
	n.SendExpress(id, []byte(message))
	n.Flush()
}

// blockOn makes n's handler, once it has reported message, wait for release.
func (n *node) blockOn(message string) (release func()) {
	released := make(chan struct{})
	n.onMessage = func(_ wire.ServerID, got []byte) {
		n.inbox <- string(got)
		if string(got) == message {
			<-released
		}
	}
	release = sync.OnceFunc(func() { close(released) })
	n.tb.Cleanup(release)
	return release
}

// lonely starts server 1 at feature.Leases, for a server 2 that is played by hand.
func lonely(t *testing.T, options Options) *node {
	options.ID, options.Members, options.Level = 1, voters(t, 2), feature.Leases
	return start(t, options)
}

// callByHand is server 2's handshake with n. It returns n's nonce.
func callByHand(n *node, purpose purpose, nonce uint64) (net.Conn, uint64, error) {
	c := greet(n, hello{from: 2, purpose: purpose})
	writeFrame(n.tb, c, "w"+string(welcome{feature.Leases, nonce}.append(nil)))
	detail, err := hear(c, saysWelcome)
	return c, parseWelcome(detail).nonce, err
}

func linkByHand(n *node) (main, express net.Conn) {
	main, nonce, err := callByHand(n, forLink, 0)
	check(n.tb, err)
	express, _, err = callByHand(n, forExpress, nonce)
	check(n.tb, err)
	n.awaitExpress(2)
	return main, express
}

// echo answers n's keep-alives with themselves.
func echo(c net.Conn) { go func() { _, _ = io.Copy(c, c) }() }

func nextMessage(t *testing.T, c net.Conn) string {
	for input := bufio.NewReader(c); ; {
		message, _, err := readFrame(input, MaxMessage)
		check(t, err)
		if message != nil {
			return string(message)
		}
	}
}

func TestExpressOvertakesBlockedBulk(t *testing.T) {
	t.Parallel()
	ca := tlstest.NewAuthority("ours")
	for name, options := range map[string]Options{
		"plain":        {},
		"TLS and SASL": {TLS: stores(t, ca.Issue("good", "127.0.0.1"), ca), Auth: digest("secret", true, true)},
	} {
		t.Run(name, func(t *testing.T) {
			options.Level = feature.Leases
			a, b := pair(t, options, func(a, b *node) { a.blockOn("block"); b.blockOn("block") })
			for _, ends := range [][2]*node{{a, b}, {b, a}} {
				from, to := ends[0], ends[1]
				id := to.options.ID
				if _, isTLS := from.awaitExpress(id).Conn.(*tls.Conn); isTLS != (options.TLS != nil) {
					t.Errorf("TLS: %v", isTLS)
				}
				from.tell(to, "block")
				to.expect("block")
				from.tell(to, bulk)
				from.hurry(id, "urgent")
				to.expect("urgent")
				if from.link(id).queued() == 0 {
					t.Error("there was nothing to overtake")
				}
			}
		})
	}
}

func TestExpressCallerMustAuthenticate(t *testing.T) {
	t.Parallel()
	a := lonely(t, Options{Auth: digest("secret", true, true)})
	if _, _, err := callByHand(a, forExpress, 0); err == nil || !strings.Contains(err.Error(), "does not authenticate") {
		t.Error(err)
	}
}

// answerByHand takes server 1's next call as server 2, up to the end of the hellos.
func answerByHand(t *testing.T, listener net.Listener, want purpose, incarnation uint64) net.Conn {
	t.Helper()
	check(t, listener.(*net.TCPListener).SetDeadline(time.Now().Add(patience)))
	c, err := listener.Accept()
	check(t, err)
	t.Cleanup(func() { c.Close() })
	check(t, c.SetDeadline(time.Now().Add(patience)))
	theirs, err := readHello(c)
	check(t, err)
	if theirs.purpose != want {
		t.Fatalf("called for purpose %d, want %d", theirs.purpose, want)
	}
	_, err = c.Write(hello{version: protocolVersion, from: 2, to: 1, incarnation: incarnation}.append(nil))
	check(t, err)
	return c
}

// calledByHand has n dial a link to a server 2 that says ours.
func calledByHand(t *testing.T, n *node, ours welcome) (main net.Conn, listener net.Listener) {
	listener, err := net.Listen("tcp", n.options.Members.Members[1].Peers[0].QuorumAddr())
	check(t, err)
	t.Cleanup(func() { listener.Close() })
	main = answerByHand(t, listener, forLink, 7)
	writeFrame(t, main, "w"+string(ours.append(nil)))
	_, err = hear(main, saysWelcome)
	check(t, err)
	n.until("the link", func(up map[wire.ServerID]bool, _ []error, _ string) bool { return up[2] })
	return main, listener
}

func TestLinkWorksWhileExpressIsRedialled(t *testing.T) {
	t.Parallel()
	a := lonely(t, Options{Timeout: patience})
	main, listener := calledByHand(t, a, welcome{feature.Leases, 42})
	a.hurry(2, "by the main one")
	if got := nextMessage(t, main); got != "by the main one" {
		t.Errorf("got %q", got)
	}

	answerByHand(t, listener, forExpress, 7).Close()
	if _, err := hear(answerByHand(t, listener, forExpress, 8), saysWelcome); err == nil {
		t.Error("a restarted server was welcomed, and might take that for a link")
	}
	express := answerByHand(t, listener, forExpress, 7)
	if detail, err := hear(express, saysWelcome); err != nil || parseWelcome(detail).nonce != 42 {
		t.Fatalf("its welcome is %x: %v", detail, err)
	}
	writeFrame(t, express, "w")
	a.awaitExpress(2)
	a.hurry(2, "by the express one")
	if got := nextMessage(t, express); got != "by the express one" {
		t.Errorf("got %q", got)
	}
	a.expectLinks(1)
}

func TestBasePeerIsNeverCalledForExpress(t *testing.T) {
	t.Parallel()
	a := lonely(t, Options{Heartbeat: 20 * time.Millisecond, Timeout: 200 * time.Millisecond})
	_, listener := calledByHand(t, a, welcome{level: feature.Base})
	_ = a.awaitDown(1) // by silence, long after an express call would have come
	answerByHand(t, listener, forLink, 7)
}

func TestStaleExpressCannotAttach(t *testing.T) {
	t.Parallel()
	a := lonely(t, Options{Timeout: patience})
	expectRefusal := func(what string, nonce uint64) {
		if _, _, err := callByHand(a, forExpress, nonce); !errors.Is(err, errLinked) {
			t.Fatalf("%s: %v", what, err)
		}
	}
	expectRefusal("without a link", 0)
	old, stale, err := callByHand(a, forLink, 0)
	check(t, err)
	old.Close()
	_ = a.awaitDown(1)
	_, fresh, err := callByHand(a, forLink, 0)
	check(t, err)
	expectRefusal("for the old link", stale)

	express, _, err := callByHand(a, forExpress, fresh)
	check(t, err)
	expectRefusal("a second one", fresh)
	writeFrame(t, express, "still attached")
	a.expect("still attached")
}

func TestLossOfEitherConnectionEndsTheLink(t *testing.T) {
	t.Parallel()
	a := lonely(t, Options{Timeout: 2 * patience})
	main, express := linkByHand(a)
	express.Close()
	rest(t, main)
	_ = a.awaitDown(1)

	main, express = linkByHand(a)
	main.Close()
	rest(t, express)
	_ = a.awaitDown(2)
}

func TestEachConnectionProvesItsOwnLife(t *testing.T) {
	t.Parallel()
	a := lonely(t, Options{Heartbeat: 30 * time.Millisecond, Timeout: 300 * time.Millisecond})
	_, express := linkByHand(a)
	echo(express)
	if cause := a.awaitDown(1); cause.Error() != "the peer was silent for 300ms" {
		t.Error(cause)
	}

	began := time.Now()
	main, _ := linkByHand(a)
	echo(main)
	if cause := a.awaitDown(2); cause.Error() != "express connection: the peer was silent for 1.5s" || time.Since(began) < 1500*time.Millisecond {
		t.Errorf("after %v: %v", time.Since(began), cause)
	}
}

func TestExpressMessagesComeBetweenLinkUpAndLinkDown(t *testing.T) {
	t.Parallel()
	a := listen(t, Options{ID: 1, Members: voters(t, 2), Level: feature.Leases, Timeout: patience})
	entered, leave := make(chan struct{}), make(chan struct{})
	a.onUp = func() {
		close(entered)
		select {
		case <-leave:
		case <-t.Context().Done():
		}
	}
	release := a.blockOn("early")
	a.Start(a)
	main, express := linkByHand(a)
	await(t, entered, "LinkUp")
	writeFrame(t, express, "early")
	_, err := io.ReadFull(express, make([]byte, 2*len(appendKeepAlive(nil, 0)))) // time to deliver it too soon
	check(t, err)
	close(leave)
	a.expect("early")

	main.Close()
	rest(t, express)
	outlast(t, Options{Heartbeat: 10 * time.Millisecond, Timeout: 50 * time.Millisecond}, 1)
	a.expectLinks(1)
	release()
	_ = a.awaitDown(1)
}

func TestCloseKeepsExpressOpenUntilTheMainIsRead(t *testing.T) {
	t.Parallel()
	a := lonely(t, Options{Heartbeat: 10 * time.Millisecond, Timeout: patience})
	main, express := linkByHand(a)
	a.Send(2, []byte("last words"))
	began := time.Now()
	go a.Close()
	if sent := rest(t, main); !strings.Contains(sent, "last words") {
		t.Errorf("sent %q", sent)
	}
	rest(t, express)
	if took := time.Since(began); took < closeGrace {
		t.Errorf("the express connection ended after %v, while we might still be reading", took)
	}
}

func TestCloseDeliversWhatIsQueuedBesideExpress(t *testing.T) {
	t.Parallel()
	for round := range 20 {
		a, b := pair(t, Options{Level: feature.Leases})
		if round%2 == 0 { // else it may be in its handshake
			a.awaitExpress(2)
		}
		for range 1000 {
			a.Send(2, []byte("queued"))
		}
		check(t, a.Close())
		for range 1000 {
			b.expect("queued")
		}
		if cause := a.awaitDown(1); !errors.Is(cause, errClosed) {
			t.Errorf("LinkDown gave %v", cause)
		}
		b.Close()
	}
}

func TestExpressIsBounded(t *testing.T) {
	t.Parallel()
	a := lonely(t, Options{Timeout: patience})
	_, express := linkByHand(a)
	_, err := express.Write(binary.BigEndian.AppendUint32(nil, MaxExpressMessage+1))
	check(t, err)
	if cause := a.awaitDown(1); !errors.Is(cause, errGarbage) {
		t.Errorf("too much received: %v", cause)
	}

	linkByHand(a)
	part := []byte(bulk)
	a.SendExpress(2, part)
	a.SendExpress(2, part, part)
	if cause := a.awaitDown(2); !strings.Contains(cause.Error(), "over the limit") {
		t.Errorf("too much queued: %v", cause)
	}
}

func TestSendExpressDoesNotAllocate(t *testing.T) {
	a := lonely(t, Options{Timeout: patience})
	linkByHand(a)
	head, body := []byte("head"), []byte("body")
	if allocations := testing.AllocsPerRun(200, func() { a.SendExpress(2, head, body); a.Flush() }); allocations > 0 {
		t.Errorf("%v allocations a message", allocations)
	}
}
