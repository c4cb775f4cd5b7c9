package conn

import (
	"bytes"
	"fmt"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/zabra/zabra/internal/control"
	"github.com/zabra/zabra/wire"
)

func detailsOf(path string) query {
	return query{readQuery{op: wire.OpListWithDetails, path: path, watched: true, withStats: true, withData: true}}
}

// fill gives /a children, and returns their paths.
func (c *testClient) fill(count int) (paths []string) {
	for i := range count {
		paths = append(paths, fmt.Sprintf("/a/%010d", i))
	}
	c.do(together(wire.OpMulti, slices.Repeat([]call{create("/a/", wire.ModeSequential)}, count)...))
	return paths
}

func (o *outbox) hasReserved() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.ContainsFunc(o.sealed, func(s segment) bool { return s.reserved })
}

func TestLongListingLetsWritesPassAndShowsOneMoment(t *testing.T) {
	m, writer := newKeeper(t)
	paths := writer.fill(3 * quickNodes)
	last, reader, listing := paths[len(paths)-1], m.connectClickHouse(), detailsOf("/a")
	for passed, deadline := false, time.Now().Add(time.Minute); !passed; {
		if time.Now().After(deadline) {
			t.Fatal("no write was applied during a listing")
		}
		_, want := m.model().read(listing)
		writer.send(together(wire.OpMulti, withNumber(wire.OpDelete, last, -1), create(last, wire.ModePersistent), set(paths[quickNodes+1], "new")))
		sent := reader.conn.out.sent.Load()
		reader.conn.Receive(reader.encode(listing.call()))
		for !reader.conn.out.hasReserved() && reader.conn.out.sent.Load() == sent {
			runtime.Gosched()
		}
		m.applyNext()
		passed = reader.conn.out.hasReserved()
		m.settle()
		if d := wire.NewDecoder(reader.output); !bytes.HasSuffix(d.Buffer(), want) {
			t.Fatal("the first frame is not the listing as it was when it set its watch")
		}
		reader.expect("", "event /a")
	}
}

func TestLongListingsOfDescendantsAndOfTheUnreadable(t *testing.T) {
	m, c := newKeeper(t)
	paths := c.fill(2 * quickNodes)
	paths = append(paths, paths[0]+"/below")
	c.do(create(paths[len(paths)-1], wire.ModePersistent))
	c.expectBody(withNumber(wire.OpListRecursive, "/a", -1), wire.AppendStrings(nil, paths))
	c.expectBody(withNumber(wire.OpListRecursive, "/a", quickNodes+1), wire.AppendStrings(nil, paths[:quickNodes+1]))

	c.do(hide(paths[quickNodes]))
	idle := m.hub.budget.held.Load()
	c.expectCode(detailsOf("/a").call(), wire.ErrNoAuth)
	if held := m.hub.budget.held.Load(); held != idle || c.conn.out.size.Load() != 0 {
		t.Errorf("%d bytes stay charged, and %d queued", held-idle, c.conn.out.size.Load())
	}
}

func TestLimitOnBytesCountsAllThatAListingReturns(t *testing.T) {
	for _, children := range []int{1, quickNodes + 1} {
		m, c := newKeeper(t)
		c.do(set(c.fill(children)[0], large))
		const perSecond = 32 << 10 // The names alone fit.
		rules := control.Rules{{Kind: control.Limit, Target: "/a", Bytes: perSecond}}
		txn, err := m.preparer.SetRules(nil, func([]byte) ([]byte, error) { return rules.Encode() }, m.nextZxid(), 0)
		m.apply(txn, err == nil)
		m.hub.Rules()

		c.expectCode(detailsOf("/a").call(), wire.OK)
		if wait, _ := c.conn.overseen.bill.Pay(false); wait < time.Second {
			t.Errorf("with %d children, the next such listing waits %v", children, wait)
		}
	}
}
