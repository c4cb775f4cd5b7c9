package conn

import (
	"slices"
	"testing"

	"github.com/zabra/zabra/internal/keeper/dialect"
	"github.com/zabra/zabra/wire"
)

// connectTraced opens a session whose requests have trailers, and whose replies are as usual.
func (m *testMember) connectTraced() *testClient {
	m.hub.options.Keeper = true
	hello := wire.AppendConnectRequest(nil, &wire.Handshake{})
	c := &testClient{member: m, input: slices.Concat(hello[:4], wire.AppendInt32(nil, dialect.Tracing), []byte{0, 0}, hello[8:])}
	c.conn = m.hub.Accept(c).(*Conn)
	m.clients = append(m.clients, c)
	c.offer()
	m.commit()
	c.expect("welcome")
	return c
}

func (c *testClient) sendTraced(calls ...call) {
	for _, each := range calls {
		c.input = append(append(c.input, c.encode(each)...), 0)
	}
	c.offer()
	c.member.settle()
}

func TestTranslatedClientThatDoesNotReadIsSlowedAndCharged(t *testing.T) {
	m, writer := newMember(t)
	writer.do(set("/a", large))
	idle := m.hub.budget.held.Load()
	c := m.connectTraced()
	c.socketFull = true
	const reads, pings = 4, 100_000
	c.sendTraced(append(slices.Repeat([]call{get("/a")}, reads), slices.Repeat([]call{ping}, pings)...)...)

	translated := c.conn.translation.frames.Len()
	if !c.paused || translated > stalledInputLimit+translatedAtOnce {
		t.Errorf("paused: %v, with %d bytes translated", c.paused, translated)
	}
	if charged := c.conn.out.charged(); charged < translated+len(c.input) {
		t.Errorf("it is charged %d bytes for %d translated and %d not", charged, translated, len(c.input))
	}

	c.conn.EndOfInput()
	c.drain()
	if got := len(c.received()); got != reads+pings || !c.finished {
		t.Errorf("it got %d replies, and finished: %v", got, c.finished)
	}
	if c.conn.Closed(); m.hub.budget.held.Load() != idle {
		t.Errorf("%d bytes stay charged", m.hub.budget.held.Load()-idle)
	}
}
