package wire

import (
	"encoding/binary"
	"unsafe"
)

// Decoder reads fields from one message. After the first field that does not
// fit, every read returns a zero value and Err reports it, so a caller checks
// once, at the end. No length is trusted beyond the bytes that are there.
type Decoder struct {
	rest   []byte
	failed bool
}

// NewDecoder returns a Decoder over message, which must not change while the
// decoder, or anything that borrows from it, is in use.
func NewDecoder(message []byte) Decoder { return Decoder{rest: message} }

// Err returns ErrMarshalling if a read has failed.
func (d *Decoder) Err() error {
	if d.failed {
		return ErrMarshalling
	}
	return nil
}

// Fail marks the message as malformed, for a field that fits but makes no sense.
func (d *Decoder) Fail() { d.rest, d.failed = nil, true }

// Rest borrows the unread bytes without consuming them.
func (d *Decoder) Rest() []byte { return d.rest }

// Bytes borrows the next n bytes.
func (d *Decoder) Bytes(n int) []byte {
	if n < 0 || n > len(d.rest) {
		d.Fail()
		return nil
	}
	b := d.rest[:n:n]
	d.rest = d.rest[n:]
	return b
}

// Int32 reads a Jute int.
func (d *Decoder) Int32() int32 {
	if len(d.rest) < 4 {
		d.Fail()
		return 0
	}
	v := binary.BigEndian.Uint32(d.rest)
	d.rest = d.rest[4:]
	return int32(v)
}

// Int64 reads a Jute long.
func (d *Decoder) Int64() int64 {
	if len(d.rest) < 8 {
		d.Fail()
		return 0
	}
	v := binary.BigEndian.Uint64(d.rest)
	d.rest = d.rest[8:]
	return int64(v)
}

// Bool reads a Jute boolean.
func (d *Decoder) Bool() bool {
	b := d.Bytes(1)
	return len(b) == 1 && b[0] != 0
}

// Buffer borrows a buffer. Null is nil; an empty buffer is not.
func (d *Decoder) Buffer() []byte {
	n := d.Int32()
	if n == -1 {
		return nil
	}
	return d.Bytes(int(n))
}

// Text copies a string. Null reads as empty.
func (d *Decoder) Text() string { return string(d.Buffer()) }

// BorrowText reads a string that shares the message's memory, so that a lookup
// need not allocate. Clone it before keeping it.
func (d *Decoder) BorrowText() (text string, null bool) {
	b := d.Buffer()
	return unsafe.String(unsafe.SliceData(b), len(b)), b == nil
}

// Count reads a vector's length, and fails unless that many items of at least
// minItemSize bytes can follow. As in Jute, -1 is null and anything lower is empty.
func (d *Decoder) Count(minItemSize int) (n int, null bool) {
	count := d.Int32()
	if count < 0 {
		return 0, count == -1
	}
	if int(count) > len(d.rest)/minItemSize {
		d.Fail()
		return 0, false
	}
	return int(count), false
}

// Texts copies a vector of strings. Null reads as empty.
func (d *Decoder) Texts() []string {
	n, _ := d.Count(4)
	texts := make([]string, n)
	for i := range texts {
		texts[i] = d.Text()
	}
	return texts
}
