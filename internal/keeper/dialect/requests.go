package dialect

import (
	"bytes"
	"fmt"

	"github.com/zabra/zabra/wire"
)

// A trailer follows a request, outside its length. It is a zero, or a one and the
// lines of a trace's context, which the server has no use for.
const (
	trailerLines = 4
	// maxTrailer is generous: W3C's trace state has at most 32 members of 513 bytes, and is rarely above 512.
	maxTrailer = 32 << 10
)

// Requests translates what a client sends after its handshake.
type Requests struct {
	dialect Dialect
	xids    *xidQueue

	head        frameHead
	bodyLeft    int
	trailerDue  bool
	linesLeft   int
	trailerSize int
}

// Translate writes ZooKeeper's form of input to out, until it has read enough bytes of
// the expanded stream. It can pass that by a block, and leaves an incomplete block. If more
// is set, another call may take more of the same input. An error is the stream's end.
func (r *Requests) Translate(out *bytes.Buffer, input []byte, enough int) (taken int, more bool, err error) {
	if !r.dialect.Compressed {
		taken = min(len(input), enough)
		return taken, taken < len(input), r.translateFrames(out, input[:taken])
	}
	w := workshops.Get().(*workshop)
	defer workshops.Put(w)
	for read := 0; read < enough; read += len(w.plain) {
		n, err := w.expand(input[taken:])
		if n == 0 {
			return taken, false, err
		}
		taken += n
		if err := r.translateFrames(out, w.plain); err != nil {
			return taken, false, err
		}
	}
	return taken, taken < len(input), nil
}

func (r *Requests) translateFrames(out *bytes.Buffer, input []byte) (err error) {
	for len(input) > 0 && err == nil {
		switch {
		case r.bodyLeft > 0:
			n := min(r.bodyLeft, len(input))
			out.Write(input[:n])
			r.bodyLeft, input = r.bodyLeft-n, input[n:]
		case r.trailerDue:
			input, err = input[1:], r.beginTrailer(input[0])
		case r.linesLeft > 0:
			input, err = r.skipLine(input)
		default:
			input, err = r.translateHead(out, input)
		}
	}
	return err
}

func (r *Requests) translateHead(out *bytes.Buffer, input []byte) (rest []byte, err error) {
	headerSize := wire.RequestHeaderSize
	if r.dialect.Wide {
		headerSize += widening
	}
	head, rest := r.head.fill(wire.FramePrefixSize+headerSize, input)
	if head == nil {
		return nil, nil
	}
	d := wire.NewDecoder(head)
	length := int(d.Int32())
	if length < headerSize {
		return nil, fmt.Errorf("a frame has the length %d", length)
	}
	r.bodyLeft, r.trailerDue = length-headerSize, r.dialect.Version == Tracing
	if r.dialect.Wide {
		xid, op := d.Int64(), wire.Op(d.Int32())
		head = wire.AppendInt32(head[:0], int32(length-widening))
		head = wire.AppendInt32(wire.AppendInt32(head, r.xids.narrow(xid, op)), op)
	}
	out.Write(head)
	return rest, nil
}

func (r *Requests) beginTrailer(hasContext byte) error {
	if hasContext > 1 {
		return fmt.Errorf("a tracing trailer begins with %d, and not with 0 or 1", hasContext)
	}
	r.trailerDue, r.linesLeft, r.trailerSize = false, int(hasContext)*trailerLines, 0
	return nil
}

func (r *Requests) skipLine(input []byte) (rest []byte, err error) {
	_, rest, ended := bytes.Cut(input, []byte{'\n'})
	if ended {
		r.linesLeft--
	}
	if r.trailerSize += len(input) - len(rest); r.trailerSize > maxTrailer {
		return nil, fmt.Errorf("a tracing trailer has more than %d bytes", maxTrailer)
	}
	return rest, nil
}
