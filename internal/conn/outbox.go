package conn

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zabra/zabra/internal/lease"
	"github.com/zabra/zabra/wire"
)

const (
	// segmentSize is where a run of small frames is cut, so that no buffer is regrown for long.
	segmentSize = 64 << 10
	// writeSize bounds what the transport has to copy when the socket is full.
	writeSize = 256 << 10
	// writesPerTurn bounds how long a flush keeps its caller, who has others to serve.
	writesPerTurn = 16
	// Data above these sizes is queued by reference. The lower one holds while
	// the outbox is full, when replies that are already owed cannot be put off.
	copyLimit, copyLimitWhenFull = 16 << 10, 128
)

// buffer is a pooled byte slice. An idle connection holds none.
type buffer struct{ bytes []byte }

type bufferPool struct {
	pool    sync.Pool
	largest int // that is kept
}

func (p *bufferPool) get() *buffer {
	if b, ok := p.pool.Get().(*buffer); ok {
		return b
	}
	return &buffer{make([]byte, 0, 256)}
}

func (p *bufferPool) put(b *buffer) {
	if cap(b.bytes) <= p.largest {
		b.bytes = b.bytes[:0]
		p.pool.Put(b)
	}
}

// encoder gives the next piece of a frame, which is valid until the next call.
type encoder func() (piece []byte, more bool)

// segment is a stretch of output: bytes, or the promise of one frame.
type segment struct {
	bytes    []byte
	pooled   *buffer // owns bytes, if set
	encode   encoder // too slow to run where the reply took its place
	sent     int     // what encode has given so far
	size     int     // as counted in outbox.size
	events   int     // as counted in outbox.events
	owned    int     // the memory that only this segment keeps alive
	shared   bool    // its size stands for memory of the tree's
	reserved bool    // it only keeps a place, and all behind it waits
}

// outbox is the one ordered queue of a connection's replies and events. Its
// lock is the innermost: frames are added under the tree's and the watch table's.
type outbox struct {
	conn *Conn
	size atomic.Int64 // bytes not yet given to the transport
	sent atomic.Int64 // frames

	mu     sync.Mutex // guards the rest
	sealed []segment
	tail   *buffer // follows sealed
	// The bytes of live events in the whole queue, and in tail. Replies do not
	// count: a client that leaves those unread is slowed instead.
	events, tailEvents int
	// uncounted frames are not yet in the server's totals.
	uncounted    Frames
	holdings     holdings
	blockedAt    time.Duration
	inPrompt     bool // it is in the hub's flushList of that name
	inBroadcast  bool // likewise
	writing      bool // someone has the turn to write, or waits for Drained
	blocked      bool // the turn waits for Drained
	drainedEarly bool // Drained came before its Write had returned
	wantsRoom    bool // input is stalled until the queue is empty
	finishing    bool // close once empty
	closed       bool
}

// begin locks the queue and returns the bytes to append frames to. Call end next.
func (o *outbox) begin() []byte {
	o.mu.Lock()
	if o.tail == nil {
		o.tail = o.conn.hub.buffers.get()
	}
	return o.tail.bytes
}

// end takes back what begin returned, extended by one frame.
func (o *outbox) end(b []byte) {
	o.uncounted.add(len(b) - len(o.tail.bytes))
	o.grow(b)
	o.unlock()
}

func (o *outbox) grow(b []byte) {
	o.size.Add(int64(len(b) - len(o.tail.bytes)))
	regrown := cap(b) != cap(o.tail.bytes)
	if o.tail.bytes = b; len(b) >= segmentSize {
		o.seal()
	} else if !regrown {
		return
	}
	o.settle()
}

// unlock drops what was added after the connection ended.
func (o *outbox) unlock() {
	if o.closed {
		o.discard()
	}
	o.mu.Unlock()
}

func (o *outbox) seal() {
	if o.tail != nil && len(o.tail.bytes) > 0 {
		b := o.tail.bytes
		o.sealed = append(o.sealed, segment{bytes: b, pooled: o.tail, size: len(b), events: o.tailEvents, owned: cap(b)})
		o.holdings.owned += cap(b)
		o.tail, o.tailEvents = nil, 0
	}
}

func (o *outbox) push(s segment) {
	o.seal()
	o.sealed = append(o.sealed, s)
	o.count(s)
}

