package conn

import (
	"bytes"
	"sync"

	"github.com/zabra/zabra/internal/keeper/dialect"
)

// A client that asked for one of Keeper's dialects is translated as its bytes enter
// and leave. Everything between sees ZooKeeper's frames, and applies its limits to those.

// translatedAtOnce is about how much input one Receive expands, so that a socket's
// worth of blocks takes neither a poller's time nor memory in proportion to their ratio.
const translatedAtOnce = 64 << 10

// translation is a connection's way in and out. Only Receive touches it, but for replies,
// which belongs to whoever has the outbox's turn to write.
type translation struct {
	requests *dialect.Requests
	replies  *dialect.Replies

	frames       *bytes.Buffer // translated and not consumed; nil if there are none
	untranslated int           // bytes that are left with the transport
	more         bool          // some of those could be translated now
	stalled      bool          // the first of frames had to wait
}

var translatedFrames = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// dialectAsked returns the version of the handshake that begins input, if that is to be translated.
func (c *Conn) dialectAsked(input []byte) (version dialect.Version, spoken bool) {
	version, asked := dialect.Asked(input)
	if !asked {
		return 0, false
	}
	if _, spoken = c.hub.Keeper(); !spoken && version != dialect.Compression { // That one falls back by itself.
		c.log().Warn("a client asks for a handshake of ClickHouse Keeper's, which needs zabra.keeper.enabled in effect", "version", int(version))
	}
	return version, spoken
}

// beginTranslation has the input that follows the handshake offered again.
func (c *Conn) beginTranslation(d dialect.Dialect) {
	t := new(translation)
	t.requests, t.replies = d.Translators()
	c.translation, c.keeperForm = t, true
	c.link.Resume()
}

func (c *Conn) receiveTranslated(input []byte) (consumed int) {
	t := c.translation
	if t.frames == nil {
		t.frames = translatedFrames.Get().(*bytes.Buffer)
	}
	if t.isBackedUp() {
		t.more = len(input) > 0
	} else {
		var err error
		if consumed, t.more, err = t.requests.Translate(t.frames, input, translatedAtOnce); err != nil {
			c.log().Warn("closing a client that sent a malformed stream", "error", err)
			c.close()
			return len(input)
		}
	}
	t.untranslated = len(input) - consumed

	var used int
	used, t.stalled = c.receive(t.frames.Bytes())
	t.frames.Next(used)
	if t.more && !t.isBackedUp() {
		// The transport offers the rest after its other connections, and before it reads on.
		c.link.Pause()
		c.link.Resume()
	}
	if t.frames.Len() == 0 {
		if t.frames.Cap() <= 2*translatedAtOnce {
			translatedFrames.Put(t.frames)
		}
		t.frames = nil
	}
	return consumed
}

// isBackedUp is true when receive has paused the transport.
func (t *translation) isBackedUp() bool { return t.stalled && t.frames.Len() >= stalledInputLimit }

// inputMemory is what the connection holds when this much of frames is left.
func (t *translation) inputMemory(left int) int {
	held := 2 * t.untranslated
	if left > 0 {
		held += t.frames.Cap()
	}
	return held
}

// writeTranslated gives output to the transport, and returns how many bytes that made.
func (c *Conn) writeTranslated(output []byte) (size int, drained bool) {
	b := c.hub.buffers.get()
	defer c.hub.buffers.put(b)
	b.bytes = c.translation.replies.Append(b.bytes, output)
	return len(b.bytes), c.link.Write(b.bytes)
}
