package tree

import (
	"strings"
	"sync/atomic"
	"unsafe"

	"github.com/cespare/xxhash/v2"
)

// blob is a node's path and data in one allocation:
//
//	start ─▶ path bytes | data bytes
//
// Against a string and a slice this saves 20 bytes in the node, one object and
// its rounding, a pointer for the collector, and a cache miss on every read.
// This is the package's only unsafe code. It is sound because the bytes never
// change: new data gets a new allocation, which begins with the same path.
//
// A frozen ChildSet reads path without any lock, which is why start is atomic
// and pathLen is set once. The other fields are guarded by the node's shard.
type blob struct {
	start   atomic.Pointer[byte]
	pathLen uint32
	dataLen int32 // nullData for null, which clients can tell from empty
}

const nullData = -1

// init copies path, which is not empty, and data. It returns their checksum.
func (b *blob) init(path string, data []byte) uint32 {
	b.pathLen = uint32(len(path))
	return b.store(path, data)
}

func (b *blob) store(path string, data []byte) uint32 {
	var joined strings.Builder // which, unlike make, does not clear the memory first
	joined.Grow(len(path) + len(data))
	joined.WriteString(path)
	joined.Write(data)
	both := joined.String()
	b.dataLen = int32(len(data))
	if data == nil {
		b.dataLen = nullData
	}
	b.start.Store(unsafe.StringData(both))
	return uint32(xxhash.Sum64String(both))
}

func (b *blob) share(other *blob) {
	b.start.Store(other.start.Load())
	b.pathLen, b.dataLen = other.pathLen, other.dataLen
}

// path shares the blob's memory: whoever keeps it keeps the data alive too.
func (b *blob) path() string { return unsafe.String(b.start.Load(), b.pathLen) }

func (b *blob) data() []byte {
	if b.dataLen == nullData {
		return nil
	}
	return unsafe.Slice(b.start.Load(), int(b.pathLen)+int(b.dataLen))[b.pathLen:]
}

func (b *blob) dataSize() int32 { return max(b.dataLen, 0) }
