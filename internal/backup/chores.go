package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"time"

	"github.com/zabra/zabra/internal/store"
	"github.com/zabra/zabra/wire"
)

// This file has what a Follower does beside storing the log.

const (
	claimInterval = time.Second
	pollInterval  = 20 * time.Millisecond
	// choreLimit gives up on a connection that has died in a snapshot or a round of tidying.
	choreLimit = time.Hour
)

func (f *Follower) holdClaim(ctx context.Context, own claim) error {
	var written wire.Zxid
	for sleep(ctx, claimInterval); ctx.Err() == nil; sleep(ctx, claimInterval) {
		limited, cancel := context.WithTimeout(ctx, callLimit)
		err := own.check(limited, f.Place)
		if stored := f.Status().Zxid; err == nil && stored != written {
			if err = own.witness(limited, f.Place, stored); err == nil {
				written = stored
			}
		}
		cancel()
		if errors.Is(err, ErrReplaced) {
			return err
		} else if err != nil && ctx.Err() == nil {
			f.complain("cannot renew the claim to the place", err)
		}
	}
	return nil
}

func (f *Follower) keepTidy(ctx context.Context, own claim) {
	for ; ctx.Err() == nil; sleep(ctx, min(mergeSpan, f.SnapshotEvery)) {
		limited, cancel := context.WithTimeout(ctx, choreLimit)
		err := own.check(limited, f.Place)
		if err == nil {
			err = tidier{f.Place, f.Keep}.run(limited, time.Now())
		}
		cancel()
		if err != nil && ctx.Err() == nil {
			f.complain("cannot tidy the backup", err)
		}
	}
}

func (f *Follower) takeSnapshots(ctx context.Context) {
	for pause := retryPause; ctx.Err() == nil; sleep(ctx, pollInterval) {
		var source *stream
		f.update(func() {
			if !f.anchored || f.status.Zxid > f.snapshotOf && time.Since(f.snapshotAt) >= f.SnapshotEvery {
				source = f.current
			}
		})
		if source == nil {
			continue
		}
		if err := f.takeSnapshot(ctx, source); err == nil {
			pause = retryPause
		} else if ctx.Err() == nil {
			f.complain("cannot take a snapshot", err)
			sleep(ctx, pause) // Each try costs a member a copy of its tree.
			pause = min(2*pause, time.Minute)
		}
	}
}

func (f *Follower) takeSnapshot(ctx context.Context, s *stream) error {
	spool, err := os.CreateTemp("", "zabra-snapshot-")
	if err != nil {
		return err
	}
	if os.Remove(spool.Name()) != nil { // Without a name, not even a kill leaves it behind. Windows needs it closed first.
		defer os.Remove(spool.Name())
	}
	defer spool.Close()
	ctx, cancel := context.WithTimeout(ctx, choreLimit)
	defer cancel()
	zxid, err := download(ctx, s, spool)
	if err != nil {
		return err
	}
	o := object{kind: kindSnapshot, after: zxid, last: zxid, millis: time.Now().UnixMilli()}
	if o.ensemble, err = f.awaitLog(ctx, zxid); err != nil {
		return err
	}
	size, err := spool.Seek(0, io.SeekCurrent)
	if err != nil {
		return err
	}
	if err := f.Place.Put(ctx, o.name(), io.NewSectionReader(spool, 0, size)); err != nil {
		return err
	}
	f.update(func() { f.anchored, f.snapshotAt, f.snapshotOf = f.unbroken.holds(zxid), o.time(), zxid })
	f.Logger.Info("stored a snapshot", "zxid", zxid, "bytes", size)
	return nil
}

// progress notes that something was written.
type progress struct{ atomic.Bool }

func (p *progress) Write(b []byte) (int, error) {
	p.Store(true)
	return len(b), nil
}

// download builds the whole tree, which proves that it can be restored. It goes on when its member
// is left, unless that has gone silent: sending a large tree may be what makes a member lag.
func download(ctx context.Context, s *stream, to io.Writer) (wire.Zxid, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var moved progress
	defer context.AfterFunc(s.ctx, func() {
		for sleep(ctx, silenceLimit); moved.Swap(false); {
			sleep(ctx, silenceLimit)
		}
		cancel()
	})()
	body, err := s.member.Call(ctx, "backup")
	if err != nil {
		return 0, err
	}
	defer body.Close()
	t, err := store.LoadBackup(io.TeeReader(body, io.MultiWriter(to, &moved)), "the snapshot of "+s.member.Name, store.Options{Codec: codec})
	if err != nil {
		return 0, err
	}
	return t.Applied(), nil
}

// awaitLog waits until the stored log has passed through a snapshot's zxid, and returns its
// ensemble. A snapshot that is ahead of the log could be of writes that a forced vote gives up.
func (f *Follower) awaitLog(ctx context.Context, zxid wire.Zxid) (ensemble uint64, err error) {
	for ; ctx.Err() == nil; sleep(ctx, pollInterval) {
		var passed, within bool
		f.update(func() { passed, within, ensemble = f.status.Zxid >= zxid, f.unbroken.holds(zxid), f.unbroken.ensemble })
		if within {
			return ensemble, nil
		} else if passed {
			return 0, fmt.Errorf("its zxid, %v, is not in the stored log", zxid)
		}
	}
	return 0, ctx.Err()
}
