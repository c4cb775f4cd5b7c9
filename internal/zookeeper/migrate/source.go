package migrate

import (
	"errors"
	"fmt"
	"io"

	"github.com/zabra/zabra/internal/prepare"
	"github.com/zabra/zabra/internal/store"
	"github.com/zabra/zabra/internal/zookeeper/apache"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// Source is a stopped server's data, Zabra's or ZooKeeper's, open for reading.
type Source interface {
	Side() Side
	// HasLog is false for ZooKeeper's snapshots alone, which may be all or only part of the data.
	HasLog() bool
	// Tree is the state after the last transaction at or before until, or the latest if that is 0.
	Tree(until wire.Zxid) (*tree.Tree, error)
	// Transactions visits all that the log still holds. Each is valid during its visit.
	Transactions(visit func(*apache.Txn) error) error
	// Last is the newest zxid in the log, or 0.
	Last() (wire.Zxid, error)
	// Snapshots reads each one through.
	Snapshots() ([]SnapshotCheck, error)
	Close() error
}

// SnapshotCheck is the state of one snapshot. One that is Unfinished is no damage.
type SnapshotCheck struct {
	Path       string
	Unfinished bool
	Damage     error
}

// OpenSource opens the files of one side. With Neither it takes Zabra's, if there are any.
func OpenSource(o store.Options, side Side, read apache.Options) (Source, error) {
	if side != ZooKeeper {
		archive, err := store.OpenArchive(o)
		if err == nil {
			return zabraSource{archive}, nil
		}
		if side == Zabra || !errors.Is(err, store.ErrNotFound) {
			return nil, err
		}
	}
	dir, err := apache.List(o.DataDir, o.LogDir)
	if err != nil {
		return nil, err
	}
	if dir.Empty() {
		return nil, fmt.Errorf("%s holds no data: name the dataDir itself, not a directory inside it", o.DataDir)
	}
	return zooKeeperSource{dir, read}, nil
}

type zooKeeperSource struct {
	dir  *apache.Directory
	read apache.Options
}

func (zooKeeperSource) Side() Side   { return ZooKeeper }
func (zooKeeperSource) Close() error { return nil }

func (s zooKeeperSource) HasLog() bool { return len(s.dir.Logs) > 0 }

func (s zooKeeperSource) Tree(until wire.Zxid) (*tree.Tree, error) {
	s.read.Until = until
	loaded, err := s.dir.Load(s.read)
	if err != nil {
		return nil, err
	}
	return loaded.Tree, nil
}

func (s zooKeeperSource) Transactions(visit func(*apache.Txn) error) error {
	return s.dir.Logged(visit)
}

func (s zooKeeperSource) Last() (last wire.Zxid, err error) {
	err = s.dir.Logged(func(txn *apache.Txn) error { last = max(last, txn.Zxid); return nil })
	return last, err
}

func (s zooKeeperSource) Snapshots() (checks []SnapshotCheck, _ error) {
	for _, file := range s.dir.Snapshots {
		check := SnapshotCheck{Path: file.Path, Damage: apache.VerifySnapshot(file, s.read)}
		if errors.Is(check.Damage, io.ErrUnexpectedEOF) {
			check.Unfinished, check.Damage = true, nil
		}
		checks = append(checks, check)
	}
	return checks, nil
}

type zabraSource struct{ *store.Archive }

func (zabraSource) Side() Side   { return Zabra }
func (zabraSource) HasLog() bool { return true }

func (s zabraSource) Last() (wire.Zxid, error) { return s.Log().Last(), nil }

func (s zabraSource) Tree(until wire.Zxid) (*tree.Tree, error) {
	load := s.Latest
	if until != 0 {
		load = func() (*store.Recovered, error) { return s.At(until) }
	}
	recovered, err := load()
	if err != nil {
		return nil, err
	}
	return recovered.Tree, nil
}

func (s zabraSource) Snapshots() (checks []SnapshotCheck, err error) {
	verified, err := s.VerifySnapshots()
	for _, v := range verified {
		checks = append(checks, SnapshotCheck{Path: v.Path, Damage: v.Err})
	}
	return checks, err
}

func (s zabraSource) Transactions(visit func(*apache.Txn) error) error {
	return s.Archive.Transactions(s.Log().Base(), InZooKeeperShape(visit))
}

// InZooKeeperShape passes on Zabra's transactions as ZooKeeper's, so that one listing serves both.
func InZooKeeperShape(visit func(*apache.Txn) error) func(*tree.Txn) error {
	var shaped apache.Txn
	return func(txn *tree.Txn) error {
		shaped = apache.Txn{Zxid: txn.Zxid, Time: txn.Time, Session: txn.Session, Op: txn.Op, Code: txn.Code, Changes: shaped.Changes[:0]}
		for i := range txn.Effects {
			shaped.Changes = append(shaped.Changes, changeOf(&txn.Effects[i], txn))
		}
		return visit(&shaped)
	}
}

var effectOps = map[tree.EffectKind]wire.Op{
	tree.Create: wire.OpCreate, tree.Delete: wire.OpDelete, tree.SetData: wire.OpSetData, tree.SetACL: wire.OpSetACL,
	tree.Check: wire.OpCheck, tree.PutSession: wire.OpCreateSession, tree.CloseSession: wire.OpCloseSession,
	tree.SetFeatureLevel: prepare.OpRaiseLevel, tree.SetCreated: prepare.OpRaiseCounters,
}

func changeOf(e *tree.Effect, txn *tree.Txn) apache.Change {
	acl := wire.NewDecoder(e.ACL)
	change := apache.Change{
		Op: effectOps[e.Kind], Path: e.Path, Data: e.Data, ACL: acl.ACLs(), Version: e.Version, Kind: tree.KindOf(e.Mode), Lifetime: e.TTL,
	}
	switch e.Kind {
	case tree.PutSession:
		change.Lifetime = max(txn.Timeout, 0)
	case tree.SetFeatureLevel:
		change.Version = int32(txn.Level)
	case tree.SetCreated:
		change.Version = e.ParentCreated
	}
	return change
}