func (o *outbox) count(s segment) {
	o.size.Add(int64(s.size))
	if o.holdings.owned += s.owned; s.shared {
		o.holdings.shared += s.size
	}
}

// addEvent queues a live event for the hub to flush, unless too many are unread.
func (o *outbox) addEvent(frame []byte, broadcast bool) (ok bool) {
	hub := o.conn.hub
	list, listed := &hub.unflushed.prompt, &o.inPrompt
	if broadcast {
		list, listed = &hub.unflushed.broadcast, &o.inBroadcast
	}
	b := o.begin()
	if o.events > hub.options.Limits.UnreadEvents.Value {
		o.unlock()
		return false
	}
	o.events += len(frame)
	o.tailEvents += len(frame)
	wasListed := *listed
	*listed = true
	if o.end(append(b, frame...)); !wasListed {
		list.add(o)
	}
	return true
}

// addData queues the reply to a getData. The data must never change.
func (o *outbox) addData(xid wire.Xid, zxid wire.Zxid, data []byte, stat *wire.Stat) {
	b, start := wire.BeginReply(o.begin(), xid, zxid, wire.OK)
	if len(data) <= copyLimitWhenFull || len(data) <= copyLimit && !o.full() {
		o.end(wire.EndFrame(wire.AppendStat(wire.AppendBuffer(b, data), stat), start))
		return
	}
	wire.AppendInt32(b[:start], int32(dataReplySize(data)))
	o.grow(wire.AppendInt32(b, int32(len(data))))
	o.push(segment{bytes: data, size: len(data), shared: true})
	o.tail = o.conn.hub.buffers.get()
	o.grow(wire.AppendStat(o.tail.bytes, stat))
	o.uncounted.add(wire.FramePrefixSize + dataReplySize(data))
	o.unlock()
}

func dataReplySize(data []byte) int { return wire.ReplyHeaderSize + 4 + len(data) + wire.StatSize }

// addFrame queues a frame that was too long to encode under the lock. It keeps the bytes.
func (o *outbox) addFrame(frame []byte) {
	o.mu.Lock()
	o.push(segment{bytes: frame, size: len(frame), owned: cap(frame)})
	o.uncounted.add(len(frame))
	o.unlock()
}

// takesAtOnce reports whether a reply of this size should be encoded now, and not promised.
func (o *outbox) takesAtOnce(size int) bool { return size <= segmentSize && !o.full() }

// addPromise only takes the place of a frame of exactly this size. It is encoded in its turn, away from every lock.
func (o *outbox) addPromise(size, owned int, encode encoder) {
	o.mu.Lock()
	o.push(segment{encode: encode, size: size, owned: owned, shared: true})
	o.unlock()
}

// reserve keeps the place of a reply that a job has yet to work out.
func (o *outbox) reserve() {
	o.mu.Lock()
	o.push(segment{reserved: true})
	o.unlock()
}

// fillReserved is addPromise for that place. The end of the job flushes it.
func (o *outbox) fillReserved(size, owned int, encode encoder) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if i := slices.IndexFunc(o.sealed, func(s segment) bool { return s.reserved }); i >= 0 { // Or it is closed.
		o.sealed[i] = segment{encode: encode, size: size, owned: owned, shared: true}
		o.count(o.sealed[i])
		o.settle()
	}
}

func (o *outbox) full() bool {
	size, hub := o.size.Load(), o.conn.hub
	return size >= hub.outputLimit || size >= tightOutputLimit && hub.budget.tight()
}

