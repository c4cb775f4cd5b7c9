package prepare

import (
	"errors"
	"time"

	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// OpResumeSession moves a session to a new connection. It is Zabra's own, and no client may send it.
const OpResumeSession wire.Op = -12

// IsHandshake reports whether an op opens or resumes a session.
func IsHandshake(op wire.Op) bool { return op == wire.OpCreateSession || op == OpResumeSession }

// Request is a write on its way to the leader.
type Request struct {
	Session    wire.SessionID
	Conn       tree.ConnID
	Seq        uint32 // 0 for the handshake; the connection's writes count from 1, as NextSeq does
	Op         wire.Op
	Identities []byte // from auth.AppendIdentities
	Body       []byte // the client's bytes after the request header
}

// NextSeq returns the number of the write after seq. It skips 0 when it wraps.
func NextSeq(seq uint32) uint32 { return max(seq+1, 1) }

// AppendRequest appends a request's fields, in order, as Jute encodes them.
func AppendRequest(b []byte, r *Request) []byte {
	b = wire.AppendInt64(wire.AppendInt64(b, r.Session), int64(r.Conn))
	b = wire.AppendInt32(wire.AppendInt32(b, int32(r.Seq)), r.Op)
	return wire.AppendBuffer(wire.AppendBuffer(b, r.Identities), r.Body)
}

var errMalformedRequest = errors.New("malformed forwarded request")

// DecodeRequest decodes the first request of b, which r then borrows from, and returns what follows.
func DecodeRequest(b []byte, r *Request) (rest []byte, err error) {
	d := wire.NewDecoder(b)
	r.Session, r.Conn, r.Seq, r.Op = wire.SessionID(d.Int64()), tree.ConnID(d.Int64()), uint32(d.Int32()), wire.Op(d.Int32())
	r.Identities, r.Body = d.Buffer(), d.Buffer()
	if d.Err() != nil {
		return nil, errMalformedRequest
	}
	return d.Rest(), nil
}

// OpenBody returns the body of a wire.OpCreateSession request.
func OpenBody(timeout time.Duration, password [wire.PasswordSize]byte) []byte {
	return ResumeBody(timeout, password[:])
}

// ResumeBody returns the body of an OpResumeSession request.
func ResumeBody(timeout time.Duration, password []byte) []byte {
	return wire.AppendBuffer(wire.AppendInt32(nil, int32(timeout.Milliseconds())), password)
}

func decodeHandshake(body []byte) (timeout time.Duration, password []byte) {
	d := wire.NewDecoder(body)
	return time.Duration(d.Int32()) * time.Millisecond, d.Buffer()
}
