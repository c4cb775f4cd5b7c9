package snapshot

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"sync"

	"github.com/zabra/zabra/internal/vfs"
	"github.com/zabra/zabra/wire"
)

// Load reads a snapshot and passes each piece to load, which may not keep it.
// With several workers, load is called concurrently and in no fixed order; with
// one, on the caller's goroutine. What it was given counts only if Load succeeds.
// An error for damage, or from load, has the stream's name and the offset.
func Load(in io.Reader, name string, codec *Codec, workers int, load func(piece []byte) error) (Info, error) {
	r := &reader{in: in, name: name}
	if err := r.readStart(); err != nil {
		return Info{}, err
	}
	// Each worker reads its own frame in turn, so that memory stays at two
	// buffers a worker.
	work := func() {
		var f frame
		var piece []byte
		for r.next(&f) {
			var err error
			if piece, err = codec.expand(piece, f.data.Bytes(), f.pieceSize); err == nil {
				err = load(piece)
			}
			if err != nil {
				r.fail(vfs.Corruptf(name, f.offset, "%v", err))
			}
		}
	}
	var others sync.WaitGroup
	for range workers - 1 {
		others.Go(work)
	}
	work()
	others.Wait()
	return r.info, r.err
}

// Verify checks every checksum of a snapshot, without expanding it.
func Verify(in io.Reader, name string) (Info, error) {
	r := &reader{in: in, name: name}
	if err := r.readStart(); err != nil {
		return Info{}, err
	}
	for f := new(frame); r.next(f); {
	}
	return r.info, r.err
}

type frame struct {
	offset    int64
	pieceSize int
	data      bytes.Buffer // grows only as bytes arrive
}

type reader struct {
	name string

	mu     sync.Mutex
	in     io.Reader
	info   Info // Size is the offset reached
	chain  chain
	header [headerSize]byte
	ended  bool
	err    error
}

func (r *reader) fail(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.err == nil {
		r.err = err
	}
}

// next reads a frame into f. It returns false at the end or after an error.
func (r *reader) next(f *frame) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.err == nil && !r.ended {
		r.err = r.readFrame(f)
	}
	return r.err == nil && !r.ended
}

func (r *reader) readStart() error {
	if err := r.readHeader(); err != nil {
		return err
	}
	if string(r.header[:len(magic)]) != magic {
		return vfs.Corruptf(r.name, 0, "not a Zabra snapshot")
	}
	if version := le.Uint32(r.header[8:]); version != formatVersion {
		return fmt.Errorf("%s has format version %d, and this release reads only %d", r.name, version, formatVersion)
	}
	r.info.Start = wire.Zxid(le.Uint64(r.header[12:]))
	return nil
}

func (r *reader) readFrame(f *frame) error {
	f.offset = r.info.Size
	if err := r.readHeader(); err != nil {
		return err
	}
	size, pieceSize, value := int64(le.Uint32(r.header[:])), int64(le.Uint32(r.header[4:])), le.Uint64(r.header[8:])
	if size == 0 {
		r.info.End, r.ended = wire.Zxid(value), true
		if r.info.Start < 0 || r.info.End < r.info.Start {
			return vfs.Corruptf(r.name, f.offset, "a snapshot cannot cover zxids %v to %v", r.info.Start, r.info.End)
		}
		return nil
	}
	if pieceSize > min(maxPieceSize, size*maxRatio) {
		return vfs.Corruptf(r.name, f.offset, "%d bytes cannot expand to %d", size, pieceSize)
	}
	f.pieceSize = int(pieceSize)
	f.data.Reset()
	if err := r.advance(io.CopyN(&f.data, r.in, size)); err != nil {
		return err
	}
	if uint64(crc32.Checksum(f.data.Bytes(), castagnoli)) != value {
		return vfs.Corruptf(r.name, f.offset, "bad checksum in a snapshot frame")
	}
	return nil
}

func (r *reader) readHeader() error {
	offset := r.info.Size
	n, err := io.ReadFull(r.in, r.header[:])
	if err := r.advance(int64(n), err); err != nil {
		return err
	}
	if r.chain.add(r.header[:]) != le.Uint32(r.header[checkedSize:]) {
		return vfs.Corruptf(r.name, offset, "bad checksum in a snapshot header")
	}
	return nil
}

func (r *reader) advance(n int64, err error) error {
	r.info.Size += n
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return vfs.Corruptf(r.name, r.info.Size, "the snapshot is cut short")
	}
	return err
}
