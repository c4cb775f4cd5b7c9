package apache

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"hash/adler32"
	"io"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"

	"github.com/zabra/zabra/wire"
)

const (
	gzipSuffix   = ".gz"
	snappySuffix = ".snappy"
)

// stream reads Jute fields from a file too large to hold, and sums what it has
// read. After an error every read gives zeros. A short file is io.ErrUnexpectedEOF.
type stream struct {
	in io.Reader
	// window[:taken] has been read but not summed: summing field by field is far slower.
	window []byte
	taken  int
	sum    hash.Hash32
	offset int64
	err    error
}

const streamWindow = 64 << 10

func newStream(in io.Reader) *stream { return &stream{in: in, sum: adler32.New()} }

func (s *stream) fail(format string, args ...any) {
	if s.err == nil {
		s.err = fmt.Errorf(format, args...)
	}
}

// bytes borrows the next n.
func (s *stream) bytes(n int) []byte {
	if s.err == nil && len(s.window)-s.taken < n {
		s.refill(n)
	}
	if s.err != nil {
		return nil
	}
	s.taken += n
	s.offset += int64(n)
	return s.window[s.taken-n : s.taken]
}

// hasMore looks for a byte, and takes its absence for no error.
func (s *stream) hasMore() bool {
	if s.err == nil && s.taken == len(s.window) {
		if s.refill(1); errors.Is(s.err, io.ErrUnexpectedEOF) {
			s.err = nil
			return false
		}
	}
	return s.err == nil
}

// refill grows the window only as bytes arrive, since n is unchecked.
func (s *stream) refill(n int) {
	s.slide()
	for s.err == nil && len(s.window) < n {
		have := len(s.window)
		if have == cap(s.window) {
			s.window = slices.Grow(s.window, max(min(n-have, have), streamWindow))
		}
		got, err := io.ReadAtLeast(s.in, s.window[have:cap(s.window)], min(n, cap(s.window))-have)
		if s.window, s.err = s.window[:have+got], err; errors.Is(err, io.EOF) {
			s.err = io.ErrUnexpectedEOF
		}
	}
}

// slide sums what has been taken, and drops it.
func (s *stream) slide() {
	s.sum.Write(s.window[:s.taken])
	s.window, s.taken = s.window[:copy(s.window, s.window[s.taken:])], 0
}

// checksum covers all that has been read.
func (s *stream) checksum() uint32 {
	s.slide()
	return s.sum.Sum32()
}

func (s *stream) fields(size int) wire.Decoder { return wire.NewDecoder(s.bytes(size)) }

func (s *stream) int32() int32 { d := s.fields(4); return d.Int32() }

func (s *stream) int64() int64 { d := s.fields(8); return d.Int64() }

// length reads that of a buffer or list, which is -1 for null.
func (s *stream) length() int {
	n := s.int32()
	if n < -1 {
		s.fail("a length is %d", n)
	}
	return int(n)
}

// appendBuffer copies a buffer or string, with its length.
func (s *stream) appendBuffer(b []byte) []byte {
	n := s.length()
	return append(wire.AppendInt32(b, int32(n)), s.bytes(max(0, n))...)
}

func (s *stream) text() string { return string(s.bytes(max(0, s.length()))) }

// each reads a list.
func (s *stream) each(item func()) {
	for n := s.length(); n > 0 && s.err == nil; n-- {
		item()
	}
}

// decompress picks the decoder by the file's name, as ZooKeeper does.
func decompress(name string, in io.Reader) (io.Reader, error) {
	switch {
	case strings.HasSuffix(name, gzipSuffix):
		unzipped, err := gzip.NewReader(in)
		if errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		return unzipped, err
	case strings.HasSuffix(name, snappySuffix):
		r := &snappyReader{blocks: newStream(in)}
		const magic, headerSize = "\x82SNAPPY\x00", 16
		if header := r.blocks.bytes(headerSize); !bytes.HasPrefix(header, []byte(magic)) {
			r.blocks.fail("not a snappy-java stream")
		}
		return r, r.blocks.err
	}
	return in, nil
}

// snappyReader decodes snappy-java's stream of length-prefixed blocks, which is
// not the standard framing.
type snappyReader struct {
	blocks          *stream
	decoded, unread []byte
}

func (r *snappyReader) Read(p []byte) (n int, err error) {
	// Snappy's best ratio is about 21 to 1.
	const maxExpansion = 32
	for len(r.unread) == 0 {
		block := r.blocks.bytes(max(0, r.blocks.length()))
		if r.blocks.err != nil {
			return 0, r.blocks.err
		}
		if size, _ := binary.Uvarint(block); size > maxExpansion*uint64(len(block)) {
			return 0, snappy.ErrCorrupt
		}
		if r.decoded, err = snappy.Decode(r.decoded[:cap(r.decoded)], block); err != nil {
			return 0, err
		}
		r.unread = r.decoded
	}
	n = copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}
