package apache

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"

	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// Options adjusts Load. The zero value loads everything.
type Options struct {
	// Until, if not 0, stops after the last transaction at or before it.
	Until wire.Zxid
	// TrustEmpty is snapshot.trust.empty: logs without a snapshot start from an empty tree.
	TrustEmpty bool
	// TTL353 is emulate353TTLNodes.
	TTL353 bool
	// AcceptMismatch makes a warning of ErrDigestMismatch.
	AcceptMismatch bool
	Tree           tree.Options
	// Warn, if set, is told of each flaw that did not stop the loading.
	Warn func(text string)
	// Progress, if set, is told of every 100,000 nodes or transactions.
	Progress func(stage string, count int)
}

func (o *Options) report(stage string, count int) {
	if o.Progress != nil && count%100_000 == 0 {
		o.Progress(stage, count)
	}
}

func (o *Options) warn(text string) {
	if o.Warn != nil {
		o.Warn(text)
	}
}

// ErrDigestMismatch reports a tree other than the one that ZooKeeper had. Either the
// last writes of an epoch are missing, or ZooKeeper's servers disagreed.
var ErrDigestMismatch = errors.New("the digests differ")

// Loaded is a directory's state.
type Loaded struct {
	Tree *tree.Tree
	// Snapshot is the one that was used. Its Path is empty if there was none.
	Snapshot File
	// Skipped lists newer snapshots that were cut short.
	Skipped  []File
	Replayed int
}

// Load builds the tree from the newest whole snapshot and the log after it.
func (d *Directory) Load(o Options) (*Loaded, error) {
	if o.Until == 0 {
		o.Until = math.MaxInt64
	}
	if _, err := os.Stat(d.logPath); err != nil {
		return nil, fmt.Errorf("ZooKeeper's log directory is missing; create it if there really is no log: %w", err)
	}
	if d.lacksItsLog() {
		return nil, fmt.Errorf("%s holds no log, though the snapshots in %s show writes: name the right log directory or, if the log is lost, move away all but the newest snapshot",
			d.logPath, d.dataPath)
	}
	loaded := &Loaded{}
	s, err := d.base(loaded, o)
	if err != nil {
		return nil, err
	}
	needed := File{loaded.Snapshot.Path, s.end}
	for _, cut := range loaded.Skipped {
		if cut.Zxid > needed.Zxid && !opensEpoch(cut.Zxid) {
			needed = cut
		}
	}
	last, err := d.replay(s, loaded, o)
	if err != nil {
		return nil, err
	}
	if last < needed.Zxid {
		return nil, fmt.Errorf("%s shows transactions up to %v, but the log in %s ends at %v", needed.Path, needed.Zxid, d.logPath, last)
	}
	if loaded.Tree, err = s.finish(last, o); err != nil {
		return nil, fmt.Errorf("%s: %w", loaded.Snapshot.Path, err)
	}
	return loaded, nil
}

// lacksItsLog reports snapshots with writes between them, and no log at all.
// A lone one can be an export, or a follower's copy of its leader.
func (d *Directory) lacksItsLog() bool {
	written := slices.DeleteFunc(slices.Clone(d.Snapshots), func(f File) bool { return opensEpoch(f.Zxid) })
	return len(d.Logs) == 0 && len(written) > 1 && written[0].Zxid != written[len(written)-1].Zxid
}

// base loads the snapshot to replay from.
func (d *Directory) base(loaded *Loaded, o Options) (*state, error) {
	var firstCut error
	for i, file := range slices.Backward(d.Snapshots) {
		if file.Zxid > o.Until {
			continue
		}
		s, err := readSnapshotFile(file, d.survey(file.Zxid, o.Until), o)
		switch {
		case errors.Is(err, io.ErrUnexpectedEOF):
			if loaded.Skipped = append(loaded.Skipped, file); firstCut == nil {
				firstCut = err
			}
		case err != nil:
			return nil, fmt.Errorf("%w; move the file away to use an older snapshot and the log", err)
		case d.latestChange(i, s) <= o.Until:
			loaded.Snapshot = file
			return s, nil
		}
	}
	switch {
	case firstCut != nil:
		return nil, fmt.Errorf("no snapshot is whole: %w", firstCut)
	case len(d.Snapshots) > 0:
		return nil, fmt.Errorf("no snapshot in %s was finished by %v", d.dataPath, o.Until)
	}
	return initialState(d.survey(0, o.Until), o.Tree), nil
}

// latestChange bounds what a snapshot can hold. Its nodes do not, since a deletion may leave no trace.
func (d *Directory) latestChange(i int, s *state) wire.Zxid {
	switch {
	case s.endIsExact || d.Snapshots[i].Zxid == 0:
		return s.end
	case i+1 < len(d.Snapshots):
		return d.Snapshots[i+1].Zxid
	}
	return math.MaxInt64
}

func (d *Directory) replay(s *state, loaded *Loaded, o Options) (last wire.Zxid, err error) {
	last = loaded.Snapshot.Zxid
	var final Txn
	err = d.transactions(last, func(txn *Txn) error {
		if txn.Zxid > s.survey.last {
			return cmp.Or(s.survey.err, errEnough)
		}
		if len(d.Snapshots) == 0 && loaded.Replayed == 0 && !o.TrustEmpty && !couldBeFirst(txn) {
			return fmt.Errorf("%s has no snapshot for this log; if it never had one, set snapshot.trust.empty=true", d.dataPath)
		}
		s.replay(txn)
		last, final = txn.Zxid, *txn
		loaded.Replayed++
		o.report("replaying the log", loaded.Replayed)
		return nil
	})
	if err != nil && !errors.Is(err, errEnough) {
		return 0, err
	}
	if s.survey.mayHaveGap && final.hasDigest {
		if got := s.digest(); !got.incomparable && got.sum != final.digest {
			err := fmt.Errorf("%w: the logs in %s do not give the tree that ZooKeeper had at %v, so one may be missing after %s", ErrDigestMismatch, d.logPath, last, loaded.Snapshot.Path)
			if !o.AcceptMismatch {
				return 0, err
			}
			o.warn(err.Error())
		}
	}
	return last, nil
}

// couldBeFirst reports whether a log can be that of a young 3.4 server, which has
// no snapshot yet. Versions that log digests write one before their first transaction.
func couldBeFirst(txn *Txn) bool { return !txn.hasDigest && txn.Zxid.Epoch() <= 1 }
