package leader

import (
	"slices"

	"github.com/zabra/zabra/internal/feature"
	"github.com/zabra/zabra/internal/prepare"
	"github.com/zabra/zabra/wire"
	"github.com/zabra/zabra/zab"
)

// maxBacklog is how far a leader runs ahead of its tree, and of its disk.
const maxBacklog = 8 << 20

// proposal is a batch being prepared.
type proposal struct {
	payload          []byte
	first, next, end wire.Zxid
	now              int64
	budget           int // bytes, of requests or of transactions
}

func (p *proposal) open() bool  { return p.next < p.end && len(p.payload) < p.budget }
func (p *proposal) empty() bool { return p.next == p.first }

func (p *proposal) add(payload []byte, taken bool) (added bool) {
	p.payload = payload
	if taken {
		p.next++
	}
	return taken
}

// seal leaves a change of membership or level alone in its batch, where it is easy to find.
func (p *proposal) seal() { p.end = p.next }

// CanPropose reports whether Propose has something to do.
func (l *Leader) CanPropose() bool {
	requests := len(l.bundles)+len(l.orders) > 0 && !l.rations.Slowed()
	waiting := requests || len(l.expired)+len(l.reapable) > 0 || l.mustAnnounce || l.preparer.CanContinueEnding() || l.levelCanRise() || l.EditIsReady()
	if !waiting {
		return false
	}
	_, room := l.env.Broadcast.Room()
	return room > 0 && l.env.Log.Backlog() < maxBacklog && l.env.Tree.Applied() >= l.announced
}

func (l *Leader) levelCanRise() bool {
	level := l.preparer.Level()
	return level < feature.Highest && level < l.env.Ensemble.CommonLevel()
}

// Propose turns what is waiting into one batch.
func (l *Leader) Propose() {
	if !l.CanPropose() {
		return
	}
	if l.buffer == nil {
		l.buffer = l.env.Log.Buffer()
	}
	now := l.options.Now()
	first, room := l.env.Broadcast.Room()
	p := proposal{payload: l.buffer, first: first, next: first, end: first + wire.Zxid(room), now: now.UnixMilli(), budget: l.options.BatchBytes}
	l.prepareOwn(&p)
	finished := l.prepareRequests(&p)

	if !p.empty() {
		if hook := l.options.Prepared; hook != nil {
			hook(l.options.Now().Sub(now))
		}
		l.buffer = nil
		l.inFlight = append(l.inFlight, proposedBatch{last: p.next - 1, txns: int(p.next - p.first), at: now})
		l.env.Broadcast.Propose(zab.Batch{First: p.first, Last: p.next - 1, Payload: p.payload})
		l.rations.Proposed(p.next-1, len(p.payload))
		l.count(&p)
	}
	for _, b := range l.bundles[:finished] {
		l.env.Ensemble.Taken(b.Origin, b.Number)
	}
	l.bundles = slices.Delete(l.bundles, 0, finished)
}

// prepareOwn adds the transactions that no client asked for. Expiries come before
// any request, so that no session is resumed once it has been given up.
func (l *Leader) prepareOwn(p *proposal) {
	if l.mustAnnounce {
		l.mustAnnounce = false
		l.announceMembers(p)
	}
	if p.empty() {
		l.prepareEdit(p)
	}
	if p.empty() && l.levelCanRise() {
		p.add(l.preparer.RaiseLevel(p.payload, l.env.Ensemble.CommonLevel(), p.next, p.now))
		p.seal()
	}
	l.prepareOrder(p)
	for ; p.open() && len(l.expired) > 0; l.expired = l.expired[1:] {
		if p.add(l.preparer.Expire(p.payload, l.expired[0], p.next, p.now)) {
			l.env.Counters.ExpiredSessions++
			l.logExpiry(l.expired[0])
		}
	}
	if p.open() && l.preparer.CanContinueEnding() {
		before := len(p.payload)
		p.add(l.preparer.ContinueEnding(p.payload, p.next, p.now))
		p.budget += len(p.payload) - before // Or its steps could leave no room for anyone else.
	}
	for ; p.open() && len(l.reapable) > 0; l.reapable = l.reapable[1:] {
		p.add(l.preparer.Reap(p.payload, l.reapable[0], p.next, p.now))
	}
}

// prepareRequests adds clients' writes, and returns how many bundles it finished.
func (l *Leader) prepareRequests(p *proposal) (finished int) {
	if l.rations.Slowed() {
		return 0
	}
	l.preparer.SetShortage(l.Shortage())
	read := 0
	for r := &l.request; finished < len(l.bundles); finished++ {
		b := &l.bundles[finished]
		for cold := len(b.Requests); len(b.Requests) > 0; {
			if !p.open() || read >= p.budget {
				return finished
			}
			if len(b.Requests) <= cold {
				cold = l.preparer.Prefetch(b.Requests)
			}
			rest, err := prepare.DecodeRequest(b.Requests, r)
			switch {
			case err != nil:
				l.options.Logger.Error("dropping malformed requests", "origin", b.Origin, "error", err)
				rest = nil
			case prepare.IsHandshake(r.Op):
				l.prepareHandshake(p, r)
			case r.Op != wire.OpReconfig:
				p.add(l.preparer.Prepare(p.payload, r, p.next, p.now))
			case !p.empty():
				return finished
			default:
				l.prepareReconfig(p, r)
			}
			read += len(b.Requests) - len(rest)
			b.Requests = rest
		}
	}
	return finished
}

func (l *Leader) count(p *proposal) {
	n, size := l.env.Counters, len(p.payload)
	n.Proposals += uint64(p.next - p.first)
	n.LastProposalSize, n.MaxProposalSize = size, max(n.MaxProposalSize, size)
	if n.MinProposalSize < 0 || size < n.MinProposalSize {
		n.MinProposalSize = size
	}
}
