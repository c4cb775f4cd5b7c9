package past

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/zabra/zabra/internal/moment"
	"github.com/zabra/zabra/internal/vfs"
	"github.com/zabra/zabra/snapshot"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/txnlog"
	"github.com/zabra/zabra/wire"
)

const (
	// filesAtOnce are sifted side by side.
	filesAtOnce = 2
	// siftedAhead is how much of a file is collected before it waits to be visited.
	siftedAhead = 1 << 20
)

// isBelow reports whether path is a descendant of top.
func isBelow(path, top string) bool {
	return len(path) > len(top) && (top == "/" || path[len(top)] == '/' && strings.HasPrefix(path, top))
}

// A scan visits the transactions in (after, through] that concern a question.
type scan struct {
	after, through wire.Zxid
	// The first transaction that mark does not include is visited in any case.
	mark moment.Moment
	// wants may also strip the effect. It runs on several goroutines.
	wants func(*tree.Effect) bool
	// withClients adds the transactions that describe a client or end a session.
	withClients bool
	// visit borrows the transaction, which has only the effects that are wanted.
	visit func(*tree.Txn) error
}

// errEnough ends a scan early, and is no failure.
var errEnough = errors.New("enough")

// sieve collects what a scan wants of some batches: each transaction after its zxid.
type sieve struct {
	scan   scan
	marked bool
	txn    tree.Txn
	kept   []byte
}

func (s *sieve) add(ctx context.Context, b txnlog.Batch) (err error) {
	if b.Last <= s.scan.after {
		return nil
	}
	rest, txn := b.Payload, &s.txn
	for z := b.First; z <= min(b.Last, s.scan.through); z++ {
		if rest, err = tree.DecodeTxn(rest, z, txn); err != nil {
			return fmt.Errorf("transaction %v: %w", z, err)
		}
		if z <= s.scan.after {
			continue
		}
		wanted := txn.Effects[:0]
		for i := range txn.Effects {
			if e := &txn.Effects[i]; e.Path != "" && s.scan.wants(e) {
				wanted = append(wanted, *e)
			}
		}
		txn.Effects = wanted
		isMark := !s.marked && !s.scan.mark.Includes(z, txn.Time)
		if len(wanted) > 0 || isMark || s.scan.withClients && (txn.Client != nil || txn.Op == wire.OpCloseSession) {
			s.kept, s.marked = tree.AppendTxn(le.AppendUint64(s.kept, uint64(z)), txn), s.marked || isMark
		}
	}
	if len(b.Payload) > 4<<10 {
		runtime.Gosched() // so that requests do not wait for a preemption
	}
	return ctx.Err()
}

// pour visits what has been collected.
func (s *sieve) pour() (err error) {
	for rest := s.kept; len(rest) > 0 && err == nil; {
		if rest, err = tree.DecodeTxn(rest[8:], wire.Zxid(le.Uint64(rest)), &s.txn); err == nil {
			err = s.scan.visit(&s.txn)
		}
	}
	s.kept = s.kept[:0]
	return err
}

// run follows the log from file to file, while the store purges and the keeper packs.
func (r *Reader) run(ctx context.Context, in *span, s scan) error {
	visit := s.visit
	s.visit = func(txn *tree.Txn) error { return cmp.Or(visit(txn), r.memory.err) }
	for stalls := 0; s.after < s.through; {
		files, err := r.keeper.list(in.history)
		if err != nil {
			return err
		}
		before := s.after
		if err = r.runKept(ctx, files, &s); err == nil && in.live {
			err = r.runLive(ctx, &s)
		}
		switch {
		case errors.Is(err, errEnough):
			return nil
		case err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, txnlog.ErrPurged):
			return err
		case s.after > before:
		case stalls > 2:
			return errMoved
		default:
			stalls++
		}
	}
	return nil
}

func (r *Reader) runKept(ctx context.Context, files []file, s *scan) error {
	var unbroken []file
	reached := s.after
	for _, f := range files {
		if f.kind != snapshotFile && f.start <= reached && f.end > reached && reached < s.through {
			unbroken, reached = append(unbroken, f), f.end
		}
	}
	for group := range slices.Chunk(unbroken, filesAtOnce) {
		if err := r.runGroup(ctx, group, s); err != nil {
			return err
		}
	}
	return nil
}

// runGroup sifts files side by side, and visits them in order.
func (r *Reader) runGroup(ctx context.Context, group []file, s *scan) error {
	var siftings [filesAtOnce]sifting
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel() // Before the wait, since a later file may be waiting to be visited.
	for i, f := range group {
		siftings[i] = sifting{sieve: sieve{scan: *s}, full: make(chan struct{}, 1), emptied: make(chan struct{}, 1)}
		running.Go(func() { siftings[i].read(ctx, &f, r.keeper.codec) })
	}
	for i, f := range group {
		if err := siftings[i].pourAll(); err != nil {
			return err
		}
		s.after = f.end
	}
	return nil
}

// sifting is a sieve that one goroutine fills from a file, and another empties, by turns.
type sifting struct {
	sieve
	full, emptied chan struct{}
	err           error // of the file
}

func (s *sifting) read(ctx context.Context, f *file, codec *snapshot.Codec) {
	defer close(s.full)
	s.err = f.eachBatch(codec, func(b txnlog.Batch) error {
		if err := s.add(ctx, b); err != nil || len(s.kept) < siftedAhead {
			return err
		}
		s.full <- struct{}{}
		select {
		case <-s.emptied:
		case <-ctx.Done():
		}
		return ctx.Err()
	})
}

// pourAll has the file read to its end even if the visits stop, so that a damaged one never answers.
func (s *sifting) pourAll() (stopped error) {
	for range s.full {
		if stopped == nil {
			stopped = s.pour()
		}
		s.kept = s.kept[:0]
		s.emptied <- struct{}{}
	}
	if err := cmp.Or(s.err, stopped); err != nil {
		return err
	}
	return s.pour()
}

func (r *Reader) runLive(ctx context.Context, s *scan) error {
	one := sieve{scan: *s}
	for reader := r.log.NewReader(s.after); s.after < s.through; {
		b, err := reader.Next()
		if errors.Is(err, io.EOF) {
			file, offset := reader.Position()
			return vfs.Corruptf(file, offset, "the log ends before zxid %v", s.through)
		}
		if err == nil {
			err = one.add(ctx, b)
		}
		if err == nil {
			err = one.pour()
		}
		if err != nil {
			return err
		}
		s.after = b.Last
	}
	return nil
}
