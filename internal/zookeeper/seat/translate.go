package seat

import (
	"slices"

	"github.com/zabra/zabra/internal/zookeeper/apache"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

var modes = map[tree.Kind]wire.CreateMode{
	tree.Persistent: wire.ModePersistent, tree.Ephemeral: wire.ModeEphemeral, tree.Container: wire.ModeContainer, tree.Expiring: wire.ModeTTL,
}

// translate depends only on the history before a transaction, and so gives the same on every seat.
func (h *history) translate(from *apache.Txn) *tree.Txn {
	txn := &tree.Txn{Zxid: from.Zxid, Time: from.Time, Session: from.Session, Op: from.Op, Code: from.Code, Steps: from.Steps, FailedStep: from.FailedStep}
	switch from.Op {
	case wire.OpReconfig: // A past one. The membership is that of the files.
		return txn
	case wire.OpCloseSession: // ZooKeeper lists the deletions only from 3.6 on, and can be told not to.
		for _, path := range h.ephemerals.of(from.Session, h.tree) {
			txn.Effects = append(txn.Effects, tree.Effect{Kind: tree.Delete, Path: path})
		}
		txn.Effects = append(txn.Effects, tree.Effect{Kind: tree.CloseSession})
		return txn
	}
	for i := range from.Changes {
		c := &from.Changes[i]
		e := tree.Effect{Path: c.Path, Data: c.Data, Version: c.Version}
		switch c.Op {
		case wire.OpCreate:
			e.Kind, e.ACL, e.Mode, e.TTL, e.ParentCreated = tree.Create, wire.AppendACLs(nil, c.ACL), modes[c.Kind], c.Lifetime, c.ParentCreated()
		case wire.OpDelete:
			e.Kind = tree.Delete
		case wire.OpSetData:
			e.Kind = tree.SetData
		case wire.OpSetACL:
			e.Kind, e.ACL = tree.SetACL, wire.AppendACLs(nil, c.ACL)
		case wire.OpCheck:
			e.Kind = tree.Check
		case wire.OpCreateSession:
			e.Kind, txn.Timeout, txn.Password = tree.PutSession, c.Lifetime, apache.Password(from.Session)
		}
		txn.Effects = append(txn.Effects, e)
	}
	return txn
}

// ephemerals is what the transactions that are not yet applied will do to who owns which node.
type ephemerals struct {
	fates   map[string]fate
	created map[wire.SessionID][]string // in order
}

// fate is the last of them to delete a path, or to create an ephemeral there.
type fate struct {
	zxid  wire.Zxid
	owner wire.SessionID // 0 after a delete
}

func newEphemerals() ephemerals {
	return ephemerals{map[string]fate{}, map[wire.SessionID][]string{}}
}

func createsEphemeral(e *tree.Effect) bool { return e.Kind == tree.Create && e.Mode.IsEphemeral() }

func (p ephemerals) note(txn *tree.Txn) {
	for i := range txn.Effects {
		if e := &txn.Effects[i]; e.Kind == tree.Delete {
			p.fates[e.Path] = fate{zxid: txn.Zxid}
		} else if createsEphemeral(e) {
			p.fates[e.Path] = fate{txn.Zxid, txn.Session}
			p.created[txn.Session] = append(p.created[txn.Session], e.Path)
		}
	}
}

// forget is given the transactions in the order noted.
func (p ephemerals) forget(txn *tree.Txn) {
	for i := range txn.Effects {
		e := &txn.Effects[i]
		if p.fates[e.Path].zxid == txn.Zxid {
			delete(p.fates, e.Path)
		}
		if !createsEphemeral(e) {
			continue
		}
		if p.created[txn.Session] = p.created[txn.Session][1:]; len(p.created[txn.Session]) == 0 {
			delete(p.created, txn.Session)
		}
	}
}

// of lists in order the nodes that a session will own.
func (p ephemerals) of(id wire.SessionID, t *tree.Tree) []string {
	paths := slices.DeleteFunc(append(t.PeekEphemerals(id), p.created[id]...), func(path string) bool {
		f, changes := p.fates[path]
		return changes && f.owner != id
	})
	slices.Sort(paths)
	return slices.Compact(paths)
}
