package txnlog

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"

	"github.com/zabra/zabra/internal/vfs"
	"github.com/zabra/zabra/wire"
)

const (
	magic             = "ZABRALOG"
	formatVersion     = 1
	segmentHeaderSize = 64 // within one sector, so that rewriting it is atomic
	recordHeaderSize  = 40
	alignment         = 8

	segmentPrefix = "log."
	sparePrefix   = "spare."
)

var (
	le         = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

type status uint32

const (
	// statusOpen: the records end at the first bad one.
	statusOpen status = iota
	// statusSealed: the records through end, and the next segment, are durable.
	statusSealed
	// statusCut: everything past end, later segments included, is void.
	statusCut
)

// position is a place between two records, with what it takes to go on from it.
type position struct {
	offset int64
	last   wire.Zxid // the end of the batch before it
	chain  uint32
}

type segmentHeader struct {
	status    status
	logID     uint64
	number    uint64
	start     position
	committed wire.Zxid
	end       int64 // of the records or, while it is open, of the file
}

// fileName has the first zxid that the segment can hold, and its number, since
// a segment may hold only markers.
func (h *segmentHeader) fileName() string {
	return fmt.Sprintf("%s%016x.%d", segmentPrefix, uint64(h.start.last+1), h.number)
}

func parseFileName(name string) (number uint64, ok bool) {
	rest, ok := strings.CutPrefix(name, segmentPrefix)
	zxid, digits, _ := strings.Cut(rest, ".")
	number, err := strconv.ParseUint(digits, 10, 64)
	return number, ok && len(zxid) == 16 && err == nil
}

func (h *segmentHeader) encode() []byte {
	b := append(make([]byte, 0, segmentHeaderSize), magic...)
	b = le.AppendUint32(b, formatVersion)
	b = le.AppendUint32(b, uint32(h.status))
	b = le.AppendUint64(b, h.logID)
	b = le.AppendUint64(b, h.number)
	b = le.AppendUint64(b, uint64(h.start.last))
	b = le.AppendUint64(b, uint64(h.committed))
	b = le.AppendUint64(b, uint64(h.end))
	b = le.AppendUint32(b, h.start.chain)
	return le.AppendUint32(b, crc32.Checksum(b, castagnoli))
}

func decodeSegmentHeader(path string, b []byte) (segmentHeader, error) {
	if len(b) < segmentHeaderSize || string(b[:8]) != magic || crc32.Checksum(b[:60], castagnoli) != le.Uint32(b[60:]) {
		return segmentHeader{}, vfs.Corruptf(path, 0, "bad segment header")
	}
	if version := le.Uint32(b[8:]); version != formatVersion {
		return segmentHeader{}, fmt.Errorf("%s has format version %d, and this release reads only %d", path, version, formatVersion)
	}
	h := segmentHeader{
		status:    status(le.Uint32(b[12:])),
		logID:     le.Uint64(b[16:]),
		number:    le.Uint64(b[24:]),
		start:     position{offset: segmentHeaderSize, last: wire.Zxid(le.Uint64(b[32:])), chain: le.Uint32(b[56:])},
		committed: wire.Zxid(le.Uint64(b[40:])),
		end:       int64(le.Uint64(b[48:])),
	}
	if h.status > statusCut || h.start.last < 0 || h.end < segmentHeaderSize {
		return segmentHeader{}, vfs.Corruptf(path, 0, "impossible segment header")
	}
	return h, nil
}

// headerChecksum ties a record header to its log, segment and offset. Headers
// can so be recognized beyond a bad record, and a payload cannot pass for one.
func (h *segmentHeader) headerChecksum(record []byte, offset int64) uint32 {
	seed := uint32(h.logID) ^ uint32(h.logID>>32) ^ uint32(h.number)*0x9e3779b1 ^ uint32(offset)
	return crc32.Update(seed, castagnoli, record[4:recordHeaderSize])
}

func chainChecksum(previous uint32, header, payload []byte) uint32 {
	return crc32.Update(crc32.Update(previous, castagnoli, header[8:recordHeaderSize]), castagnoli, payload)
}

// record is a batch or, with a count of zero, a marker.
type record struct {
	chain     uint32
	length    uint32
	count     uint32
	first     wire.Zxid
	committed wire.Zxid
	flushed   int64
}

func (r *record) size() int64 {
	return recordHeaderSize + (int64(r.length)+alignment-1)&^(alignment-1)
}

// after returns the position behind r, which stands at p.
func (r *record) after(p position) position {
	p.offset, p.chain = p.offset+r.size(), r.chain
	if r.count > 0 {
		p.last = r.first + wire.Zxid(r.count-1)
	}
	return p
}

// encode fills b with the header of r at p, and sets r.chain.
func (r *record) encode(b []byte, segment *segmentHeader, p position, payload []byte) {
	le.PutUint32(b[8:], r.length)
	le.PutUint32(b[12:], r.count)
	le.PutUint64(b[16:], uint64(r.first))
	le.PutUint64(b[24:], uint64(r.committed))
	le.PutUint64(b[32:], uint64(r.flushed))
	r.chain = chainChecksum(p.chain, b, payload)
	le.PutUint32(b[4:], r.chain)
	le.PutUint32(b, segment.headerChecksum(b, p.offset))
}

func decodeRecord(b []byte, segment *segmentHeader, offset int64) (r record, ok bool) {
	r = record{
		chain:     le.Uint32(b[4:]),
		length:    le.Uint32(b[8:]),
		count:     le.Uint32(b[12:]),
		first:     wire.Zxid(le.Uint64(b[16:])),
		committed: wire.Zxid(le.Uint64(b[24:])),
		flushed:   int64(le.Uint64(b[32:])),
	}
	// A flushed offset is never zero, so zeros cannot pass by a lucky checksum.
	return r, r.flushed >= segmentHeaderSize && r.flushed <= offset && le.Uint32(b) == segment.headerChecksum(b, offset)
}

// follows reports whether first..last may come next after previous: without a
// gap, or at the start of a later epoch.
func follows(previous, first, last wire.Zxid) bool {
	next := first == previous+1 || first > previous && first.Epoch() != previous.Epoch() && first.Counter() == 1
	return next && first <= last && first.Epoch() == last.Epoch() && first.Counter() != 0
}
