package client

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/zabra/zabra/wire"
)

const (
	readBufferSize = 32 << 10
	// maxReplySize has room for millions of children, and is below the length
	// that the first four bytes of any text or TLS record would spell.
	maxReplySize = 256 << 20
)

// frameReader splits a stream into frames.
type frameReader struct{ in *bufio.Reader }

func newFrameReader(r io.Reader) frameReader {
	return frameReader{bufio.NewReaderSize(r, readBufferSize)}
}

// next returns a frame that is valid until the next call.
func (f frameReader) next() ([]byte, error) {
	prefix, err := f.take(wire.FramePrefixSize)
	if err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(prefix)
	if size > maxReplySize {
		return nil, fmt.Errorf("%w: a frame of %d bytes", ErrMalformedReply, size)
	}
	if size <= readBufferSize {
		return f.take(int(size))
	}
	var large bytes.Buffer // It grows with the bytes that come, not with the claim.
	_, err = io.CopyN(&large, f.in, int64(size))
	return large.Bytes(), err
}

func (f frameReader) take(n int) ([]byte, error) {
	b, err := f.in.Peek(n)
	if err == nil {
		_, err = f.in.Discard(n)
	}
	return b, err
}

// exchange makes one request before the connection is open to callers.
func (cn *conn) exchange(r request) (Result, error) {
	call, err := cn.sendNow(r)
	for err == nil {
		select {
		case <-call.done:
			return call.result, call.result.Err
		default:
			err = cn.receive()
		}
	}
	return Result{}, err
}

// receive handles one frame. After an error the connection is of no more use.
func (cn *conn) receive() error {
	frame, err := cn.frames.next()
	if err != nil {
		return err
	}
	d := wire.NewDecoder(frame)
	xid, zxid, code := wire.Xid(d.Int32()), Zxid(d.Int64()), wire.Code(d.Int32())
	if d.Err() != nil {
		return fmt.Errorf("%w: no header", ErrMalformedReply)
	}
	if xid == wire.XidEvent {
		return cn.receiveEvent(&d, zxid)
	}
	call := cn.claim(xid)
	if call == nil && xid == wire.XidPing {
		// A Zabra whose limit keeps it from reading our pings sends this, and only while the session has time.
		cn.renewLease(cn.now())
		return nil
	}
	if call == nil {
		return fmt.Errorf("%w: xid %d is out of turn", ErrMalformedReply, xid)
	}
	if code == wire.OK {
		cn.session.client.decodeResult(&d, &call.request, &call.result)
	}
	if d.Err() != nil {
		err := fmt.Errorf("%w to %v", ErrMalformedReply, call.op)
		call.finish(call.unanswered(ErrMalformedReply))
		return err
	}
	return cn.answer(call, zxid, code)
}

func (cn *conn) claim(xid wire.Xid) *call {
	cn.mu.Lock()
	defer cn.mu.Unlock()
	if queue := cn.queueFor(xid); queue.first != nil && queue.first.xid == xid {
		call := queue.pop()
		if call.renewsSession() {
			cn.provedAt = max(cn.provedAt, call.sent)
		}
		return call
	}
	return nil
}

func (cn *conn) receiveEvent(d *wire.Decoder, zxid Zxid) error {
	kind, _, path := wire.EventType(d.Int32()), d.Int32(), d.Text()
	if d.Err() != nil || kind < EventCreated || kind > EventChildrenChanged || !wire.ValidPath(path) {
		return fmt.Errorf("%w: a bad watch event", ErrMalformedReply)
	}
	s := cn.session
	s.seen = max(s.seen, zxid)
	s.client.watches.deliver(Event{Type: kind, Path: path, Zxid: max(zxid, 0)})
	return nil
}

// answer records what a reply means for the session, and then wakes its caller.
func (cn *conn) answer(call *call, zxid Zxid, code wire.Code) error {
	s := cn.session
	if fatal := fatalError(call.op, code); fatal != nil {
		if s.client.renews(fatal) {
			fatal = fmt.Errorf("%w: %w", ErrConnectionLost, fatal)
		} else if !errors.Is(fatal, wire.ErrSessionMoved) {
			s.client.end(fatal)
		}
		if call.op == wire.OpCloseSession {
			call.finish(nil)
		} else {
			call.finish(call.failure(fatal))
		}
		return fatal
	}
	if call.renewsSession() {
		cn.renewLease(call.sent)
		if call.op != wire.OpPing {
			cn.answered, cn.proven = true, call.sent+cn.timeout*2/3
		}
	}
	switch call.op {
	case wire.OpAuth:
		if code == wire.OK && !slices.Contains(s.credentials, *call.credential) {
			s.credentials = append(s.credentials, *call.credential)
		}
	case wire.OpPing, wire.OpSASL, wire.OpSetWatches, wire.OpSetWatches2, wire.OpRemoveWatches:
		// These can come before all watches are restored, so they prove nothing about events.
	default:
		s.seen, s.notified = max(s.seen, zxid), max(s.notified, zxid)
	}
	if call.watch != nil {
		s.client.watches.arm(call.watch, call.op, code)
	}
	if code != wire.OK {
		call.result.Err = call.failure(code)
	}
	call.finish(call.result.Err)
	return nil
}

// fatalError returns why a reply ends the connection, if it does.
func fatalError(op wire.Op, code wire.Code) error {
	switch {
	case code == ErrSessionExpired, code == wire.ErrUnknownSession:
		return ErrSessionExpired
	case code == ErrAuthFailed:
		return code
	case code == wire.ErrSessionMoved:
		return fmt.Errorf("%w: %w", ErrConnectionLost, code)
	case code == wire.ErrAuthRequired:
		return fmt.Errorf("%w: %w", ErrAuthFailed, code)
	case op == wire.OpCloseSession:
		return ErrClosed
	}
	return nil
}
