// Package room keeps an ensemble's writes within what its members' disks and
// memory can hold. Each member sends a [Report], and the leader's [Ledger] says
// when to slow writers and when to refuse them.
//
// No disk depends on that for its safety: a member's log takes nothing that does not fit.
package room

import (
	"math"

	"github.com/zabra/zabra/wire"
)

// Unlimited is the credit of a disk whose size is not known. Sums of it do not overflow.
const Unlimited = math.MaxInt64 / 2

// Retention is a setting by which an operator has forbidden purging.
type Retention int32

// Their numbers cross links.
const (
	NoRetention Retention = iota
	KeepsAll
	KeepsSnapshots
)

// Remedy says what an operator can do about a full disk.
func (r Retention) Remedy() string {
	switch r {
	case KeepsAll:
		return "autopurge.purgeInterval=0 keeps all old data: remove that setting, or make room"
	case KeepsSnapshots:
		return "autopurge.snapRetainCount keeps old snapshots and their log: lower or remove that setting, or make room"
	}
	return "nothing more can be purged: make room, or delete nodes"
}

// Disk is how much more a member's log can take.
type Disk struct {
	// Credit is the bytes of clients' writes that fit after Through. A reserve remains beyond it.
	Through wire.Zxid
	Credit  int64
	// Full says that the member has all but none, and can make no more.
	Full      bool
	Retention Retention
	// Overrun says that the reserve is gone too, as when another program has filled the disk.
	Overrun bool
}

// Report is what a member tells its leader.
type Report struct {
	Disk
	MemoryLimit int64 // 0 is none
}

// Append encodes a report as Jute does. A later release may add fields.
func (r Report) Append(b []byte) []byte {
	b = wire.AppendInt64(wire.AppendInt64(wire.AppendInt64(b, r.Through), r.Credit), r.MemoryLimit)
	return wire.AppendInt32(wire.AppendBool(wire.AppendBool(b, r.Full), r.Overrun), r.Retention)
}

// DecodeReport undoes Append.
func DecodeReport(b []byte) (r Report, err error) {
	d := wire.NewDecoder(b)
	r.Through, r.Credit, r.MemoryLimit = wire.Zxid(d.Int64()), d.Int64(), d.Int64()
	r.Full, r.Overrun, r.Retention = d.Bool(), d.Bool(), Retention(d.Int32())
	return r, d.Err()
}

// TreeLimit returns the footprint that a tree may have under a memory limit. Both are 0 for none.
func TreeLimit(memoryLimit int64) int64 {
	forOutput, forWatches := min(memoryLimit/4, 256<<20), memoryLimit/8
	// Requests, batches on their way, the buffers of snapshots, and the runtime.
	forWork := min(memoryLimit/4, 128<<20)
	// A quarter of the rest is the collector's headroom, and what a start needs to build the tree.
	return (memoryLimit - forOutput - forWatches - forWork) / 4 * 3
}
