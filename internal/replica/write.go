package replica

import (
	"fmt"
	"slices"
	"time"

	"github.com/zabra/zabra/internal/prepare"
	"github.com/zabra/zabra/internal/session"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
	"github.com/zabra/zabra/zab"
)

const (
	// batchBytes is the size at which a batch takes no more. It also bounds what
	// one step prepares or applies, and so how long the core lock is held.
	batchBytes = 64 << 10
	// maxUnapplied is how far a leader runs ahead of its tree.
	maxUnapplied = 8 << 20
)

// leadership is what a member has only while it serves as leader.
type leadership struct {
	preparer *prepare.Preparer
	request  prepare.Request // scratch
	spare    buffers

	// What is waiting to be proposed, ahead of the deliveries.
	announce bool // the membership, for /zookeeper/config
	expired  []wire.SessionID
	reapable []string
	// announced holds everything back until the tree shows the membership.
	announced wire.Zxid

	sessions            *session.Tracker
	reapedAt, checkedAt time.Time
}

// delivery is a parcel at the leader.
type delivery struct {
	origin   wire.ServerID
	number   uint64
	requests []byte // those not yet prepared
}

// draft is a batch being prepared.
type draft struct {
	payload          []byte
	first, next, end wire.Zxid
	now              int64
	budget           int // bytes, of requests or of transactions
}

func (d *draft) open() bool { return d.next < d.end && len(d.payload) < d.budget }

func (d *draft) add(payload []byte, taken bool) {
	if d.payload = payload; taken {
		d.next++
	}
}

// seal leaves a change of membership alone in its batch, where it is easy to find.
func (d *draft) seal() { d.end = d.next }

func (c *Core) beginLeading() {
	now := c.env.Now()
	c.leading = &leadership{
		preparer: prepare.New(c.tree, c.options.Prepare), announce: true,
		sessions: session.NewTracker(c.options.Tick), reapedAt: now, checkedAt: now,
	}
	// What the last leader heard is lost, so every session gets its full timeout.
	for _, s := range c.tree.Sessions() {
		c.leading.sessions.Track(s.ID, s.Timeout, c.sessionNow())
	}
}

func (c *Core) canPropose() bool {
	l := c.leading
	if l == nil || !l.announce && len(l.expired)+len(l.reapable)+len(c.deliveries) == 0 {
		return false
	}
	_, room := c.node.Room()
	return room > 0 && c.unapplied.bytes < maxUnapplied && c.applied >= l.announced
}

// propose turns what is waiting into one batch, and appends it to the log.
func (c *Core) propose() {
	if !c.canPropose() {
		return
	}
	l := c.leading
	first, room := c.node.Room()
	d := draft{
		payload: l.spare.get(), first: first, next: first, end: first + wire.Zxid(room),
		now: c.env.Now().UnixMilli(), budget: c.env.BatchBytes,
	}
	c.prepareOwn(&d)
	done := c.prepareRequests(&d)

	if d.next > d.first {
		c.node.Propose(zab.Batch{First: d.first, Last: d.next - 1, Payload: d.payload})
		c.countProposal(&d)
	} else {
		l.spare.put(d.payload)
	}
	for _, each := range c.deliveries[:done] {
		if each.origin == c.options.ID {
			c.origin.noteTaken(each.number, c.last)
		} else {
			c.send(each.origin, note{kind: noteTaken, number: each.number, zxid: c.last})
		}
	}
	c.deliveries = slices.Delete(c.deliveries, 0, done)
}

// prepareOwn adds the transactions that no client asked for.
func (c *Core) prepareOwn(d *draft) {
	l := c.leading
	if l.announce {
		l.announce = false
		c.announceMembers(d)
	}
	for ; d.open() && len(l.expired) > 0; l.expired = l.expired[1:] {
		payload, taken := l.preparer.Expire(d.payload, l.expired[0], d.next, d.now)
		if d.add(payload, taken); taken {
			c.counters.ExpiredSessions++
			c.logger.Info("expiring a session", "session", l.expired[0])
		}
	}
	for ; d.open() && len(l.reapable) > 0; l.reapable = l.reapable[1:] {
		d.add(l.preparer.Reap(d.payload, l.reapable[0], d.next, d.now))
	}
}

