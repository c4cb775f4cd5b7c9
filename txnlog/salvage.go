package txnlog

import (
	"cmp"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"

	"github.com/zabra/zabra/internal/vfs"
	"github.com/zabra/zabra/wire"
)

// Remains is what a log that may be damaged still tells.
type Remains struct {
	// Batches has those with a good record header, in order.
	Batches []Remnant
	// Last is the newest zxid that the log is proven to have held. One more batch
	// may follow it, whose write may never have finished.
	Last wire.Zxid
	// Committed is the highest commit point that was found.
	Committed wire.Zxid
	// EndsCleanly says that nothing hints at a batch after Last.
	EndsCleanly bool
}

// Remnant describes one batch of a salvaged log, without holding its payload.
type Remnant struct {
	First, Last wire.Zxid
	// Previous is the zxid before First, or negative if that is not certain.
	Previous wire.Zxid
	// Intact says that the payload verified. Only then is Checksum set, which
	// is the same in every log that holds the batch.
	Intact   bool
	Checksum uint32

	length uint32
	file   *salvagedFile
	offset int64 // of the payload
}

const unknownZxid wire.Zxid = -1

// Read returns an intact batch, and verifies it again.
func (r Remnant) Read() (Batch, error) {
	payload := make([]byte, r.length)
	if _, err := r.file.ReadAt(payload, r.offset); err != nil {
		return Batch{}, err
	}
	if !r.Intact || crc32.Checksum(payload, castagnoli) != r.Checksum {
		return Batch{}, vfs.Corruptf(r.file.path, r.offset-recordHeaderSize, "bad checksum in the record of zxid %v", r.First)
	}
	return Batch{First: r.First, Last: r.Last, Payload: payload}, nil
}

// Salvage finds every batch in o.Dir that can still be read, also beyond damage.
// It changes nothing and leaves no file open. Damage is not an error.
func Salvage(o Options) (Remains, error) {
	listing := recovery{Log: newLog(o)}
	s := salvage{options: listing.options}
	paths, err := listing.list()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Remains{}, err
	}
	for _, path := range paths {
		cut, err := s.readSegment(path)
		if err != nil {
			return Remains{}, err
		}
		if cut {
			break
		}
	}
	s.EndsCleanly = len(paths) > 0 && s.unbroken && !s.continues && s.Last == s.last
	return s.Remains, nil
}

// salvage is the walk through a log's segments.
type salvage struct {
	Remains
	options   Options
	last      wire.Zxid // as the newest good header has it
	unbroken  bool      // no batch can lie between last and here
	chains    []uint32  // what the next record's checksum may start from
	continues bool      // the segment is known to have had a successor
}

func (s *salvage) readSegment(path string) (cut bool, err error) {
	name := filepath.Base(path)
	file := &salvagedFile{fs: s.options.FS, path: path}
	size, err := file.size()
	if err != nil {
		return false, err
	}
	h := segmentHeader{logID: s.options.ID, end: size}
	h.number, _ = parseFileName(name)
	first, err := strconv.ParseUint(name[len(segmentPrefix):][:16], 16, 63)
	if err != nil {
		return false, nil // It only resembles a segment.
	}
	h.start.last = wire.Zxid(first) - 1
	b := make([]byte, segmentHeaderSize)
	if _, err := file.ReadAt(b, 0); err != nil && !errors.Is(err, io.EOF) {
		return false, err
	}
	switch stored, err := decodeSegmentHeader(path, b); {
	case err == nil && stored.logID == h.logID && stored.number == h.number:
		h, s.chains = stored, []uint32{stored.start.chain}
	case err == nil || vfs.IsCorruption(err):
		// The name has all that the records need, except the chain.
		s.chains = append(s.chains, le.Uint32(b[56:]), 0)
	default:
		return false, err
	}
	s.last, s.unbroken, s.continues = h.start.last, true, h.status == statusSealed
	s.Last, s.Committed = max(s.Last, s.last), max(s.Committed, h.committed)
	err = s.readRecords(file, &scanner{segment: newSegment(h, path), file: file, limit: min(size, h.end)})
	if file.unreadable || size < max(h.end, segmentHeaderSize) {
		s.unbroken = false
	}
	return h.status == statusCut, err
}

