package load

import (
	"bytes"
	"encoding/binary"
	"math/bits"
)

// A value proves itself, so that a reader can check every byte of it without
// knowing who wrote last:
//
//	8-byte nonce | noise that follows from the nonce and the node | filler
//
// The first half is random, so compression gains about what it would on real
// data. A value under 18 bytes is too short to name its node.
const nonceSize = 8

var filler = bytes.Repeat([]byte{'.'}, 256)

// scramble maps consecutive numbers to unrelated ones.
func scramble(x uint64) uint64 {
	x *= 0x9e3779b97f4a7c15
	high, low := bits.Mul64(x, x^0xd1b54a32d192ed03)
	return high ^ low
}

// AppendValue appends a value of the given size for a node.
func AppendValue(b []byte, size, node int, nonce uint64) []byte {
	start, noisy := len(b), size/2
	state := nonce + scramble(uint64(node))
	for word := nonce; len(b)-start < noisy; state++ {
		b = binary.LittleEndian.AppendUint64(b, word)
		word = scramble(state)
	}
	b = b[:start+noisy]
	for left := size - noisy; left > 0; left -= len(filler) {
		b = append(b, filler[:min(left, len(filler))]...)
	}
	return b
}

// valueChecker holds the scratch space for checking values.
type valueChecker struct{ want []byte }

func (c *valueChecker) matches(value []byte, size, node int) bool {
	var nonce [nonceSize]byte
	copy(nonce[:], value)
	c.want = AppendValue(c.want[:0], size, node, binary.LittleEndian.Uint64(nonce[:]))
	return bytes.Equal(value, c.want)
}
