package dialect

import "github.com/zabra/zabra/wire"

// replyHeadSize covers a frame's length, and then its xid or the handshake's version.
const replyHeadSize = wire.FramePrefixSize + 4

// Replies translates all that a server sends, from its reply to the handshake on.
type Replies struct {
	dialect Dialect
	xids    *xidQueue

	head     frameHead
	bodyLeft int
	greeted  bool // the handshake's reply is complete
}

// Append appends the client's form of the next stretch of output, which may be cut anywhere.
//
// No block holds bytes of two frames. The client waits on its socket before
// each frame, and would not notice one that it has expanded already.
func (r *Replies) Append(b, output []byte) []byte {
	var w *workshop
	if r.dialect.Compressed {
		w = workshops.Get().(*workshop)
		defer workshops.Put(w)
	}
	for len(output) > 0 {
		var head []byte
		if r.bodyLeft == 0 {
			if head, output = r.head.fill(replyHeadSize, output); head == nil {
				break
			}
			head = r.translateHead(head)
		}
		body := output[:min(r.bodyLeft, len(output), MaxBlock-len(head))]
		if r.dialect.Compressed && r.greeted {
			w.plain = append(append(w.plain[:0], head...), body...)
			b = w.appendBlock(b)
		} else {
			b = append(append(b, head...), body...)
		}
		r.bodyLeft, output = r.bodyLeft-len(body), output[len(body):]
		r.greeted = r.greeted || r.bodyLeft == 0
	}
	return b
}

// translateHead rewrites head in place.
func (r *Replies) translateHead(head []byte) []byte {
	d := wire.NewDecoder(head)
	length, xid := d.Int32(), wire.Xid(d.Int32())
	r.bodyLeft = wire.FramePrefixSize + int(length) - replyHeadSize
	switch {
	case !r.greeted:
		return wire.AppendInt32(head[:wire.FramePrefixSize], r.dialect.Version)
	case r.dialect.Wide:
		return wire.AppendInt64(wire.AppendInt32(head[:0], length+widening), r.xids.widen(xid))
	}
	return head
}
