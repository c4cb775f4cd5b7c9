package txnlog

import (
	"bytes"
	"errors"
	"io"

	"github.com/zabra/zabra/internal/vfs"
)

// readSize is how much of a segment is read at a time.
const readSize = 128 << 10

// errBadRecord is a torn write or damage: only the caller can tell which.
var errBadRecord = errors.New("bad checksum")

// scanner walks the records of a segment. It reads with system calls and not
// through the mapping, which keeps old pages out of resident memory.
type scanner struct {
	segment *segment
	file    io.ReaderAt
	at      position
	limit   int64 // nothing is read from here on
	window  []byte
	start   int64 // the offset of window
}

// bytes returns n bytes at offset, valid until the next call.
func (s *scanner) bytes(offset, n int64) ([]byte, error) {
	if offset+n > s.limit {
		return nil, errBadRecord
	}
	if offset < s.start || offset+n > s.start+int64(len(s.window)) {
		size := min(max(n, readSize), s.limit-offset)
		if int64(cap(s.window)) < size {
			s.window = make([]byte, size)
		}
		read, err := s.file.ReadAt(s.window[:size], offset)
		s.window, s.start = s.window[:read], offset
		if errors.Is(err, io.EOF) {
			return nil, vfs.Corruptf(s.segment.path, offset+int64(read), "the segment is cut short")
		}
		if err != nil {
			return nil, err
		}
	}
	return s.window[offset-s.start:][:n], nil
}

// next verifies the record at s.at and steps over it.
func (s *scanner) next() (r record, payload []byte, err error) {
	b, err := s.bytes(s.at.offset, recordHeaderSize)
	if err != nil {
		return r, nil, err
	}
	r, ok := decodeRecord(b, &s.segment.segmentHeader, s.at.offset)
	if !ok {
		return r, nil, errBadRecord
	}
	if b, err = s.bytes(s.at.offset, r.size()); err != nil {
		return r, nil, err
	}
	payload = b[recordHeaderSize:][:r.length:r.length]
	if chainChecksum(s.at.chain, b, payload) != r.chain {
		return r, nil, errBadRecord
	}
	after := r.after(s.at)
	if r.count > 0 && !follows(s.at.last, r.first, after.last) {
		return r, nil, vfs.Corruptf(s.segment.path, s.at.offset, "zxid %v cannot follow %v", r.first, s.at.last)
	}
	s.at = after
	return r, payload, nil
}

// damage describes a bad record at s.at that is known to have been flushed.
func (s *scanner) damage() error {
	return vfs.Corruptf(s.segment.path, s.at.offset, "bad checksum in the record after zxid %v", s.at.last)
}

// inspectRest looks at what follows the last good record. It returns where the
// debris ends, or damage if a header in it proves the bad record was flushed.
func (s *scanner) inspectRest() (debrisEnd int64, err error) {
	const block = 512
	var zeros [block]byte
	debrisEnd = s.at.offset
	for offset := s.at.offset; offset < s.limit; offset += block {
		// The excess completes a header that begins in this block.
		b, err := s.bytes(offset, min(block+recordHeaderSize, s.limit-offset))
		if err != nil {
			return 0, err
		}
		own := b[:min(block, len(b))]
		if bytes.Equal(own, zeros[:len(own)]) {
			continue
		}
		debrisEnd = offset + int64(len(bytes.TrimRight(own, "\x00")))
		for i := 0; i < block && i+recordHeaderSize <= len(b); i += alignment {
			if r, ok := decodeRecord(b[i:], &s.segment.segmentHeader, offset+int64(i)); ok && r.flushed > s.at.offset {
				return 0, s.damage()
			}
		}
	}
	return debrisEnd, nil
}