// awaitRoom reports whether the queue is full. If so, input resumes once it is empty.
func (o *outbox) awaitRoom() bool {
	if !o.full() {
		return false
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.wantsRoom = o.wantsRoom || o.full()
	return o.wantsRoom
}

// flushSoon has the hub flush the queue once the applier has let go of its locks.
func (o *outbox) flushSoon() {
	o.mu.Lock()
	listed := o.inPrompt
	o.inPrompt = true
	o.mu.Unlock()
	if !listed {
		o.conn.hub.unflushed.prompt.add(o)
	}
}

// finish closes the connection after the next flush has sent everything.
func (o *outbox) finish() {
	o.mu.Lock()
	o.finishing = true
	o.mu.Unlock()
}

// flush writes what is queued, unless someone is at it already. It never blocks.
func (o *outbox) flush() {
	o.mu.Lock()
	o.inPrompt, o.inBroadcast = false, false
	if o.writing {
		o.settle()
		o.mu.Unlock()
		return
	}
	o.writing = true
	o.writeAndUnlock()
}

func (o *outbox) drained() {
	o.mu.Lock()
	if !o.blocked {
		o.drainedEarly = true
		o.mu.Unlock()
		return
	}
	o.blocked, o.holdings.inTransport, o.holdings.stuck = false, 0, false
	o.writeAndUnlock()
}

// writeAndUnlock is called with the lock and the turn to write.
func (o *outbox) writeAndUnlock() {
	o.write()
	o.settle()
	o.mu.Unlock()
}

func (o *outbox) write() {
	c := o.conn
	for writes := 0; !o.closed; writes++ {
		if o.seal(); len(o.sealed) == 0 {
			o.endTurn()
			return
		}
		if writes == writesPerTurn || o.sealed[0].encode != nil {
			c.hub.background(o.writeInBackground)
			return
		}
		if o.sealed[0].reserved || !c.maySend(o.output()) {
			o.writing = false
			return
		}
		next := o.pop()
		frames := o.uncounted
		o.uncounted = Frames{}

		o.mu.Unlock()
		o.sent.Add(frames.Count)
		c.countOutput(frames, len(next.bytes))
		written, drained := len(next.bytes), false
		if c.translation == nil {
			drained = c.link.Write(next.bytes)
		} else {
			written, drained = c.writeTranslated(next.bytes)
		}
		if next.pooled != nil {
			c.hub.buffers.put(next.pooled)
		}
		o.mu.Lock()

		if !drained {
			if o.blocked = !o.drainedEarly; o.blocked {
				o.blockedAt, o.holdings.inTransport = c.hub.now(), written
				return
			}
			o.drainedEarly = false
		}
	}
}

func (o *outbox) output() lease.Output {
	if o.size.Load() > int64(o.events) {
		return lease.Replies
	}
	return lease.OnlyEvents
}

func (o *outbox) pop() segment {
	next := o.sealed[0]
	if len(next.bytes) > writeSize {
		o.sealed[0].bytes, o.sealed[0].size = next.bytes[writeSize:], next.size-writeSize
		next = segment{bytes: next.bytes[:writeSize], size: writeSize, shared: next.shared}
	} else if len(o.sealed) == 1 {
		o.sealed = slices.Delete(o.sealed, 0, 1) // Keeps the slice, so that the usual flush allocates nothing.
	} else {
		o.sealed[0] = segment{}
		o.sealed = o.sealed[1:]
	}
	o.size.Add(int64(-next.size))
	o.events -= next.events
	if o.holdings.owned -= next.owned; next.shared {
		o.holdings.shared -= next.size
	}
	return next
}

func (o *outbox) writeInBackground() {
	turns := o.conn.hub.bulkTurns
	turns <- struct{}{}
	defer func() { <-turns }()
	o.mu.Lock()
	if !o.closed && o.sealed[0].encode != nil {
		promised := o.sealed[0]
		o.mu.Unlock()
		piece, more := promised.encode()
		o.mu.Lock()
		if !o.closed {
			o.keepPromise(promised, piece, more)
		}
	}
	o.writeAndUnlock()
}

// keepPromise puts a piece at the head of the queue.
func (o *outbox) keepPromise(promised segment, piece []byte, more bool) {
	o.sealed[0] = segment{bytes: piece, size: len(piece), owned: cap(piece)}
	o.holdings.owned += cap(piece)
	o.holdings.shared -= len(piece)
	promised.size, promised.sent = promised.size-len(piece), promised.sent+len(piece)
	if more {
		o.sealed = slices.Insert(o.sealed, 1, promised)
		return
	}
	o.holdings.owned -= promised.owned
	o.uncounted.add(promised.sent)
}

func (o *outbox) endTurn() {
	o.writing = false
	switch {
	case o.finishing:
		o.closed = true
		o.conn.link.Finish()
	case o.wantsRoom:
		o.wantsRoom = false
		o.conn.link.Resume()
	}
}

func (o *outbox) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed = true
	o.discard()
}

func (o *outbox) discard() {
	o.sealed, o.tail, o.events, o.tailEvents = nil, nil, 0, 0
	o.size.Store(0)
	o.settle()
}
