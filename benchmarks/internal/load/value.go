package load

import (
	"bytes"
	"crypto/subtle"
	"encoding/binary"
	"math/bits"
	"slices"
)

// A value proves itself, so that a reader can check every byte of it without
// knowing who wrote last:
//
//	8-byte nonce | noise that follows from the nonce and the node | filler
//
// The first half is random, so compression gains about what it would on real
// data. A value under 18 bytes is too short to name its node.
const nonceSize = 8

// Beyond its first bytes, noise is the XOR of two windows on a pool. That is many
// times quicker than computing each word, and as hard to compress.
const computedNoise, windowSize, windows = 64, 4 << 10, 1 << 16

var (
	filler = bytes.Repeat([]byte{'.'}, windowSize)
	pool   = newPool()
)

func newPool() (pool []byte) {
	for i := uint64(1); len(pool) < windows+windowSize; i++ {
		pool = binary.LittleEndian.AppendUint64(pool, scramble(scramble(i)))
	}
	return pool
}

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
	for word := nonce; len(b)-start < min(noisy, computedNoise); state++ {
		b = binary.LittleEndian.AppendUint64(b, word)
		word = scramble(state)
	}
	for ; len(b)-start < noisy; state++ {
		at, n, pick := len(b), min(start+noisy-len(b), windowSize), scramble(state)
		b = slices.Grow(b, n)[:at+n]
		subtle.XORBytes(b[at:], pool[pick%windows:][:n], pool[pick/windows%windows:][:n])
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
