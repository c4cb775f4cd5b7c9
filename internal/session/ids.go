// Package session makes session ids, and tells a leader which sessions have been
// silent for too long. It reads no clock: the caller passes the time in.
package session

import (
	"sync/atomic"
	"time"

	"github.com/zabra/zabra/wire"
)

// IDs makes session ids as ZooKeeper does: the server in the top byte, then 40
// bits of the start time in milliseconds, then a count that may carry into them.
type IDs struct {
	server uint64
	count  atomic.Uint64
}

const belowServer = 1<<56 - 1

// NewIDs returns the generator of a server that starts at now.
func NewIDs(server wire.ServerID, now time.Time) *IDs {
	ids := &IDs{server: uint64(server) << 56}
	ids.count.Store(uint64(now.UnixMilli()) << 16)
	return ids
}

// Next returns a new id, never 0. It is safe for concurrent use.
func (ids *IDs) Next() wire.SessionID {
	for {
		if id := ids.server | (ids.count.Add(1)-1)&belowServer; id != 0 {
			return wire.SessionID(id)
		}
	}
}
