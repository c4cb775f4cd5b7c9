package replica

import (
	"time"

	"github.com/zabra/zabra/internal/feature"
	"github.com/zabra/zabra/internal/replica/room"
	"github.com/zabra/zabra/wire"
)

// memoryReminder is how often a member warns of a tree that nears its limit.
const memoryReminder = time.Minute

// Room is the part of a Status that says what the member has left.
type Room struct {
	// TreeLimit is what this member's memory allows of TreeBytes; 0 is no limit.
	TreeBytes, TreeLimit int64
	// DiskFull says that this member can make no more room on its disk.
	DiskFull bool
	// RefusingWrites is for want of disk on any member. RefusingGrowth, for want of memory, is known only on the leader.
	RefusingWrites, RefusingGrowth bool
}

// shortage is what a member knows of its ensemble's room.
type shortage struct {
	diskFull         bool // by the word of its leader
	warnedOfMemoryAt time.Time
}

func (c *Core) room() Room {
	return Room{
		TreeBytes: c.machine.Tree().Footprint(), TreeLimit: room.TreeLimit(c.options.MemoryLimit), DiskFull: c.log.Room().Full,
		RefusingWrites: c.shortage.diskFull, RefusingGrowth: c.leader != nil && c.leader.Shortage().Memory,
	}
}

func (c *Core) sharesRoomWith(peer wire.ServerID) bool {
	return min(c.maxLevel(), c.env.Links.Level(peer)) >= feature.Room
}

// tellRoom reports to the leader, which may be this member.
func (c *Core) tellRoom() {
	report := room.Report{Disk: c.log.Room(), MemoryLimit: c.options.MemoryLimit}
	switch {
	case c.leader != nil:
		c.leader.HearRoom(c.options.ID, report)
	case c.standing.inStep && c.sharesRoomWith(c.standing.leader):
		c.peers.tell(c.standing.leader, message{kind: msgRoom, payload: report.Append(nil)})
	}
}

func (c *Core) receiveRoom(from wire.ServerID, payload []byte) error {
	report, err := room.DecodeReport(payload)
	if err != nil {
		return err
	}
	if c.shortage.diskFull { // It may have joined since the others were told.
		c.tellVerdict(from)
	}
	c.leader.HearRoom(from, report)
	return nil
}

func (c *Core) tellVerdict(to wire.ServerID) {
	m := message{kind: msgVerdict}
	if c.shortage.diskFull {
		m.number = 1
	}
	if c.sharesRoomWith(to) {
		c.peers.tell(to, m)
	}
}

// noteDiskFull has the connections refuse writes themselves. A refusal by the
// leader is a transaction, and a client that insists would use up the reserve.
func (c *Core) noteDiskFull(full bool) {
	c.shortage.diskFull = full
	if hook := c.options.Hooks.DiskFull; hook != nil {
		hook(full)
	}
}

func (e ensemble) DiskFull(full bool) {
	e.c.noteDiskFull(full)
	for _, id := range e.c.peers.linked {
		e.c.tellVerdict(id)
	}
}

func (e ensemble) InStep(id wire.ServerID) bool { return id == e.c.options.ID || e.c.node.Serves(id) }

func (c *Core) watchMemory(now time.Time) {
	limit := room.TreeLimit(c.options.MemoryLimit)
	if limit == 0 || now.Sub(c.shortage.warnedOfMemoryAt) < memoryReminder {
		return
	}
	if bytes := c.machine.Tree().Footprint(); bytes >= limit/5*4 {
		c.shortage.warnedOfMemoryAt = now
		c.logger.Warn("the tree nears the most that this server's memory holds; beyond the limit of a voter, writes that grow it are refused",
			"bytes", bytes, "limit", limit, "memory", c.options.MemoryLimit, "raise", "zabra.memoryLimit")
	}
}
