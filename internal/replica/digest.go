package replica

import (
	"fmt"
	"time"

	"github.com/zabra/zabra/wire"
)

// digestInterval is how often the members compare their trees.
const digestInterval = time.Second

type digest struct {
	zxid wire.Zxid
	sum  uint64
}

// digests compares trees. The leader names a zxid that nobody has passed; each
// member, on applying it, tells all its peers its digest there.
type digests struct {
	wanted  wire.Zxid // 0 if none is
	own     digest
	others  map[wire.ServerID]digest // the latest of each
	counted wire.Zxid                // where a mismatch was last reported
}

func (c *Core) askForDigests(now time.Time) {
	if now.Sub(c.leading.checkedAt) < digestInterval || len(c.linked) == 0 {
		return
	}
	c.leading.checkedAt = now
	for _, id := range c.linked {
		c.send(id, note{kind: noteCheck, zxid: c.last})
	}
	c.checkDigestAt(c.last)
}

func (c *Core) checkDigestAt(z wire.Zxid) {
	c.digests.wanted = z
	c.shareDigest()
}

func (c *Core) shareDigest() {
	d := &c.digests
	if d.wanted != c.applied || d.wanted == 0 {
		return
	}
	d.wanted, d.own = 0, digest{c.applied, c.tree.Digest()}
	for _, id := range c.linked {
		c.send(id, note{kind: noteDigest, zxid: d.own.zxid, number: d.own.sum})
	}
	c.compareDigests()
}

func (c *Core) receiveDigest(from wire.ServerID, theirs digest) {
	if c.digests.others == nil {
		c.digests.others = map[wire.ServerID]digest{}
	}
	c.digests.others[from] = theirs
	c.compareDigests()
}

// compareDigests has this member repair itself if a quorum agrees on another tree.
func (c *Core) compareDigests() {
	d := &c.digests
	for _, id := range c.linked {
		theirs := d.others[id]
		if theirs.zxid != d.own.zxid || theirs.sum == d.own.sum || d.own.zxid == 0 || c.state.Repairing {
			continue
		}
		if d.counted != d.own.zxid {
			d.counted = d.own.zxid
			c.counters.DigestMismatches++
			c.logger.Error("this server's tree differs from a peer's", "peer", id, "zxid", d.own.zxid)
		}
		if c.members.voters.IsQuorum(func(voter wire.ServerID) bool { return d.others[voter] == theirs }) {
			c.node.Distrust(fmt.Sprintf("a quorum holds another tree than this server at zxid %v", d.own.zxid))
			return
		}
	}
}
