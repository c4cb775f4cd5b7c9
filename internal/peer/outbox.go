package peer

import (
	"fmt"
	"sync"
	"sync/atomic"
)

// maxKeptBuffer is the largest send buffer that a lane keeps for reuse.
const maxKeptBuffer = 4 << 20

// outbox gathers a lane's frames between flushes, so that they share a write.
// Its lock is never held during that write: Send must not wait for a system call.
type outbox struct {
	unspooled atomic.Int64 // bytes in frames, or on their way to the spool
	finishing atomic.Bool  // takes no more frames; changed under mu

	mu       sync.Mutex
	frames   []byte
	spare    []byte
	flushing bool // someone is writing
	again    bool // and must write frames too before leaving
}

func (l *lane) queued() int {
	// In this order, bytes that are moving to the spool count twice, never not at all.
	return int(l.unspooled.Load()) + l.spool.Queued()
}

func (l *lane) send(parts [][]byte) {
	length := size(parts)
	if total := l.queued() + length; total > l.limit {
		l.link.drop(fmt.Errorf("%d bytes to send are over the limit of %d", total, l.limit))
		return
	}
	l.mu.Lock()
	if !l.finishing.Load() && l.link.ctx.Err() == nil {
		l.frames = appendFrame(l.frames, parts...)
		l.unspooled.Add(int64(4 + length))
	}
	l.mu.Unlock()
}

// sendKeepAlive adds nothing to a backlog, whose own bytes will prove life.
func (l *lane) sendKeepAlive(ensemble uint64) {
	l.mu.Lock()
	if before := len(l.frames); l.spool.Queued() == 0 && !l.finishing.Load() {
		l.frames = appendKeepAlive(l.frames, ensemble)
		l.unspooled.Add(int64(len(l.frames) - before))
	}
	l.mu.Unlock()
	l.flush()
}

func (l *lane) flush() {
	if l.unspooled.Load() == 0 {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.again = true; l.flushing {
		return
	}
	l.flushing = true
	for l.again && len(l.frames) > 0 {
		batch := l.frames
		l.frames, l.spare, l.again = l.spare, nil, false
		l.mu.Unlock()
		l.write(batch)
		l.mu.Lock()
		if cap(batch) <= maxKeptBuffer {
			l.spare = batch[:0]
		}
	}
	l.flushing = false
}

func (l *lane) write(batch []byte) {
	if _, err := l.Write(batch); err != nil {
		l.link.drop(err)
	}
	l.unspooled.Add(-int64(len(batch)))
	if l.finishing.Load() {
		signal(l.progress)
	}
}

// flushLanes writes the urgent messages first.
func (l *link) flushLanes() {
	if express := l.express.Load(); express != nil {
		express.flush()
	}
	l.flush()
}

// finish sends what is queued and then the end of input, to which the peer
// answers by closing the link. The express lane stays open until then, or its
// end would overtake the main lane's last messages.
func (l *link) finish() {
	l.mu.Lock()
	l.finishing.Store(true)
	l.mu.Unlock()
	l.flushLanes()
	signal(l.progress)
}
