// Package lineage marks the ensemble ids of histories that were taken over from
// a live ZooKeeper. Every other id is odd.
//
// Seats hold prefixes of one history, with real epochs, before any leader of
// theirs has named it. So they rank and synchronize as members of one ensemble do.
package lineage

// Inherited is the id of a seat that has left ZooKeeper, until a leader names its history.
const Inherited uint64 = 0x5ea2

const markBits = 0xffff

// Name returns the id under which a new leader goes on with a history.
func Name(id, random uint64) uint64 {
	switch id {
	case 0:
		return random | 1
	case Inherited:
		return random&^markBits | 1<<63 | Inherited
	}
	return id
}

// Shared reports whether both histories continue ZooKeeper's.
func Shared(a, b uint64) bool { return a&markBits == Inherited && b&markBits == Inherited }
