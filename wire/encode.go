package wire

import "encoding/binary"

// Sizes in bytes of the fixed parts of the protocol.
const (
	FramePrefixSize   = 4
	RequestHeaderSize = 8
	ReplyHeaderSize   = 16
	StatSize          = 68
	PasswordSize      = 16
)

// DefaultMaxFrame is the default of jute.maxbuffer: the longest frame, without
// its prefix, that a stock server or Java client accepts.
const DefaultMaxFrame = 1<<20 - 1

// AppendInt32 appends a Jute int.
func AppendInt32[T ~int32](b []byte, v T) []byte { return binary.BigEndian.AppendUint32(b, uint32(v)) }

// AppendInt64 appends a Jute long.
func AppendInt64[T ~int64](b []byte, v T) []byte { return binary.BigEndian.AppendUint64(b, uint64(v)) }

// AppendBool appends a Jute boolean.
func AppendBool(b []byte, v bool) []byte {
	if v {
		return append(b, 1)
	}
	return append(b, 0)
}

// AppendBuffer appends a buffer. A nil slice is null, which is not empty.
func AppendBuffer(b, v []byte) []byte {
	if v == nil {
		return AppendInt32(b, int32(-1))
	}
	return append(AppendInt32(b, int32(len(v))), v...)
}

// AppendString appends a string, never as null.
func AppendString(b []byte, v string) []byte {
	return append(AppendInt32(b, int32(len(v))), v...)
}

// AppendStrings appends a vector of strings, never as null.
func AppendStrings(b []byte, v []string) []byte {
	b = AppendInt32(b, int32(len(v)))
	for _, s := range v {
		b = AppendString(b, s)
	}
	return b
}

// BeginFrame leaves room for a length prefix, and returns the offset for EndFrame.
func BeginFrame(b []byte) (extended []byte, start int) { return append(b, 0, 0, 0, 0), len(b) }

// EndFrame fills in the prefix of the frame that runs from start to the end of b.
func EndFrame(b []byte, start int) []byte {
	binary.BigEndian.PutUint32(b[start:], uint32(len(b)-start-FramePrefixSize))
	return b
}

// BeginRequest begins a frame with a request header.
func BeginRequest(b []byte, xid Xid, op Op) (extended []byte, start int) {
	b, start = BeginFrame(b)
	return AppendInt32(AppendInt32(b, xid), op), start
}

// BeginReply begins a frame with a reply header.
func BeginReply(b []byte, xid Xid, zxid Zxid, code Code) (extended []byte, start int) {
	b, start = BeginFrame(b)
	return AppendInt32(AppendInt64(AppendInt32(b, xid), zxid), code), start
}
