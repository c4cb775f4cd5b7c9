// Package descriptors shares out the process's file descriptors, so that no
// number of callers can leave the log, or a link to a peer, without one.
package descriptors

import "runtime"

const (
	// forStorage covers segments, snapshots, the state record, key stores and name lookups.
	forStorage = 40
	// forEachMember covers a link, its express connection, a transfer, a dial and a read of the log.
	forEachMember = 5
	// fewestMembers leaves room for an ensemble to grow by reconfig.
	fewestMembers = 5
	forEachPoller = 2

	fewestCallers, mostCallers = 4, 256
)

// Shares says how many connections each kind of caller may have.
type Shares struct {
	Clients        int // on all client ports together; 0 is no bound
	HTTP           int // on each HTTP port
	PeerHandshakes int // on the quorum port, until they are known to be members
}

// Share divides what the process has not yet opened.
func Share(members int) Shares {
	open, limit, known := Usage()
	if !known {
		return Shares{HTTP: mostCallers, PeerHandshakes: mostCallers}
	}
	return share(limit-open, members, runtime.GOMAXPROCS(0))
}

func share(available, members, pollers int) Shares {
	const httpPorts = 2
	callers := min(max(available/20, fewestCallers), mostCallers)
	reserve := forStorage + forEachMember*max(members, fewestMembers) + forEachPoller*pollers + (httpPorts+1)*callers
	return Shares{Clients: max(available-reserve, fewestCallers), HTTP: callers, PeerHandshakes: callers}
}
