package apache

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/zabra/zabra/wire"
)

// errEnough ends a walk early without failing it.
var errEnough = errors.New("enough")

// transactions visits once each, in order, those later than after, and refuses a gap
// between them. A Txn is valid during its visit. An error from visit ends the walk.
func (d *Directory) transactions(after wire.Zxid, visit func(*Txn) error) error {
	s := sequence{last: after}
	return readLogs(d.logsAfter(after), after, func(txn *Txn) error {
		if isNew, err := s.admit(txn); !isNew {
			return err
		}
		return visit(txn)
	})
}

// logsAfter leaves out the logs that end before a zxid. One that begins
// with transactions which were logged twice may end sooner than the one before it.
func (d *Directory) logsAfter(after wire.Zxid) []File {
	first := len(d.Logs) - 1
	for first > 0 && d.Logs[first].Zxid > after+1 {
		first--
	}
	if first > 0 && endsAfter(d.Logs[first-1], after) {
		first--
	}
	return d.Logs[max(first, 0):]
}

// sequence is the transactions that a walk has met. A follower that
// synchronizes with its leader may log some of them again.
type sequence struct {
	last wire.Zxid
	met  []logged
}

type logged struct {
	zxid        wire.Zxid
	fingerprint uint64
}

func (s *sequence) admit(txn *Txn) (isNew bool, _ error) {
	if follows(txn.Zxid, s.last) {
		s.last, s.met = txn.Zxid, append(s.met, logged{txn.Zxid, txn.fingerprint})
		return true, nil
	}
	i, repeated := slices.BinarySearchFunc(s.met, txn.Zxid, func(l logged, z wire.Zxid) int { return cmp.Compare(l.zxid, z) })
	switch {
	case !repeated:
		return false, fmt.Errorf("transaction %v comes after %v: a log is missing or cut short", txn.Zxid, s.last)
	case s.met[i].fingerprint != txn.fingerprint:
		return false, fmt.Errorf("two different transactions have the zxid %v; to keep both, start ZooKeeper on these files as a standalone server, which saves a snapshot, and stop it", txn.Zxid)
	}
	return false, nil
}

// follows holds because ZooKeeper logs even failed writes, and starts each epoch at 1.
func follows(next, last wire.Zxid) bool {
	return next == last+1 || next.Epoch() > last.Epoch() && next.Counter() == 1
}
