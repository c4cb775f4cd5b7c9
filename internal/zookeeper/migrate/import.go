// Package migrate moves a server's data in from ZooKeeper's files, back out to
// them, and in from a backup.
package migrate

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"strconv"
	"strings"
	"time"

	"github.com/zabra/zabra/internal/store"
	"github.com/zabra/zabra/internal/zookeeper/apache"
	"github.com/zabra/zabra/wire"
)

// Side names whose files to start from when both have changed.
type Side string

// The choices. With Neither, Import refuses to guess.
const (
	Neither   Side = ""
	Zabra     Side = "zabra"
	ZooKeeper Side = "zookeeper"
)

// ImportOptions says where a server's directories are, and how to read them.
type ImportOptions struct {
	Store  store.Options
	Read   apache.Options
	Prefer Side
	// PreferSetting and MismatchSetting are the keys that set Prefer and
	// Read.AcceptMismatch, for a refusal to name.
	PreferSetting, MismatchSetting string
	// HasPeers says that the server is a member of an ensemble.
	HasPeers bool
	Logger   *slog.Logger
}

// provenance marks a store as holding all that ZooKeeper had written, up to last.
func provenance(last wire.Zxid) string { return provenancePrefix + last.String() }

const provenancePrefix = "ZooKeeper at "

// importedThrough undoes provenance. It is 0 for a store that was never imported.
func importedThrough(state store.State) wire.Zxid {
	zxid, _ := strconv.ParseInt(strings.TrimPrefix(state.Provenance, provenancePrefix), 0, 64)
	return wire.Zxid(zxid)
}

// Import makes a store from ZooKeeper's files in the same directories, unless
// there are none or that has been done. It leaves those files as they are, and
// an interrupted import leaves no store.
func Import(ctx context.Context, o ImportOptions) (imported bool, _ error) {
	exists, err := store.Exists(o.Store)
	if err != nil || exists && o.Prefer == Zabra {
		return false, err
	}
	// Sealed files lack what a seat has acknowledged, so a member that lost its own must not vote with them.
	if apache.At(o.Store.DataDir).Sealed() {
		return false, nil
	}
	dir, err := apache.List(o.Store.DataDir, o.Store.LogDir)
	if err != nil || dir.Empty() {
		return false, err
	}
	last, err := dir.LastWrite()
	if err != nil {
		return false, fmt.Errorf("cannot read ZooKeeper's data: %w", o.refusal(err))
	}
	if exists {
		state, err := store.ReadState(o.Store)
		switch {
		case store.IsCorruption(err):
			return false, nil // Opening the store reports it, or repairs it from a peer.
		case err != nil, last == 0, state.Provenance == provenance(last):
			return false, err
		case o.Prefer == Neither && last < importedThrough(state):
			return false, fmt.Errorf("ZooKeeper's files in %s end at %v, but reached %v when they were imported: "+
				"if you have removed some, remove the rest; if they are other data, choose with %s=zabra or zookeeper", dir.Path(), last, importedThrough(state), o.PreferSetting)
		case o.Prefer == Neither:
			return false, fmt.Errorf("both ZooKeeper and Zabra have written to %s, and ZooKeeper's files, which end at %v, were never imported: "+
				"set %s=zookeeper to import them and delete Zabra's data, or %[3]s=zabra to ignore them", o.Store.DataDir, last, o.PreferSetting)
		}
	}
	if err := load(ctx, dir, o, store.Seed{State: store.State{Provenance: provenance(last)}, Replace: exists}); err != nil {
		return false, fmt.Errorf("cannot import ZooKeeper's data: %w", err)
	}
	return true, nil
}

// refusal adds the ways on to a flaw in ZooKeeper's files.
func (o *ImportOptions) refusal(err error) error {
	if errors.Is(err, apache.ErrDigestMismatch) {
		err = fmt.Errorf("%w; put it back or, to take the tree as ZooKeeper would, set %s=true", err, o.MismatchSetting)
	}
	if o.HasPeers && !errors.Is(err, fs.ErrPermission) {
		err = fmt.Errorf("%w; if all other members import theirs, you can move this one's %s away, and it copies their data", err, apache.Subdirectory)
	}
	return err
}

func load(ctx context.Context, dir *apache.Directory, o ImportOptions, seed store.Seed) error {
	began := time.Now()
	o.Logger.Info("importing ZooKeeper's data", "from", dir.Path(), "snapshots", len(dir.Snapshots), "logs", len(dir.Logs))
	o.Read.Progress = func(stage string, count int) { o.Logger.Info("importing", "stage", stage, "done", count) }
	o.Read.Warn = func(text string) { o.Logger.Warn(text) }

	loaded, err := dir.Load(o.Read)
	var epochErr error
	seed.State.AcceptedEpoch, seed.State.CurrentEpoch, epochErr = dir.Epochs()
	if err := errors.Join(err, epochErr); err != nil {
		return o.refusal(err)
	}
	for _, cut := range loaded.Skipped {
		o.Logger.Info("passing over a snapshot that ZooKeeper did not finish", "file", cut.Path)
	}
	seed.Tree = loaded.Tree
	ForgetMembership(seed.Tree)
	if err := store.Create(ctx, o.Store, seed); err != nil {
		return err
	}
	counts := loaded.Tree.Counts()
	o.Logger.Info("imported ZooKeeper's data", "snapshot", loaded.Snapshot.Path, "replayed", loaded.Replayed,
		"zxid", loaded.Tree.Applied(), "nodes", counts.Nodes, "sessions", counts.Sessions, "took", time.Since(began).Round(time.Millisecond))
	return nil
}