// prepareRequests adds clients' writes, and returns how many deliveries it finished.
func (c *Core) prepareRequests(d *draft) (done int) {
	l, read := c.leading, 0
	for r := &l.request; done < len(c.deliveries); done++ {
		from := &c.deliveries[done]
		for cold := len(from.requests); len(from.requests) > 0; {
			if !d.open() || read >= d.budget {
				return done
			}
			if len(from.requests) <= cold {
				cold = l.preparer.Prefetch(from.requests)
			}
			rest, err := prepare.DecodeRequest(from.requests, r)
			switch {
			case err != nil:
				c.logger.Error("dropping malformed requests", "origin", from.origin, "error", err)
				rest = nil
			case r.Op != wire.OpReconfig:
				d.add(l.preparer.Prepare(d.payload, r, d.next, d.now))
			case d.next > d.first:
				return done
			default:
				c.prepareReconfig(d, r)
			}
			read += len(from.requests) - len(rest)
			from.requests = rest
		}
	}
	return done
}

func (c *Core) countProposal(d *draft) {
	n, size := &c.counters, len(d.payload)
	n.Proposals += uint64(d.next - d.first)
	n.LastProposalSize, n.MaxProposalSize = size, max(n.MaxProposalSize, size)
	if n.MinProposalSize < 0 || size < n.MinProposalSize {
		n.MinProposalSize = size
	}
}

func (c *Core) canApply() bool { return c.applied < c.node.Committed() }

// apply is the one path by which committed batches reach the tree, whether they
// were proposed here, came live, came in catching up or were found in the log.
func (c *Core) apply() {
	batches, committed := c.unapplied.batches, c.node.Committed()
	n := 0
	for bytes := 0; n < len(batches) && batches[n].Last <= committed && bytes < c.env.BatchBytes && c.err == nil; n++ {
		bytes += len(batches[n].Payload)
		c.applyBatch(&batches[n])
	}
	if n > 0 {
		c.unapplied.remove(0, n)
		c.output = true
		c.commitChanges()
	}
	if c.serving {
		c.origin.settle(c.applied)
	}
}

func (c *Core) applyBatch(b *queuedBatch) {
	if b.own && c.options.Hooks.Committed != nil {
		c.options.Hooks.Committed(c.env.Now().Sub(b.appended), count(b.Batch))
	}
	rest := b.Payload
	for z := b.First; z <= b.Last; z += tree.PrefetchWidth {
		group := c.txns[:min(b.Last-z+1, tree.PrefetchWidth)]
		for i := range group {
			var err error
			if rest, err = tree.DecodeTxn(rest, z+wire.Zxid(i), &group[i]); err != nil {
				c.fail(fmt.Sprintf("apply transaction %v", z+wire.Zxid(i)), err)
				return
			}
		}
		c.applyGroup(group)
	}
	c.applied = b.Last
	c.counters.Commits += uint64(count(b.Batch))
	c.snapshots.txns += count(b.Batch)
	c.snapshots.bytes += int64(len(b.Payload))
	if l := c.leading; l != nil {
		l.preparer.Applied(b.Last)
		l.spare.put(b.Payload)
	}
	c.shareDigest()
}

func (c *Core) applyGroup(group []tree.Txn) {
	paths := make([]string, 0, tree.PrefetchWidth)
	for i := range group {
		if effects := group[i].Effects; len(effects) > 0 {
			paths = append(paths, effects[0].Path)
		}
	}
	c.tree.PrefetchForPeek(paths)
	for i := range group {
		txn := &group[i]
		outcomes := c.tree.Apply(txn)
		c.noteSession(txn)
		c.options.Clients.Applied(txn, outcomes)
		txn.Reset() // It would keep the batch alive.
	}
}
