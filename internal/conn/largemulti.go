package conn

import (
	"sync"

	"github.com/zabra/zabra/wire"
)

// largeMulti is the size from which a multi is milliseconds of work that cannot be sliced.
const largeMulti = 64 << 10

// largeMultis has connections take turns with them. Each connection may always have one
// write pending, and dozens of these would be seconds ahead of everyone's next.
type largeMultis struct {
	mu      sync.Mutex
	pending int // bytes
	waiting []*Conn
}

// multiTurn is a connection's place. The lock of largeMultis guards it.
type multiTurn struct{ waiting, called bool }

func isLargeMulti(p *pendingRequest) bool {
	return (p.op == wire.OpMulti || p.op == wire.OpRemoveRecursive) && p.size >= largeMulti
}

func (h *Hub) hasRoomForMulti() bool {
	return h.largeMultis.pending < h.options.Limits.BufferedBytes.Value/2
}

// admitLargeMulti reports false if the connection must wait. Input then resumes in its turn.
func (c *Conn) admitLargeMulti(size int) bool {
	l, turn := &c.hub.largeMultis, &c.multiTurn
	l.mu.Lock()
	defer l.mu.Unlock()
	if turn.called || len(l.waiting) == 0 && c.hub.hasRoomForMulti() {
		turn.called = false
		l.pending += size
		c.multiBytes += size
		return true
	}
	if !turn.waiting {
		turn.waiting, l.waiting = true, append(l.waiting, c)
	}
	c.holdInput()
	return false
}

// releaseLargeMultis runs under Conn.mu.
func (c *Conn) releaseLargeMultis(bytes int) {
	if bytes > 0 {
		c.multiBytes -= bytes
		c.hub.callNextMulti(bytes)
	}
}

// callNextMulti reserves nothing, since the next may have gone or be held up by
// something else. So the sweep calls it too.
func (h *Hub) callNextMulti(released int) {
	l := &h.largeMultis
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pending -= released
	for len(l.waiting) > 0 && h.hasRoomForMulti() {
		c := l.waiting[0]
		l.waiting[0], l.waiting = nil, l.waiting[1:]
		if c.multiTurn = (multiTurn{called: true}); !c.gone.Load() {
			c.link.Resume()
			return
		}
	}
}
