// Package dialect translates between ZooKeeper's stream of frames and the three
// variations that ClickHouse's client can ask for in its handshake.
//
//	version  after the version        from then on
//	10                                blocks
//	11       bool blocks              wide xids
//	12       bool wide, bool blocks   a trailer after each request
//
// With wide xids, every xid has eight bytes. Blocks carry the stream compressed, in
// both directions, from the end of the handshake's reply.
//
// Nothing here holds a whole frame, so the limits on frames stay with the caller.
package dialect

import (
	"encoding/binary"
	"slices"

	"github.com/zabra/zabra/wire"
)

// Version is the protocol version in a handshake.
type Version int32

// The versions that are not ZooKeeper's.
const (
	Compression Version = 10
	WideXids    Version = 11
	Tracing     Version = 12
)

const versionEnd = wire.FramePrefixSize + 4

// Dialect is what one client has asked for.
type Dialect struct {
	Version          Version
	Wide, Compressed bool
}

// Asked returns the version of the handshake that begins input, if it is one of the three.
func Asked(input []byte) (version Version, ok bool) {
	if len(input) < versionEnd || binary.BigEndian.Uint32(input) < versionEnd-wire.FramePrefixSize {
		return 0, false
	}
	version = Version(binary.BigEndian.Uint32(input[wire.FramePrefixSize:]))
	return version, Compression <= version && version <= Tracing
}

// Uncounted is how many bytes a handshake has beyond what its length says.
func (v Version) Uncounted() int { return int(v - Compression) }

// Read takes a whole handshake of this version, and returns its record as ZooKeeper has it.
func (v Version) Read(frame []byte) (d Dialect, record []byte) {
	switch options := frame[versionEnd:]; v {
	case Compression:
		d = Dialect{Compressed: true}
	case WideXids:
		d = Dialect{Wide: true, Compressed: options[0] != 0}
	case Tracing:
		d = Dialect{Wide: options[0] != 0, Compressed: options[1] != 0}
	}
	d.Version = v
	return d, slices.Concat(frame[wire.FramePrefixSize:versionEnd], frame[versionEnd+v.Uncounted():])
}

// Translators returns the two directions of one connection. Each is for one
// goroutine at a time, and the two may run at once.
func (d Dialect) Translators() (*Requests, *Replies) {
	xids := new(xidQueue)
	return &Requests{dialect: d, xids: xids}, &Replies{dialect: d, xids: xids}
}

// frameHead gathers the first bytes of a frame, which may come in pieces.
type frameHead struct {
	bytes [16]byte
	have  int
}

// fill returns the head once it has this size, and then begins the next.
func (h *frameHead) fill(size int, input []byte) (head, rest []byte) {
	n := copy(h.bytes[h.have:size], input)
	if h.have += n; h.have < size {
		return nil, nil
	}
	h.have = 0
	return h.bytes[:size], input[n:]
}
