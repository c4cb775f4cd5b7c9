package peer

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/zabra/zabra/internal/feature"
	"github.com/zabra/zabra/wire"
)

// A connection starts with a hello from each side, the caller's first. Integers
// are big-endian. The first ten bytes mean the same in every version.
//
//	"ZabraNet" | version:2 | flags:2 | port:2 | from:8 | to:8 | ensemble:8 | incarnation:8
//
// The flags are 1 for a stream, 2 for SASL and 4 for an express connection.
//
// Frames follow: SASL tokens if both sides agree to them, a verdict from each
// side, and then a link's messages or a stream's bare bytes.
//
//	length:4 | bytes
//	0xffffffff | ensemble:8      a keep-alive
//
// The verdict that admits is a welcome. At feature.Base it ends after the "w",
// and the first release discards the rest. Later levels may add fields.
//
//	length:4 | "w" | level:4 | nonce:8
//
// The nonce is random, except that the caller of an express connection repeats
// the one that the callee gave their link. Its frames are like the link's.
const (
	magic           = "ZabraNet"
	protocolVersion = 1
	keepAliveMark   = 0xffffffff
)

const (
	flagStream = 1 << iota
	flagSASL
	flagExpress // only to a peer that has announced feature.Leases
)

// purpose is what a caller wants a connection for.
type purpose uint8

const (
	forLink purpose = iota
	forStream
	forExpress
)

var (
	errNoGreeting = errors.New("it hung up without a greeting; its log may say why")
	errGarbage    = errors.New("it does not speak Zabra's peer protocol")
)

type hello struct {
	version     uint16
	purpose     purpose // the caller's; a callee leaves it zero
	sasl        bool    // the caller will authenticate; the callee can check it
	port        uint16  // the sender's quorum port
	from, to    wire.ServerID
	ensemble    uint64
	incarnation uint64
}

func (h hello) append(b []byte) []byte {
	var flags uint16
	switch h.purpose {
	case forStream:
		flags |= flagStream
	case forExpress:
		flags |= flagExpress
	}
	if h.sasl {
		flags |= flagSASL
	}
	b = append(b, magic...)
	for _, field := range []uint16{h.version, flags, h.port} {
		b = binary.BigEndian.AppendUint16(b, field)
	}
	for _, field := range []uint64{uint64(h.from), uint64(h.to), h.ensemble, h.incarnation} {
		b = binary.BigEndian.AppendUint64(b, field)
	}
	return b
}

// readHello stops after a version that is not ours.
func readHello(r io.Reader) (hello, error) {
	var head [len(magic) + 2]byte
	n, err := io.ReadFull(r, head[:])
	switch known := min(n, len(magic)); {
	case n == 0:
		return hello{}, fmt.Errorf("%w: %w", errNoGreeting, err)
	case string(head[:known]) != magic[:known]:
		return hello{}, errGarbage
	case err != nil:
		return hello{}, err
	}
	version := binary.BigEndian.Uint16(head[len(magic):])
	if version != protocolVersion {
		return hello{version: version}, nil
	}
	var body struct {
		Flags, Port           uint16
		From, To              wire.ServerID
		Ensemble, Incarnation uint64
	}
	err = binary.Read(r, binary.BigEndian, &body)
	return hello{
		version: version, purpose: purposeOf(body.Flags), sasl: body.Flags&flagSASL != 0, port: body.Port,
		from: body.From, to: body.To, ensemble: body.Ensemble, incarnation: body.Incarnation,
	}, err
}

func purposeOf(flags uint16) purpose {
	switch {
	case flags&flagStream != 0:
		return forStream
	case flags&flagExpress != 0:
		return forExpress
	}
	return forLink
}

// welcome is what follows saysWelcome. It is not part of the hello, because the
// first release binds that into SASL as it understands it.
type welcome struct {
	level wire.FeatureLevel
	nonce uint64 // ties an express connection to its link
}

func (w welcome) append(b []byte) []byte {
	if w.level <= feature.Base {
		return b
	}
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(b, uint32(w.level)), w.nonce)
}

func parseWelcome(b []byte) welcome {
	w := welcome{level: feature.Base}
	if len(b) >= 4 {
		w.level = max(w.level, wire.FeatureLevel(binary.BigEndian.Uint32(b)))
	}
	if len(b) >= 4+8 {
		w.nonce = binary.BigEndian.Uint64(b[4:])
	}
	return w
}

func appendFrame(b []byte, parts ...[]byte) []byte {
	b = binary.BigEndian.AppendUint32(b, uint32(size(parts)))
	for _, part := range parts {
		b = append(b, part...)
	}
	return b
}

func size(parts [][]byte) (n int) {
	for _, part := range parts {
		n += len(part)
	}
	return n
}

func appendKeepAlive(b []byte, ensemble uint64) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(b, keepAliveMark), ensemble)
}

// readFrame returns a link's next message, or nil and a keep-alive's ensemble id.
func readFrame(r *bufio.Reader, limit uint32) (message []byte, ensemble uint64, err error) {
	head, err := r.Peek(4)
	if err != nil {
		return nil, 0, err
	}
	length := binary.BigEndian.Uint32(head)
	_, _ = r.Discard(4)
	if length != keepAliveMark {
		message, err = readBody(r, length, limit)
		return message, 0, err
	}
	if head, err = r.Peek(8); err != nil {
		return nil, 0, err
	}
	ensemble = binary.BigEndian.Uint64(head)
	_, _ = r.Discard(8)
	return nil, ensemble, nil
}

// readBody allocates in step with the bytes that arrive, not with those promised.
func readBody(r io.Reader, length, limit uint32) ([]byte, error) {
	if length > limit {
		return nil, fmt.Errorf("%w: a frame of %d bytes is over the limit of %d", errGarbage, length, limit)
	}
	body := make([]byte, min(length, 1<<20))
	for filled := 0; ; {
		if _, err := io.ReadFull(r, body[filled:]); err != nil {
			return nil, err
		}
		if filled = len(body); filled == int(length) {
			return body, nil
		}
		grown := make([]byte, min(uint64(length), 4*uint64(filled)))
		copy(grown, body)
		body = grown
	}
}
