package seat

import (
	"fmt"
	"slices"
	"time"

	"github.com/zabra/zabra/internal/zookeeper/apache"
	"github.com/zabra/zabra/internal/zookeeper/migrate"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/txnlog"
	"github.com/zabra/zabra/wire"
)

// History is a tree, and the durable log after it.
type History struct {
	Tree *tree.Tree
	Tail []txnlog.Batch
	// checksum is set if it was worked out beforehand, outside the member's lock.
	checksum *apache.Checksum
}

// history follows the member's log and tree.
type history struct {
	tree     *tree.Tree
	checksum *apache.Checksum
	// applied <= committed <= last. A quorum may have flushed what this member has not.
	applied, committed, last, durable wire.Zxid
	flushProgress                     time.Time

	unapplied  []entry
	ephemerals ephemerals
}

// entry is a transaction that is logged and not yet applied.
type entry struct {
	zxid      wire.Zxid
	txn       *tree.Txn
	request   *request // if it answers one of this link's
	digest    uint64
	hasDigest bool
}

// Load gives the seat a recovered or replaced history.
func (s *Seat) Load(from History) error {
	if from.checksum == nil {
		from.checksum = apache.ChecksumOf(from.Tree)
	}
	z := from.Tree.Applied()
	h := history{tree: from.Tree, checksum: from.checksum, applied: z, committed: z, last: z, ephemerals: newEphemerals()}
	for _, b := range from.Tail {
		txn := new(tree.Txn)
		if rest, err := tree.DecodeTxn(b.Payload, b.First, txn); err != nil || len(rest) > 0 {
			return fmt.Errorf("the batch at %v is no transaction of ZooKeeper's", b.First)
		}
		h.push(entry{zxid: b.First, txn: txn})
	}
	h.durable = h.last
	s.history = h
	return nil
}

// build turns a SNAP into a history. The first of its transactions are committed.
func build(o offer, committed int) (History, error) {
	t, err := o.tree.Finish(o.base, o.txns[:committed])
	if err != nil {
		return History{}, err
	}
	migrate.ForgetMembership(t)
	built, h := History{Tree: t, checksum: apache.ChecksumOf(t)}, history{tree: t, ephemerals: newEphemerals()}
	for _, txn := range o.txns[committed:] {
		b, err := h.add(txn, nil)
		if err != nil {
			return History{}, err
		}
		built.Tail = append(built.Tail, b)
	}
	return built, nil
}

func (s *Seat) log(txn *apache.Txn, r *request) error {
	h := &s.history
	if h.durable == h.last {
		h.flushProgress = s.now
	}
	b, err := h.add(txn, r)
	if err == nil {
		s.host.Append(b, h.committed)
	}
	return err
}

// add makes each transaction a batch of its own, so that every seat has the same log.
func (h *history) add(from *apache.Txn, r *request) (txnlog.Batch, error) {
	b := txnlog.Batch{First: from.Zxid, Last: from.Zxid, Payload: tree.AppendTxn(nil, h.translate(from))}
	e := entry{zxid: from.Zxid, txn: new(tree.Txn), request: r}
	// What could not be read back must not be logged.
	if _, err := tree.DecodeTxn(b.Payload, b.First, e.txn); err != nil {
		return b, fmt.Errorf("transaction %v: %w", from.Zxid, err)
	}
	e.digest, e.hasDigest = from.Digest()
	h.push(e)
	return b, nil
}

func (h *history) push(e entry) {
	h.unapplied, h.last = append(h.unapplied, e), e.zxid
	h.ephemerals.note(e.txn)
}

func (h *history) awaits(z wire.Zxid) bool {
	return slices.ContainsFunc(h.unapplied, func(e entry) bool { return e.zxid == z })
}

func (h *history) cut(last wire.Zxid) {
	kept := slices.DeleteFunc(h.unapplied, func(e entry) bool { return e.zxid > last })
	h.unapplied, h.ephemerals = nil, newEphemerals()
	for _, e := range kept {
		h.push(e)
	}
	h.last, h.durable = last, min(h.durable, last)
}

func (h *history) forgetRequests() {
	for i := range h.unapplied {
		h.unapplied[i].request = nil
	}
}

// Apply has the caller apply the next committed transaction, and compares the tree with ZooKeeper's digest.
func (s *Seat) Apply(apply func()) {
	h := &s.history
	e := h.unapplied[0]
	paths := touchedBy(e.txn)
	before := h.checksum.Of(h.tree, paths)
	apply()
	h.checksum.Replace(before, h.checksum.Of(h.tree, paths))
	h.unapplied[0] = entry{}
	h.applied, h.unapplied = e.zxid, h.unapplied[1:]
	h.ephemerals.forget(e.txn)
	if e.hasDigest && !h.checksum.Agrees(e.digest) {
		if s.mismatches++; s.mismatches&(s.mismatches-1) == 0 { // ever more seldom
			s.config.Logger.Error("this server's tree differs from that of ZooKeeper's leader; compare them with zabractl diff", "zxid", e.zxid, "times", s.mismatches)
		}
	}
	s.conclude(e.txn, e.request)
}

func touchedBy(txn *tree.Txn) (paths []string) {
	for i := range txn.Effects {
		switch e := &txn.Effects[i]; e.Kind {
		case tree.Create, tree.Delete:
			paths = append(paths, e.Path, tree.Parent(e.Path))
		case tree.SetData, tree.SetACL:
			paths = append(paths, e.Path)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}
