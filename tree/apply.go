package tree

import (
	"github.com/zabra/zabra/wire"
)

// scratch is what Apply reuses from call to call.
type scratch struct {
	hashes   []effectHashes
	held     []int  // the shards that are locked
	isHeld   []bool // by shard
	outcomes []Outcome
	changed  map[string]shape
}

type effectHashes struct{ node, parent uint64 }

// emptied readies a slice for reuse. It lets go of what the items point to, and
// of the room that one huge transaction needed.
func emptied[T any](items []T) []T {
	if cap(items) > 4096 {
		return nil
	}
	clear(items)
	return items[:0]
}

// Apply makes the transaction's changes visible all at once. It returns an
// outcome for each Create, SetData and SetACL effect, valid until the next call.
// Calls must not overlap. The transaction must have been prepared against the
// history that the tree holds: Apply panics if it does not fit.
func (t *Tree) Apply(txn *Txn) []Outcome {
	outcomes, err := t.TryApply(txn)
	if err != nil {
		panic("tree: " + err.Error())
	}
	return outcomes
}

// TryApply is Apply, except that a transaction which does not fit takes effect as
// if it had been refused, and gives an error. Equal trees so stay equal.
func (t *Tree) TryApply(txn *Txn) ([]Outcome, error) {
	if !t.applying.TryLock() {
		t.applierWaited.Store(true)
		t.applying.Lock()
	}
	defer t.unlockAll()
	t.scratch.outcomes = emptied(t.scratch.outcomes)
	t.lockShards(txn)
	t.advanceSession(txn)
	if err := t.checkFit(txn); err != nil {
		t.lastMisfit = txn.Zxid
		t.applied.Store(int64(txn.Zxid))
		return nil, err
	}
	if len(t.moments) > 0 {
		t.keepTouched(txn)
	}
	for i := range txn.Effects {
		t.applyEffect(txn, &txn.Effects[i], t.scratch.hashes[i])
	}
	t.publishUsage()
	t.applied.Store(int64(txn.Zxid))
	return t.scratch.outcomes, nil
}

// LastMisfit returns the zxid for which TryApply last gave an error, or 0. A copy
// that was under way then is void, since a Loader would replay that transaction.
func (t *Tree) LastMisfit() wire.Zxid {
	t.applying.Lock()
	defer t.applying.Unlock()
	return t.lastMisfit
}

// lockShards takes every lock before the first event goes out, or a client could
// hear of one step and then read the state before the next. Any order will do:
// there is one writer, and a reader waits for a shard only while it holds none.
func (t *Tree) lockShards(txn *Txn) {
	t.scratch.hashes = emptied(t.scratch.hashes)
	for i := range txn.Effects {
		var hashes effectHashes
		switch e := &txn.Effects[i]; e.Kind {
		case Create, Delete:
			hashes = effectHashes{node: t.lockPath(e.Path), parent: t.lockPath(Parent(e.Path))}
		case SetData, SetACL, SetCreated:
			hashes.node = t.lockPath(e.Path)
		}
		t.scratch.hashes = append(t.scratch.hashes, hashes)
	}
}

func (t *Tree) lockPath(path string) (hash uint64) {
	hash = t.hasher.hash(path)
	if i := t.shardIndex(hash); !t.scratch.isHeld[i] {
		t.shards[i].mu.Lock()
		t.scratch.isHeld[i] = true
		t.scratch.held = append(t.scratch.held, i)
	}
	return hash
}

func (t *Tree) unlockAll() {
	for _, i := range t.scratch.held {
		t.scratch.isHeld[i] = false
		t.shards[i].mu.Unlock()
	}
	t.scratch.held = t.scratch.held[:0]
	t.applying.Unlock()
}

func (t *Tree) applyEffect(txn *Txn, e *Effect, hashes effectHashes) {
	switch e.Kind {
	case Create:
		t.create(txn, e, hashes)
	case Delete:
		t.delete(txn, e, hashes)
	case SetData:
		t.setData(txn, e, t.findHashed(hashes.node, e.Path))
	case SetACL:
		t.setACL(e, t.findHashed(hashes.node, e.Path))
	case PutSession:
		t.putSession(txn.sessionRecord())
	case CloseSession:
		t.removeSession(txn.Session)
	case SetFeatureLevel:
		t.setLevel(txn.Level)
	case SetCreated:
		n := t.findHashed(hashes.node, e.Path)
		t.digest -= n.digest()
		e.assignCreated(n)
		t.digest += n.digest()
	}
}

func (t *Tree) create(txn *Txn, e *Effect, hashes effectHashes) {
	parent, s := t.findHashed(hashes.parent, Parent(e.Path)), t.shard(hashes.node)
	n := e.newNode(txn, t.acls)
	s.insert(&t.hasher, hashes.node, n)
	t.addChild(parent, n)
	t.enroll(n)
	t.updateParent(txn, e, parent)
	t.charge(e.Path, 1, int64(n.dataSize()))
	t.startQuota(n)
	t.report(e, n)
	t.notify(txn, wire.EventCreated, n)
	t.notify(txn, wire.EventChildrenChanged, parent)
}

func (t *Tree) delete(txn *Txn, e *Effect, hashes effectHashes) {
	n, parent := t.findHashed(hashes.node, e.Path), t.findHashed(hashes.parent, Parent(e.Path))
	t.shard(hashes.node).remove(&t.hasher, hashes.node, n)
	t.removeChild(parent, n)
	t.withdraw(n)
	t.updateParent(txn, e, parent)
	t.charge(e.Path, -1, -int64(n.dataSize()))
	t.quotas.end(e.Path)
	t.notify(txn, wire.EventDeleted, n)
	t.notify(txn, wire.EventChildrenChanged, parent)
}

func (t *Tree) updateParent(txn *Txn, e *Effect, parent *node) {
	t.digest -= parent.digest()
	e.assignParent(txn, parent)
	t.digest += parent.digest()
}

func (t *Tree) setData(txn *Txn, e *Effect, n *node) {
	growth := int64(len(e.Data)) - int64(n.dataSize())
	t.digest -= n.digest()
	e.assignData(txn, n)
	t.digest += n.digest()
	t.counts.Bytes += growth
	t.charge(e.Path, 0, growth)
	if quota := t.quotas.shownBy(e.Path); quota != nil {
		t.showUsage(quota)
	}
	t.report(e, n)
	t.notify(txn, wire.EventDataChanged, n)
}

func (t *Tree) setACL(e *Effect, n *node) {
	old := n.acl
	t.digest -= n.digest()
	e.assignACL(n, t.acls)
	t.digest += n.digest()
	t.useACL(n.acl)
	t.releaseACL(old)
	t.report(e, n)
}

func (t *Tree) report(e *Effect, n *node) {
	t.scratch.outcomes = append(t.scratch.outcomes, Outcome{Path: e.Path, Stat: n.stat()})
}

func (t *Tree) notify(txn *Txn, event wire.EventType, n *node) {
	if t.observer != nil {
		t.observer.NodeChanged(txn.Zxid, event, n.path(), n.acl.entries)
	}
}

func (t *Tree) findHashed(hash uint64, path string) *node { return t.shard(hash).find(hash, path) }
