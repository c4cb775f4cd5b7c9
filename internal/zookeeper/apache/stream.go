package apache

import (
	"bufio"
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
	in      *bufio.Reader
	sum     hash.Hash32
	offset  int64
	scratch []byte
	err     error
}

func newStream(in io.Reader) *stream {
	return &stream{in: bufio.NewReaderSize(in, 64<<10), sum: adler32.New()}
}

func (s *stream) fail(format string, args ...any) {
	if s.err == nil {
		s.err = fmt.Errorf(format, args...)
	}
}

// bytes borrows the next n. It grows only as they arrive, since n is unchecked.
func (s *stream) bytes(n int) []byte {
	s.scratch = s.scratch[:0]
	for s.err == nil && len(s.scratch) < n {
		have := len(s.scratch)
		step := min(n-have, max(have, 64<<10))
		s.scratch = slices.Grow(s.scratch, step)[:have+step]
		if _, s.err = io.ReadFull(s.in, s.scratch[have:]); errors.Is(s.err, io.EOF) {
			s.err = io.ErrUnexpectedEOF
		}
	}
	if s.err != nil {
		return nil
	}
	s.sum.Write(s.scratch)
	s.offset += int64(n)
	return s.scratch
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

func (s *stream) buffer() []byte {
	if n := s.length(); n >= 0 {
		return append([]byte{}, s.bytes(n)...)
	}
	return nil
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
