package dialect

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/go-faster/city"
	"github.com/pierrec/lz4/v4"
)

// A block's numbers are little-endian:
//
//	16  CityHash128, version 1.0.2, of all that follows
//	 1  the method
//	 4  the block's size without the checksum
//	 4  the size of the data once expanded
//	    the data
const (
	checksumSize    = 16
	blockHeaderSize = checksumSize + 9
	methodLZ4       = 0x82

	// MaxBlock is the most that a block may expand to. ClickHouse's client cuts its stream there.
	MaxBlock = 1 << 20
	// maxRatio is more than LZ4 can reach.
	maxRatio = 256
)

// workshop is the memory that only one call needs, so that an idle connection holds none.
type workshop struct {
	compressor lz4.Compressor
	plain      []byte
}

var workshops = sync.Pool{New: func() any { return new(workshop) }}

func checksum(block []byte) (sum [checksumSize]byte) {
	hash := city.CH128(block[checksumSize:])
	binary.LittleEndian.PutUint64(sum[:], hash.Low)
	binary.LittleEndian.PutUint64(sum[8:], hash.High)
	return sum
}

// expand reads the block that begins input into w.plain. It takes nothing of an
// incomplete one, but refuses a bad header without waiting for the rest.
func (w *workshop) expand(input []byte) (taken int, err error) {
	if len(input) < blockHeaderSize {
		return 0, nil
	}
	method := input[checksumSize]
	packed := int64(binary.LittleEndian.Uint32(input[checksumSize+1:])) - (blockHeaderSize - checksumSize)
	expanded := int64(binary.LittleEndian.Uint32(input[checksumSize+5:]))
	switch {
	case method != methodLZ4:
		return 0, fmt.Errorf("a block has the method %#x, and only LZ4 is known", method)
	case expanded > MaxBlock:
		return 0, fmt.Errorf("a block would expand to %d bytes, and the limit is %d", expanded, MaxBlock)
	case packed <= 0 || packed > int64(lz4.CompressBlockBound(int(expanded))) || expanded > packed*maxRatio:
		return 0, fmt.Errorf("a block of %d bytes cannot expand to %d", packed, expanded)
	case len(input) < blockHeaderSize+int(packed):
		return 0, nil
	}
	block := input[:blockHeaderSize+packed]
	if checksum(block) != [checksumSize]byte(block) {
		return 0, errors.New("a block has the wrong checksum")
	}
	w.plain = slices.Grow(w.plain[:0], int(expanded))[:expanded]
	if n, err := lz4.UncompressBlock(block[blockHeaderSize:], w.plain); err != nil || n != len(w.plain) {
		return 0, fmt.Errorf("a block's data is not %d bytes in LZ4", expanded)
	}
	return len(block), nil
}

// appendBlock appends w.plain as one block.
func (w *workshop) appendBlock(b []byte) []byte {
	room := blockHeaderSize + lz4.CompressBlockBound(len(w.plain))
	b = slices.Grow(b, room)
	block := b[len(b) : len(b)+room]
	packed, _ := w.compressor.CompressBlock(w.plain, block[blockHeaderSize:]) // With that much room it cannot fail.
	block = block[:blockHeaderSize+packed]
	block[checksumSize] = methodLZ4
	binary.LittleEndian.PutUint32(block[checksumSize+1:], uint32(len(block)-checksumSize))
	binary.LittleEndian.PutUint32(block[checksumSize+5:], uint32(len(w.plain)))
	*(*[checksumSize]byte)(block) = checksum(block)
	return b[:len(b)+len(block)]
}
