// Package store keeps one member's data directories: its state record, its
// snapshots and its transaction log. It recovers a tree from them, and replaces
// them in one atomic step with what a peer sends.
//
// A history is a directory of snapshots and the log that goes with it. The state
// record names the current one, so rewriting the record switches both at once.
//
// Every call is synchronous or steppable, and a Store is safe for concurrent
// use: the caller decides what runs in the background.
//
// # Recovery
//
//	Found                                              Outcome
//	no state record and no data                        a new, blank store
//	a state record without a history                   a blank history
//	one good copy of the state record                  both are written anew
//	no good state record, but snapshots                damage
//	a log without a state record, or the reverse       refusal: a directory is wrong
//	an unfinished snapshot or history                  removed
//	a damaged or unreadable snapshot                   the one before, if the log reaches it
//	no usable snapshot                                 the whole log, if it began with an empty tree
//	a log that ends before a snapshot does             damage
//	a log that ends before its witness                 damage
//	a torn end beyond the witness                      cut, and the state becomes Doubtful
//	good checksums over what cannot be used            refusal: a bug, or a later format
//	damage in the part of the log that is needed       damage
//
// [IsDamage] tells damage from the rest. A member of an ensemble answers it with [Discard].
package store

import (
	"cmp"
	"log/slog"
	"runtime"

	"github.com/zabra/zabra/internal/vfs"
	"github.com/zabra/zabra/snapshot"
	"github.com/zabra/zabra/tree"
)

// Options says where a store is and how it works. Only DataDir is required.
type Options struct {
	FS      vfs.FS // nil is the real one
	DataDir string
	LogDir  string // defaults to DataDir

	SegmentSize int64 // in bytes; 0 is 16 MiB
	SmallBatch  int64 // as in txnlog.Options
	NoSync      bool

	Codec         *snapshot.Codec // nil is the fastest level
	KeepSnapshots int             // 0 is 3
	// KeepChosen says that an operator has set KeepSnapshots, which then holds on a full disk too.
	KeepChosen bool
	// SkipMisfits lets replay pass over a transaction that does not fit the tree, as
	// a member of an ensemble does. Its peers then show whether the tree is right.
	SkipMisfits bool
	KeepAll     bool // Purge does nothing
	Loaders     int  // goroutines that load a snapshot; 0 is one a core, 1 starts none

	Handover *Handover // nil is none
	Heir     Heir      // nil is none

	Tree   tree.Options
	ID     uint64 // of a new store; 0 is random
	Logger *slog.Logger
}

func (o Options) withDefaults() Options {
	if o.FS == nil {
		o.FS = vfs.OS()
	}
	if o.Codec == nil {
		o.Codec = snapshot.NewCodec(0)
	}
	if o.Logger == nil {
		o.Logger = slog.New(slog.DiscardHandler)
	}
	o.LogDir = cmp.Or(o.LogDir, o.DataDir)
	o.KeepSnapshots = max(cmp.Or(o.KeepSnapshots, 3), 1)
	o.Loaders = cmp.Or(o.Loaders, runtime.GOMAXPROCS(0))
	return o
}

// CorruptionError reports damaged or missing data, with its file and offset.
type CorruptionError = vfs.CorruptionError

// IsCorruption reports whether err wraps a [CorruptionError].
func IsCorruption(err error) bool { return vfs.IsCorruption(err) }