func (s *salvage) readRecords(file *salvagedFile, in *scanner) error {
	expected := int64(segmentHeaderSize) // where the next record should be
	for offset := expected; offset+recordHeaderSize <= in.limit; {
		b, err := in.bytes(offset, recordHeaderSize)
		if err != nil {
			return err
		}
		r, ok := decodeRecord(b, &in.segment.segmentHeader, offset)
		if !ok || r.count > 0 && r.first <= s.last {
			if [recordHeaderSize]byte(b) != [recordHeaderSize]byte{} {
				s.unbroken = false
				if offset == expected {
					s.guessChains(in, offset, r)
				}
			}
			offset += alignment
			continue
		}
		s.unbroken = s.unbroken && offset == expected
		if err := s.add(file, in, offset, r); err != nil {
			return err
		}
		offset += r.size()
		expected = offset
	}
	return nil
}

// guessChains steps over a record with a bad header. Either the chained checksum
// in it is right, or what that was computed from may be.
func (s *salvage) guessChains(in *scanner, offset int64, r record) {
	previous := s.chains
	s.chains = []uint32{r.chain}
	if b, err := in.bytes(offset, r.size()); err == nil {
		for _, chain := range previous {
			s.chains = append(s.chains, chainChecksum(chain, b, b[recordHeaderSize:][:r.length]))
		}
	}
}

// add takes note of a record with a good header.
func (s *salvage) add(file *salvagedFile, in *scanner, offset int64, r record) error {
	chains := s.chains
	s.chains = []uint32{r.chain}
	s.Committed = max(s.Committed, r.committed)
	s.Last = max(s.Last, s.last)
	if r.count == 0 {
		s.Last = max(s.Last, r.committed)
		return nil
	}
	batch := Remnant{
		First: r.first, Last: r.after(position{}).last, Previous: unknownZxid,
		length: r.length, file: file, offset: offset + recordHeaderSize,
	}
	switch {
	case r.first.Counter() > 1:
		batch.Previous = r.first - 1
	case s.unbroken:
		batch.Previous = s.last
	}
	b, err := in.bytes(offset, r.size())
	if err == nil {
		payload := b[recordHeaderSize:][:r.length]
		if slices.ContainsFunc(chains, func(chain uint32) bool { return chainChecksum(chain, b, payload) == r.chain }) {
			batch.Intact, batch.Checksum, s.Last = true, crc32.Checksum(payload, castagnoli), max(s.Last, batch.Last)
		}
	} else if !errors.Is(err, errBadRecord) {
		return err
	}
	s.Batches = append(s.Batches, batch)
	s.Last = max(s.Last, batch.Previous, r.committed)
	s.last, s.unbroken = batch.Last, true
	return nil
}

// salvagedFile gives zeros for the sectors that the disk cannot read.
type salvagedFile struct {
	fs         vfs.FS
	path       string
	unreadable bool // some of it
}

const sectorSize = 512

// use tries twice, so that a passing error does not cost data.
func (f *salvagedFile) use(do func(vfs.File) error) (err error) {
	for range 2 {
		var file vfs.File
		if file, err = f.fs.Open(f.path); err == nil {
			err = do(file)
			file.Close()
		}
		if !errors.Is(err, syscall.EIO) {
			break
		}
	}
	return err
}

func (f *salvagedFile) size() (size int64, err error) {
	err = f.use(func(file vfs.File) (err error) {
		size, err = file.Size()
		return err
	})
	if errors.Is(err, syscall.EIO) {
		return 0, nil
	}
	return size, err
}

func (f *salvagedFile) ReadAt(p []byte, offset int64) (n int, err error) {
	err = f.use(func(file vfs.File) (err error) {
		n, err = file.ReadAt(p, offset)
		return err
	})
	if !errors.Is(err, syscall.EIO) {
		return n, err
	}
	inSector := int(sectorSize - offset%sectorSize)
	if len(p) <= inSector {
		clear(p)
		f.unreadable = true
		return len(p), nil
	}
	half := inSector + (len(p)-inSector)/2/sectorSize*sectorSize
	n, err = f.ReadAt(p[:half], offset)
	more, laterErr := f.ReadAt(p[half:], offset+int64(half))
	return n + more, cmp.Or(err, laterErr)
}
