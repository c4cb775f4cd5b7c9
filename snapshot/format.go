// Package snapshot frames and compresses a fuzzy copy of a state, as a stream of
// independent pieces that load in parallel. It does not look inside the pieces.
//
// A copy is taken while transactions go on. It records the zxid applied before
// its first piece, Start, and after its last, End; replaying the log from Start
// through End makes it exact. Readers take no byte past the end marker, so a
// snapshot can be part of a longer stream.
//
// # Format
//
// Integers are little-endian and checksums are CRC-32C.
//
//	header, 24 bytes             frame, one for each piece    end marker, 24 bytes
//	 0  magic "ZABRASNP"          0  u32 compressed size       0  u32 0
//	 8  u32 format version        4  u32 size of the piece     4  u32 0
//	12  u64 Start                 8  u64 checksum of the data  8  u64 End
//	20  u32 chained checksum     16  u32 frames before it     16  u32 frames before it
//	                             20  u32 chained checksum     20  u32 chained checksum
//	                             24  one zstd frame
//
// Each chained checksum covers the 20 bytes before it and starts from the
// previous one, so frames cannot be dropped, swapped or mixed between snapshots.
package snapshot

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/zabra/zabra/wire"
)

const (
	magic         = "ZABRASNP"
	formatVersion = 1
	headerSize    = 24
	checkedSize   = headerSize - 4

	maxPieceSize = 1<<31 - 1
	// maxRatio is zstd's limit: a block of 128 KiB takes at least 4 bytes.
	maxRatio = 128 << 10 / 4
)

var (
	le         = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// Info describes a snapshot.
type Info struct {
	// Start and End are the zxids applied before and after the copy.
	Start, End wire.Zxid
	// Size is the length of the stream in bytes.
	Size int64
}

// chain is the running checksum of a snapshot's headers.
type chain uint32

func (c *chain) add(header []byte) uint32 {
	*c = chain(crc32.Update(uint32(*c), castagnoli, header[:checkedSize]))
	return uint32(*c)
}
