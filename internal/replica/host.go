package replica

import (
	"slices"

	"github.com/zabra/zabra/txnlog"
	"github.com/zabra/zabra/wire"
	"github.com/zabra/zabra/zab"
)

// host is the face that a Core shows to zab.
type host Core

func (h *host) core() *Core { return (*Core)(h) }

func (h *host) Send(to wire.ServerID, header, payload []byte) {
	if h.err == nil {
		h.parts = [2][]byte{header, payload}
		h.env.Links.Send(to, h.parts[:]...)
	}
}

func (h *host) Drop(peer wire.ServerID, cause error) {
	if h.err == nil {
		h.logger.Warn("closing the link to a peer", "peer", peer, "cause", cause)
		h.env.Links.Drop(peer, cause)
	}
}

func (h *host) Save(s zab.State) {
	if h.err != nil {
		return
	}
	if err := h.store.SetState(encodeState(s, h.store.State())); err != nil {
		h.core().fail("store the epoch", err)
		return
	}
	if s.Repairing && !h.state.Repairing {
		h.logger.Warn("this server's data is lost or wrong; it has no vote until it has copied the leader's")
	}
	if ensemble := foundedEnsemble(s); ensemble != foundedEnsemble(h.state) && h.env.Links != nil {
		h.env.Links.SetEnsemble(ensemble)
	}
	h.state = s
}

func (h *host) Append(b zab.Batch, committed wire.Zxid) zab.Voters {
	c := h.core()
	if c.err != nil {
		return nil
	}
	if c.env.Witness != nil {
		c.env.Witness(c.last, b)
	}
	voters, err := c.noteChange(b)
	if err == nil {
		err = c.log.Append(txnlog.Batch(b), committed)
	}
	if err != nil {
		c.fail("append to the log", err)
		return nil
	}
	now := c.env.Now()
	c.last = b.Last
	c.unapplied.push(queuedBatch{Batch: b, appended: now, own: c.leading != nil})
	c.flusher.appended(now, count(b))
	return voters
}

func (h *host) Truncate(last wire.Zxid) {
	if h.err != nil {
		return
	}
	h.logger.Info("cutting off transactions that were never committed", "after", last, "through", h.last)
	if err := h.log.TruncateAfter(last); err != nil {
		h.core().fail("truncate the log", err)
		return
	}
	h.last = last
	h.unapplied.truncate(last)
	h.flusher.reset(last)
	h.core().truncateChanges(last)
}

func (h *host) Floor(z wire.Zxid) (wire.Zxid, bool) { return h.core().floor(z) }

func (h *host) Next(learner wire.ServerID, after wire.Zxid) (zab.Batch, bool) {
	if after >= h.applied {
		return h.unapplied.after(after)
	}
	return h.core().readLog(learner, after)
}

func (h *host) Fetch(leader wire.ServerID) {
	h.logger.Info("copying the leader's snapshot", "leader", leader, "zxid", h.last)
	h.transfers.fetch = &Fetch{Leader: leader, cancelled: make(chan struct{})}
}

func (h *host) Looking(cause string) {
	c := h.core()
	c.stopServing()
	c.deliveries = nil
	c.cancelFetch()
	c.beginElection(cause)
}

func (h *host) Established(leader wire.ServerID, _ wire.Epoch) {
	h.established, h.leader = true, leader
	h.readyAt = min(h.last, h.node.Committed())
}

func (h *host) Joined(learner wire.ServerID, how zab.Method) {
	h.logger.Info("synchronizing a learner", "learner", learner, "by", how)
	switch how {
	case zab.Diff:
		h.counters.Diffs++
	case zab.Trunc:
		h.counters.Truncs++
	case zab.TruncDiff:
		h.counters.TruncDiffs++
	case zab.Snap:
		h.counters.Snaps++
	}
}

// Left drops the learner's requests. It will send them again, and must find
// each either in the log or gone for good.
func (h *host) Left(learner wire.ServerID) {
	delete(h.transfers.readers, learner)
	h.core().closeSender(learner)
	h.deliveries = slices.DeleteFunc(h.deliveries, func(d delivery) bool { return d.origin == learner })
}

func (h *host) Confirmed(ticket uint64, z wire.Zxid) {
	h.syncs.confirmed = append(h.syncs.confirmed, confirmation{ticket, z})
}
