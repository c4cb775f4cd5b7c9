package machine

import (
	"log/slog"
	"maps"
	"slices"

	"github.com/zabra/zabra/wire"
)

// Digest is the checksum of a tree at one zxid.
type Digest struct {
	Zxid wire.Zxid
	Sum  uint64
}

// Peers is what comparing trees needs of the other members.
type Peers interface {
	ShareDigest(Digest)
	IsQuorum(agrees func(wire.ServerID) bool) bool
	// Outvoted says that a quorum agrees on another tree than this member's.
	Outvoted(at wire.Zxid)
	// Vindicated says that a quorum agrees with a tree that was suspect.
	Vindicated(at wire.Zxid)
}

// Digests compares trees. The leader names a zxid that nobody has passed; each
// member, on applying it, tells all its peers its digest there.
type Digests struct {
	ID      wire.ServerID
	Machine *Machine
	Peers   Peers
	Logger  *slog.Logger
	// Mismatches counts the zxids at which a peer's tree differed.
	Mismatches uint64

	wanted  wire.Zxid // 0 if none is
	own     Digest    // zero once it is outvoted
	others  map[wire.ServerID]Digest
	counted wire.Zxid // where a mismatch was last reported
	vouched wire.Zxid // where a quorum last agreed with a suspect tree
}

// Reset forgets what was known of an earlier tree.
func (d *Digests) Reset() { d.wanted, d.own, d.others, d.counted, d.vouched = 0, Digest{}, nil, 0, 0 }

// Suspect reports whether the tree has passed over a transaction since a quorum last agreed with it.
func (d *Digests) Suspect() bool { return d.Machine.tree.LastMisfit() > d.vouched }

// CompareAt names the next zxid.
func (d *Digests) CompareAt(z wire.Zxid) {
	d.wanted = z
	d.Share()
}

// Share is called after each batch.
func (d *Digests) Share() {
	if d.wanted != d.Machine.applied || d.wanted == 0 {
		return
	}
	d.wanted, d.own = 0, Digest{d.Machine.applied, d.Machine.tree.Digest()}
	d.Peers.ShareDigest(d.own)
	d.compare()
}

// Receive takes a peer's latest digest.
func (d *Digests) Receive(from wire.ServerID, theirs Digest) {
	if d.others == nil {
		d.others = map[wire.ServerID]Digest{}
	}
	d.others[from] = theirs
	d.compare()
}

// Forget drops the digest of a peer that is gone.
func (d *Digests) Forget(id wire.ServerID) { delete(d.others, id) }

func (d *Digests) compare() {
	at := d.own.Zxid
	if misfit := d.Machine.tree.LastMisfit(); d.vouched < misfit && misfit <= at &&
		d.Peers.IsQuorum(func(voter wire.ServerID) bool { return voter == d.ID || d.others[voter] == d.own }) {
		d.vouched = at
		d.Peers.Vindicated(at)
	}
	for _, id := range slices.Sorted(maps.Keys(d.others)) {
		theirs := d.others[id]
		if at == 0 || theirs.Zxid != at || theirs.Sum == d.own.Sum {
			continue
		}
		if d.counted != at {
			d.counted = at
			d.Mismatches++
			d.Logger.Error("this server's tree differs from a peer's", "peer", id, "zxid", at)
		}
		if d.Peers.IsQuorum(func(voter wire.ServerID) bool { return d.others[voter] == theirs }) {
			d.own = Digest{}
			d.Peers.Outvoted(at)
			return
		}
	}
}
