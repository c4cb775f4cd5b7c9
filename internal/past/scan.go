package past

import (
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
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/txnlog"
	"github.com/zabra/zabra/wire"
)

// filesAtOnce are sifted side by side.
const filesAtOnce = 2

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
	err    error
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
	var sieves [filesAtOnce]sieve
	for group := range slices.Chunk(unbroken, filesAtOnce) {
		var sifting sync.WaitGroup
		for i, f := range group {
			one := &sieves[i]
			one.scan = *s
			sifting.Go(func() { one.err = f.eachBatch(r.keeper.codec, func(b txnlog.Batch) error { return one.add(ctx, b) }) })
		}
		sifting.Wait()
		for i, f := range group {
			if err := sieves[i].err; err != nil {
				return err
			}
			if err := sieves[i].pour(); err != nil {
				return err
			}
			s.after = f.end
		}
	}
	return nil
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
