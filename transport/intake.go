package transport

import (
	"bytes"
	"sync"
	"sync/atomic"
)

// keptBuffer has room for the largest usual request, which would otherwise regrow one each time.
const keptBuffer = 4 << 20

// buffers lends storage to connections for only as long as they hold bytes.
type buffers struct{ pool sync.Pool }

func (b *buffers) get() *bytes.Buffer {
	if buffer, ok := b.pool.Get().(*bytes.Buffer); ok {
		return buffer
	}
	return new(bytes.Buffer)
}

func (b *buffers) put(buffer *bytes.Buffer) {
	if buffer.Cap() <= keptBuffer {
		buffer.Reset()
		b.pool.Put(buffer)
	}
}

// intake is the input side of a connection, the same for every transport. All
// but resumed belongs to the goroutine that calls the handler.
type intake struct {
	handler Handler
	buffers *buffers
	held    *bytes.Buffer // offered and not consumed; nil if there is none
	paused  bool
	resumed atomic.Bool // Resume was called since the last Receive began
}

func (in *intake) Pause() { in.paused = true }

// room returns where to read the next input. The rest of a long frame goes straight
// behind its start, which saves a copy. A short one is not worth that much memory.
func (in *intake) room(scratch []byte) []byte {
	if in.held == nil || in.held.Len() < len(scratch) {
		return scratch
	}
	in.held.Grow(len(scratch))
	return in.held.AvailableBuffer()[:len(scratch)]
}

// offer shows the handler what is held, followed by fresh.
func (in *intake) offer(fresh []byte) {
	in.paused = false
	in.resumed.Store(false)
	if in.held != nil {
		in.held.Write(fresh)
		in.held.Next(in.handler.Receive(in.held.Bytes()))
		if in.held.Len() == 0 {
			in.discard()
		}
	} else if rest := fresh[in.handler.Receive(fresh):]; len(rest) > 0 {
		in.held = in.buffers.get()
		in.held.Write(rest)
	}
}

func (in *intake) discard() {
	if in.held != nil {
		in.buffers.put(in.held)
		in.held = nil
	}
}

// phase is how far a connection is from its end. It only advances.
type phase = int32

const (
	open      phase = iota
	finishing       // sending the backlog; input is read and dropped
	lingering       // our side is shut; waiting for the peer's
	ended
)
