package past

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/zabra/zabra/internal/store"
	"github.com/zabra/zabra/snapshot"
)

const (
	tendInterval = 5 * time.Second
	// yieldTime is how long nothing is kept once the disk has been short.
	yieldTime = time.Minute
)

// Options say where history is kept, and how much.
type Options struct {
	DataDir, LogDir string
	MaxAge          time.Duration
	MaxBytes        int64
	// TreeLimit is what the member's memory allows of its tree, or 0. Questions get what that leaves.
	TreeLimit int64
	Logger    *slog.Logger
}

// Keeper is a store's heir. Its methods are safe for concurrent use.
type Keeper struct {
	options   Options
	codec     *snapshot.Codec
	yieldedAt atomic.Pointer[time.Time]
	additions atomic.Uint64 // counts the files that have been given a name here
	warnings  rate.Sometimes
	// toTrim and toPack wake the two goroutines.
	toTrim, toPack  chan struct{}
	asking, undoing *turn

	stop    context.CancelFunc
	running sync.WaitGroup
}

// turn is taken by one question at a time, which bounds their share of the cores.
type turn struct {
	taken chan struct{}
	// memoryShare divides the spare memory. Anyone may ask, so half is left for an operator's undo.
	memoryShare int64
	memory      atomic.Int64
}

// NewKeeper returns one that inherits, and tends nothing until Start.
func NewKeeper(o Options) *Keeper {
	slot := func() chan struct{} { return make(chan struct{}, 1) }
	return &Keeper{
		options: o, codec: snapshot.NewCodec(0), warnings: rate.Sometimes{Interval: time.Minute}, stop: func() {},
		toTrim: slot(), toPack: slot(), asking: &turn{taken: slot(), memoryShare: 2}, undoing: &turn{taken: slot(), memoryShare: 1},
	}
}

// Start is called once the store has locked the directories.
func (k *Keeper) Start() {
	ctx, stop := context.WithCancel(context.Background())
	k.stop = stop
	k.repeat(ctx, k.toTrim, func() error { return k.trim(time.Now()) })
	packer := newPacker(k)
	k.repeat(ctx, k.toPack, func() error { return packer.packAll(ctx) })
}

func (k *Keeper) repeat(ctx context.Context, wake <-chan struct{}, job func() error) {
	k.running.Go(func() {
		for ctx.Err() == nil {
			if err := job(); ctx.Err() == nil {
				k.warn(err)
			}
			select {
			case <-ctx.Done():
			case <-wake:
			case <-time.After(tendInterval):
			}
		}
	})
}

// Close waits for the work in the background.
func (k *Keeper) Close() {
	k.stop()
	k.running.Wait()
}

func (k *Keeper) warn(err error) {
	if err != nil && !errors.Is(err, fs.ErrNotExist) { // Trimming and packing may take a file from each other.
		k.warnings.Do(func() {
			k.options.Logger.Warn("the kept history may have a gap; the data itself is not affected", "error", err)
		})
	}
}

func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

// Inherit links a file. It takes no lock, so the store never waits for the work here.
func (k *Keeper) Inherit(from store.File) {
	if at := k.yieldedAt.Load(); at != nil && time.Since(*at) < yieldTime {
		return
	}
	f, root := file{kind: segmentFile, start: from.Start, end: from.End}, k.options.logRoot()
	if from.IsSnapshot {
		f.kind, root = snapshotFile, k.options.snapshotRoot()
	}
	dir := filepath.Join(root, from.History)
	err := os.MkdirAll(dir, 0o700)
	if err == nil {
		err = os.Link(from.Path, filepath.Join(dir, f.name()))
		k.additions.Add(1)
	}
	if !errors.Is(err, fs.ErrExist) { // A crash may have come before the store removed it.
		k.warn(err)
	}
	signal(k.toTrim)
	signal(k.toPack)
}

// Yield deletes all that is kept, and keeps nothing for a while.
func (k *Keeper) Yield() {
	k.yieldedAt.Store(new(time.Now()))
	Erase(k.options)
}

// Erase deletes all that is kept.
func Erase(o Options) {
	for _, root := range o.roots() {
		if err := os.RemoveAll(root); err != nil {
			o.Logger.Warn("cannot remove the kept history", "error", err)
		}
	}
}
