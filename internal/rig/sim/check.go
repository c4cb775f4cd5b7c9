package sim

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/zabra/zabra/internal/replica"
	"github.com/zabra/zabra/internal/zookeeper/member"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
	"github.com/zabra/zabra/zab"
)

// checker knows all that has ever happened. The numbers in its complaints are
// those of the invariants in the package comment.
type checker struct {
	world *world
	// batches holds every batch that any log has held, by its last zxid. Through
	// their predecessors they form a tree, in which a log is a path.
	batches   map[wire.Zxid]batch
	committed wire.Zxid
	members   member.Config // at committed
	leaders   map[wire.Epoch]wire.ServerID
	initial   map[wire.Epoch]wire.Zxid

	applied wire.Zxid // the most that any member has
	digests map[wire.Zxid]uint64
	tokens  map[uint64]bool
	expired map[wire.SessionID]bool
	seqs    map[tree.ConnID]uint32 // the next of each
}

type batch struct {
	previous, first wire.Zxid
	sum             uint32
	members         string // the membership that it sets
}

// observed is what the checker last saw of one member. It outlives the process.
type observed struct {
	progress replica.Progress
	image    image
	fresh    bool // it has just been recovered, or has adopted a snapshot
	// lost excuses a member whose disk was wiped or damaged, until it is repaired.
	lost bool
	// rotten keeps it lost until it has restarted, since it may not know yet.
	rotten bool
	// foreign excuses a tree that was imported or tampered with, until it is in step.
	foreign bool
}

func newChecker(w *world) checker {
	return checker{
		world: w, batches: map[wire.Zxid]batch{}, leaders: map[wire.Epoch]wire.ServerID{}, initial: map[wire.Epoch]wire.Zxid{},
		digests: map[wire.Zxid]uint64{}, tokens: map[uint64]bool{}, expired: map[wire.SessionID]bool{}, seqs: map[tree.ConnID]uint32{},
	}
}

// holds reports whether a log that ends at last includes z.
func (c *checker) holds(last, z wire.Zxid) bool {
	for last > z {
		last = c.batches[last].previous
	}
	return last == z
}

func (c *checker) step(s *server) {
	was, now := s.progress, s.core.Progress()
	state := s.core.Log().Store().State()
	now.AcceptedEpoch, now.Epoch = state.AcceptedEpoch, state.CurrentEpoch
	if now == was && !s.fresh {
		return
	}
	s.progress = now
	if now.Serving && !was.Serving {
		s.lost, s.foreign = s.rotten, false
	}
	if now.Epoch > now.AcceptedEpoch || !s.lost && (now.Epoch < was.Epoch || now.AcceptedEpoch < was.AcceptedEpoch) {
		c.world.failf("invariant 6: the epochs of server %d went from %+v to %+v", s.id, was, now)
	}
	fresh := s.fresh
	s.fresh = false
	if s.foreign {
		return
	}
	advanced := now.Committed > c.committed
	if now.Committed != was.Committed || fresh {
		c.commit(s, now.Committed)
	}
	if now.Epoch != was.Epoch || now.Leading != was.Leading || fresh {
		c.checkEpoch(s)
	}
	if now.Appended.Epoch() == now.Epoch && now.Leading && now.Committed < c.initial[now.Epoch] {
		c.world.failf("invariant 3: leader %d proposes before it has committed %v", s.id, c.initial[now.Epoch])
	}
	// The image that was last read is good for as long as the log only grows.
	if fresh || now.AcceptedEpoch != was.AcceptedEpoch || now.Epoch != was.Epoch || !c.holds(now.Appended, was.Appended) {
		s.readImage()
		advanced = true
	}
	if advanced {
		c.checkDurable()
	}
}

func (c *checker) record(previous wire.Zxid, b zab.Batch) {
	found := batch{previous: previous, first: b.First, sum: crc32.ChecksumIEEE(b.Payload)}
	var txn tree.Txn
	if known, ok := c.batches[b.Last]; ok {
		found.members = known.members
	} else if _, err := tree.DecodeTxn(b.Payload, b.First, &txn); err == nil {
		text, _ := txn.Config()
		found.members = string(text)
	}
	if known, ok := c.batches[b.Last]; ok && known != found {
		c.world.failf("invariant 1: %v names both %+v and %+v", b.Last, found, known)
	}
	if b.First != previous+1 && (b.First.Counter() != 1 || b.First.Epoch() <= previous.Epoch()) {
		c.world.failf("invariant 2: a log has a gap between %v and %v", previous, b.First)
	}
	c.batches[b.Last] = found
}

