package tree

import (
	"encoding/binary"

	"github.com/zabra/zabra/wire"
)

// Transactions and pieces use Jute's fields, and "num": a signed varint, as
// binary.AppendVarint writes it.

func appendNum[T ~int | ~int32 | ~int64 | ~uint32](b []byte, v T) []byte {
	return binary.AppendVarint(b, int64(v))
}

type decoder struct{ wire.Decoder }

func (d *decoder) byte() byte {
	if b := d.Bytes(1); len(b) == 1 {
		return b[0]
	}
	return 0
}

func (d *decoder) num() int64 {
	v, size := binary.Varint(d.Rest())
	if size <= 0 {
		d.Fail()
		return 0
	}
	d.Bytes(size)
	return v
}

func (d *decoder) numWithin(least, most int64) int64 {
	v := d.num()
	if v < least || v > most {
		d.Fail()
		return 0
	}
	return v
}

func (d *decoder) num32() int32 { return int32(d.numWithin(-1<<31, 1<<31-1)) }

func (d *decoder) seq() uint32 { return uint32(d.numWithin(0, 1<<32-1)) }

// MaxTTLMillis is the longest TTL that a node can have.
const MaxTTLMillis = 1<<40 - 1

func (d *decoder) path() string {
	path, _ := d.BorrowText()
	if path == "" || path[0] != '/' {
		d.Fail()
	}
	return path
}

// BorrowACL reads an access control list without decoding it, for Effect.ACL.
func BorrowACL(d *wire.Decoder) []byte {
	start := d.Rest()
	entries, _ := d.Count(12)
	for range entries {
		d.Int32()
		d.Buffer()
		d.Buffer()
	}
	return start[:len(start)-len(d.Rest())]
}

func (d *decoder) acl() []byte { return BorrowACL(&d.Decoder) }
