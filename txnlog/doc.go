// Package txnlog keeps batches of transactions on disk in zxid order, in
// preallocated segment files that are written through a memory mapping.
//
// Append only copies. A batch survives a power cut once a Sync that began after
// its Append has returned nil, so one Sync commits a whole group. After a failed
// write or flush every later change returns that first error. A Log starts no
// goroutine and is safe for concurrent use; it works best with one goroutine
// that appends, one that syncs and one that calls Maintain.
//
// # Format
//
// Integers are little-endian and checksums are CRC-32C. A segment is a header,
// then records at multiples of 8 bytes, then zeros.
//
//	segment header, 64 bytes          record header, 40 bytes
//	 0  magic "ZABRALOG"               0  u32 checksum of the header and its place
//	 8  u32 format version             4  u32 chained checksum
//	12  u32 status                     8  u32 length of the payload
//	16  u64 log id                    12  u32 transactions; 0 in a marker
//	24  u64 segment number            16  u64 first zxid
//	32  u64 last zxid before it       24  u64 commit point
//	40  u64 commit point              32  u64 offset flushed in this segment
//	48  u64 end; file size if open
//	56  u32 chained checksum so far
//	60  u32 checksum of the header
//
// # Recovery
//
//	Found                                             Outcome
//	an end before Options.Witness                     damage
//	zeros after the last record                       the end of the log
//	a bad record that a later one says was flushed    damage
//	a bad record in a sealed segment                  damage, when it is read
//	any other bad record                              torn: cut and erased
//	no good successor to a sealed segment             damage
//	no good successor to an open segment              torn: later files removed
//	a segment marked as being cut                     the truncation is finished
package txnlog