func (c *checker) commit(s *server, z wire.Zxid) {
	if !c.holds(max(z, c.committed), min(z, c.committed)) && min(z, c.committed) != 0 || !c.holds(s.progress.Appended, z) {
		c.world.failf("invariant 2: server %d commits %v, which is on another history than %v", s.id, z, c.committed)
	}
	var newest string
	for at := z; at > c.committed; at = c.batches[at].previous {
		if text := c.batches[at].members; text != "" && newest == "" {
			newest = text
		}
	}
	if newest != "" && c.world.reconfig {
		c.members, _ = member.ParseText(newest)
		c.world.tally["memberships"]++
	} else if z > c.committed && c.members.Version == 0 {
		c.members = s.file // the files differ while an ensemble grows
	}
	c.committed = max(c.committed, z)
}

func (c *checker) checkEpoch(s *server) {
	w, now := c.world, s.progress
	// The candidate stores the epoch before any learner can.
	if _, known := c.initial[now.Epoch]; !known {
		c.initial[now.Epoch] = now.Appended
		for c.initial[now.Epoch].Epoch() >= now.Epoch && c.initial[now.Epoch] != 0 {
			c.initial[now.Epoch] = c.batches[c.initial[now.Epoch]].previous
		}
	}
	// A later candidate may have cut that history, but only where it was not committed.
	if initial := c.initial[now.Epoch]; !s.lost && now.AcceptedEpoch == now.Epoch && !c.holds(s.readImage().last, initial) {
		w.failf("invariant 3: server %d stored epoch %d with a log durable through %v, not %v", s.id, now.Epoch, s.image.last, initial)
	}
	if !now.Leading {
		return
	}
	if other, ok := c.leaders[now.Epoch]; ok && other != s.id {
		w.failf("invariant 1: servers %d and %d both lead epoch %d", other, s.id, now.Epoch)
	}
	c.leaders[now.Epoch] = s.id
	owed := c.committed
	for owed.Epoch() > now.Epoch { // it may have been overtaken already
		owed = c.batches[owed].previous
	}
	if !c.holds(now.Appended, owed) {
		w.failf("invariant 3: leader %d of epoch %d lacks the committed %v", s.id, now.Epoch, owed)
	}
}

func (c *checker) checkDurable() {
	w := c.world
	holds := func(id wire.ServerID) bool {
		if int(id) > len(w.servers) {
			return false
		}
		s := w.server(id)
		return s.lost || s.imageHolds(c.committed)
	}
	if _, logged := c.batches[c.committed]; !logged {
		return
	}
	if !isQuorum(c.members, holds) {
		w.failf("invariant 4: the committed %v is not durable on a quorum", c.committed)
	}
}

// isQuorum is written apart from zab's, which it checks.
func isQuorum(members member.Config, agrees func(wire.ServerID) bool) bool {
	if len(members.Members) == 0 {
		return agrees(1)
	}
	const mostGroups = 8
	var total, held [mostGroups]int64
	for _, m := range members.Members {
		if !m.Observer {
			total[m.Group] += m.Weight
			if agrees(m.ID) {
				held[m.Group] += m.Weight
			}
		}
	}
	lead := 0
	for g := range total {
		if 2*held[g] > total[g] {
			lead++
		} else if total[g] > 0 {
			lead--
		}
	}
	return lead > 0
}

func (c *checker) reset(s *server) {
	s.fresh = true
	c.compareTree(s)
}

func (c *checker) compareTree(s *server) {
	if s.foreign {
		return
	}
	z, digest := s.tree.Applied(), s.tree.Digest()
	if known, ok := c.digests[z]; ok && known != digest {
		c.world.failf("invariant 5: the tree of server %d at %v differs from an earlier one", s.id, z)
	}
	c.digests[z] = digest
}

func (c *checker) apply(s *server, txn *tree.Txn) {
	c.compareTree(s)
	if txn.Zxid <= c.applied {
		return
	}
	c.applied = txn.Zxid
	c.noteEnd(txn)
	c.world.tally.addKind(txn)
	if txn.Conn == 0 {
		return
	}
	if txn.Seq < c.seqs[txn.Conn] {
		c.world.failf("invariant 6: %v repeats write %d of connection %d", txn.Zxid, txn.Seq, txn.Conn)
	}
	c.seqs[txn.Conn] = txn.Seq + 1
	for _, effect := range txn.Effects {
		if len(effect.Data) != 8 {
			continue
		}
		token := binary.BigEndian.Uint64(effect.Data)
		if c.tokens[token] {
			c.world.failf("invariant 6: %v repeats the write of token %d", txn.Zxid, token)
		}
		c.tokens[token] = true
	}
}
