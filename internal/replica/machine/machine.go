// Package machine is the part of a member that owns the tree, and the order of
// replies and events. It takes committed batches and does not care where from.
// It never waits for a disk or a socket. Its methods must not overlap.
package machine

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/zabra/zabra/internal/prepare"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/txnlog"
	"github.com/zabra/zabra/wire"
)

// Clients is whom a Machine tells of each change. None of its methods may block.
type Clients interface {
	tree.Observer
	// Applied reports every transaction, in order, after the tree's locks are
	// released. Both arguments are borrowed.
	Applied(txn *tree.Txn, outcomes []tree.Outcome)
	// Reset hands over the first tree, or one that replaces it: close every
	// connection, and use this tree from now on. Clients is already its observer.
	Reset(t *tree.Tree)
	// Unload is Reset without a tree: serve nobody until the next.
	Unload()
}

// Machine applies batches to a tree.
type Machine struct {
	clients Clients
	// sessionChanged is shown each handshake and each end of a session, before the clients are.
	sessionChanged func(*tree.Txn)

	tree     *tree.Tree
	applied  wire.Zxid
	stamp    int64 // the time of the last transaction applied
	commits  uint64
	unloaded bool
	misfit   error // the first since TakeMisfit
	waiters  []waiter
	txns     [tree.PrefetchWidth]tree.Txn // scratch
}

type waiter struct {
	zxid wire.Zxid
	then func()
}

// New returns a Machine that awaits its first Reset.
func New(clients Clients, sessionChanged func(*tree.Txn)) *Machine {
	return &Machine{clients: clients, sessionChanged: sessionChanged}
}

// Reset switches to a recovered or fetched tree. The connections go, since their watches have missed changes.
func (m *Machine) Reset(t *tree.Tree) {
	m.tree, m.applied, m.waiters, m.unloaded = t, t.Applied(), nil, false
	t.Observe(m.clients)
	m.clients.Reset(t)
}

// Unload lets go of the tree. Nothing may be applied until the next Reset.
func (m *Machine) Unload() {
	m.tree, m.unloaded = tree.New(tree.Options{Shards: 1}), true
	m.clients.Unload()
}

// Unloaded reports whether the tree is an empty stand-in.
func (m *Machine) Unloaded() bool { return m.unloaded }

// TakeMisfit returns, once, why a transaction was passed over. Either this tree
// or the one that it was prepared against is wrong.
func (m *Machine) TakeMisfit() error {
	err := m.misfit
	m.misfit = nil
	return err
}

// Tree returns the tree, which stands still between two calls of Apply.
func (m *Machine) Tree() *tree.Tree { return m.tree }

// Applied returns the end of the last batch applied.
func (m *Machine) Applied() wire.Zxid { return m.applied }

// Stamp returns the time that the leader gave the last transaction applied.
func (m *Machine) Stamp() time.Time { return time.UnixMilli(m.stamp) }

// Commits counts the transactions applied by this process.
func (m *Machine) Commits() uint64 { return m.commits }

// Apply is the one path by which committed batches reach the tree, whether they
// were proposed here, came live, came in catching up or were found in the log.
func (m *Machine) Apply(b txnlog.Batch) error {
	rest := b.Payload
	for z := b.First; z <= b.Last; z += tree.PrefetchWidth {
		group := m.txns[:min(b.Last-z+1, tree.PrefetchWidth)]
		for i := range group {
			var err error
			if rest, err = tree.DecodeTxn(rest, z+wire.Zxid(i), &group[i]); err != nil {
				return fmt.Errorf("transaction %v: %w", z+wire.Zxid(i), err)
			}
		}
		m.stamp = group[len(group)-1].Time
		m.applyGroup(group)
	}
	m.applied = b.Last
	m.commits += uint64(b.Last-b.First) + 1
	return nil
}

func (m *Machine) applyGroup(group []tree.Txn) {
	m.tree.PrefetchTxns(group)
	for i := range group {
		txn := &group[i]
		outcomes, err := m.tree.TryApply(txn)
		if err != nil {
			m.misfit = cmp.Or(m.misfit, err)
			txn.Reset()
			continue
		}
		if prepare.IsHandshake(txn.Op) || prepare.EndsSession(txn.Op) {
			m.sessionChanged(txn)
		}
		m.clients.Applied(txn, outcomes)
		txn.Reset() // It would keep the batch alive.
	}
}

// WhenApplied has Notify call then, once the tree has reached z. Calls keep their order.
func (m *Machine) WhenApplied(z wire.Zxid, then func()) {
	m.waiters = append(m.waiters, waiter{z, then})
}

// Notify calls the waiters that are due.
func (m *Machine) Notify() {
	n := 0
	for ; n < len(m.waiters) && m.waiters[n].zxid <= m.applied; n++ {
		m.waiters[n].then()
	}
	m.waiters = slices.Delete(m.waiters, 0, n)
}

// ForgetWaiters drops them all.
func (m *Machine) ForgetWaiters() { m.waiters = nil }
