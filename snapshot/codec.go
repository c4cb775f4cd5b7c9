package snapshot

import (
	"cmp"
	"fmt"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// windowSize matches the size of a piece. A larger one would only cost memory.
const windowSize = 1 << 20

// Codec compresses and expands pieces. It keeps its working memory between uses
// until the collector takes it, needs no closing, and is safe for concurrent use.
type Codec struct {
	level    zstd.EncoderLevel
	encoders sync.Pool
	decoders sync.Pool
}

// NewCodec returns a codec for a zstd level from 1 to 22; 0 means 1, the fastest.
func NewCodec(level int) *Codec {
	return &Codec{level: zstd.EncoderLevelFromZstd(cmp.Or(level, 1))}
}

// compress appends one zstd frame to dst.
func (c *Codec) compress(dst, piece []byte) ([]byte, error) {
	encoder, ok := c.encoders.Get().(*zstd.Encoder)
	if !ok {
		var err error
		encoder, err = zstd.NewWriter(nil, zstd.WithEncoderLevel(c.level), zstd.WithEncoderConcurrency(1),
			zstd.WithWindowSize(windowSize), zstd.WithLowerEncoderMem(true), zstd.WithZeroFrames(true))
		if err != nil {
			return nil, err
		}
	}
	defer c.encoders.Put(encoder)
	return encoder.EncodeAll(piece, dst), nil
}

// expand decodes a frame of the given size, reusing buffer if it can.
func (c *Codec) expand(buffer, frame []byte, size int) ([]byte, error) {
	decoder, ok := c.decoders.Get().(*zstd.Decoder)
	if !ok {
		var err error
		decoder, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true),
			zstd.WithDecoderMaxMemory(maxPieceSize))
		if err != nil {
			return nil, err
		}
	}
	defer c.decoders.Put(decoder)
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
