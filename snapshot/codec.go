package snapshot

import (
	"cmp"
	"fmt"
	"sync"

	"github.com/klauspost/compress/zstd"
)

const (
	// windowSize covers a piece. A larger one would only cost memory.
	windowSize = 1 << 20
	// encoders allows for a snapshot and a transfer at once. More take turns.
	encoders = 2
)

// Codec compresses and expands pieces. It keeps a few megabytes of working
// memory from its first use on, needs no closing, and is safe for concurrent use.
type Codec struct {
	encoder func() (*zstd.Encoder, error)
	decoder func() (*zstd.Decoder, error)
}

// NewCodec returns a codec for a zstd level from 1 to 22; 0 means 1, the fastest.
func NewCodec(level int) *Codec {
	return &Codec{
		encoder: sync.OnceValues(func() (*zstd.Encoder, error) {
			return zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.EncoderLevelFromZstd(cmp.Or(level, 1))),
				zstd.WithEncoderConcurrency(encoders), zstd.WithWindowSize(windowSize),
				zstd.WithLowerEncoderMem(true), zstd.WithZeroFrames(true))
		}),
		decoder: sync.OnceValues(func() (*zstd.Decoder, error) {
			return zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), // one a core
				zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderMaxMemory(maxPieceSize))
		}),
	}
}

// compress appends one zstd frame to dst.
func (c *Codec) compress(dst, piece []byte) ([]byte, error) {
	encoder, err := c.encoder()
	if err != nil {
		return nil, err
	}
	return encoder.EncodeAll(piece, dst), nil
}

// expand decodes a frame of the given size, reusing buffer if it can.
func (c *Codec) expand(buffer, frame []byte, size int) ([]byte, error) {
	decoder, err := c.decoder()
	if err != nil {
		return nil, err
	}
	// With some slack the decoder copies in wide steps, and the next piece fits too.
	if cap(buffer) < size+64 {
		buffer = make([]byte, 0, size+size/8+64)
	}
	piece, err := decoder.DecodeAll(frame, buffer[:0])
	if err == nil && len(piece) != size {
		err = fmt.Errorf("the piece has %d bytes instead of %d", len(piece), size)
	}
	return piece, err
}
