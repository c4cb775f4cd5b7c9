package raw

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/zabra/zabra/wire"
)

const (
	smallBuffer = 1 << 10 // All that each of 10,000 quiet connections costs.
	largeBuffer = 64 << 10
	maxFrame    = 256 << 20 // Room for a list of millions of children.
)

// Frames splits a stream into frames, in place.
type Frames struct {
	source     io.Reader
	buffer     []byte
	start, end int
}

// NewFrames returns a Frames that reads from source.
func NewFrames(source io.Reader) *Frames {
	return &Frames{source: source, buffer: make([]byte, smallBuffer)}
}

// Buffered returns the next frame, without its prefix, if all of it has been
// read. The frame is valid until the next Fill or Next.
func (f *Frames) Buffered() (frame []byte, ok bool) {
	size := f.nextSize()
	if size > int64(f.end-f.start) {
		return nil, false
	}
	frame = f.buffer[f.start+wire.FramePrefixSize : f.start+int(size)]
	f.start += int(size)
	return frame, true
}

// nextSize is how many bytes the next frame is known to need, with its prefix.
func (f *Frames) nextSize() int64 {
	if f.end-f.start < wire.FramePrefixSize {
		return wire.FramePrefixSize
	}
	return wire.FramePrefixSize + int64(binary.BigEndian.Uint32(f.buffer[f.start:]))
}

// Fill reads once. The buffer grows only when bytes that arrived have filled
// it, never on the word of a prefix.
func (f *Frames) Fill() error {
	size := f.nextSize()
	if size > maxFrame {
		return fmt.Errorf("a frame of %d bytes: this is not the ZooKeeper protocol", size-wire.FramePrefixSize)
	}
	pending := f.buffer[f.start:f.end]
	if f.end == len(f.buffer) && (f.end < largeBuffer || f.start == 0) {
		f.buffer = make([]byte, 2*len(f.buffer))
		copy(f.buffer, pending)
	} else if f.start > 0 {
		copy(f.buffer, pending)
	}
	n, err := f.source.Read(f.buffer[len(pending):])
	f.start, f.end = 0, len(pending)+n
	if n > 0 {
		return nil
	} else if errors.Is(err, io.EOF) {
		return errors.New("the other side closed the connection")
	}
	return err
}

// Next waits for the next frame.
func (f *Frames) Next() ([]byte, error) {
	for {
		if frame, ok := f.Buffered(); ok {
			return frame, nil
		}
		if err := f.Fill(); err != nil {
			return nil, err
		}
	}
}
