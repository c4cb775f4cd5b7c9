package past

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/zabra/zabra/internal/moment"
	"github.com/zabra/zabra/internal/store"
	"github.com/zabra/zabra/internal/vfs"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/txnlog"
	"github.com/zabra/zabra/wire"
)

// Reader answers one question.
type Reader struct {
	keeper *Keeper
	store  *store.Store
	tree   *tree.Tree

	// These are set anew for each attempt.
	log    *txnlog.Log
	spans  []span // oldest first
	memory account
}

// NewReader joins what is kept to what a store still has, and to the tree that it has led to.
func (k *Keeper) NewReader(s *store.Store, live *tree.Tree) *Reader {
	return &Reader{keeper: k, store: s, tree: live}
}

// span is an unbroken run of the log, and the snapshots from which it can be replayed.
type span struct {
	history string
	bases   []file // oldest first; one without a path is the empty tree
	end     wire.Zxid
	live    bool // it goes on in the store's own log, and ends now
}

// errMoved says that files went while they were being read.
var errMoved = errors.New("the oldest history was dropped while it was being read; ask again, or about a later moment")

// answer runs a question in its turn, and again if files have moved under it.
func answer[T any](ctx context.Context, r *Reader, turn *turn, question func() (T, error)) (result T, err error) {
	select {
	case turn.taken <- struct{}{}:
		defer func() { <-turn.taken }()
	case <-ctx.Done():
		return result, ctx.Err()
	}
	for range 3 {
		r.memory = account{keeper: r.keeper, turn: turn, spare: r.spareMemory()}
		if err = r.survey(ctx); err == nil {
			result, err = question()
		}
		err = cmp.Or(r.memory.err, err)
		if r.memory.release(&r.memory.working); err != nil {
			r.memory.release(&r.memory.answering)
		}
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, txnlog.ErrClosed) {
			err = errMoved
		}
		if !errors.Is(err, errMoved) {
			break
		}
	}
	if vfs.IsCorruption(err) {
		err = fmt.Errorf("cannot read the history: %w; ask another member, or about a later moment", err)
	}
	return result, err
}

// survey looks at the store first, so that a file which it purges meanwhile is found among those kept.
func (r *Reader) survey(ctx context.Context) error {
	applied := r.tree.Applied()
	current, log, snapshots, err := r.store.Current()
	if err != nil {
		return err
	}
	const patience = 2 * time.Second // A tree may be ahead of its own member's log.
	for began := time.Now(); log.Last() < applied && time.Since(began) < patience && ctx.Err() == nil; {
		time.Sleep(store.LogBehindPause)
	}
	own := []file{{kind: segmentFile, start: log.Base(), end: min(applied, log.Last())}}
	for _, s := range snapshots {
		if f := (file{kind: snapshotFile, start: s.Start, end: s.End, path: s.Path}); f.stat() == nil {
			own = append(own, f)
		}
	}
	names, err := r.keeper.options.histories()
	if err != nil {
		return err
	}
	directoryID, _, _ := strings.Cut(current, "-")
	names = slices.DeleteFunc(names, func(name string) bool { return name == current || !strings.HasPrefix(name, directoryID) })
	r.log, r.spans = log, nil
	for _, name := range append(names, current) {
		files, err := r.keeper.list(name)
		if err != nil {
			return err
		}
		if name == current {
			files = append(files, own...)
		}
		r.addSpans(name, files, own[0].end)
	}
	if len(r.spans) == 0 || r.spans[len(r.spans)-1].history != current || r.spans[len(r.spans)-1].end != own[0].end {
		return errMoved
	}
	r.spans[len(r.spans)-1].live = true
	return nil
}

func (r *Reader) addSpans(history string, files []file, now wire.Zxid) {
	slices.SortFunc(files, func(a, b file) int { return cmp.Compare(a.start, b.start) })
	var runs []file
	for _, f := range files {
		switch last := len(runs) - 1; {
		case f.kind == snapshotFile:
		case last >= 0 && f.start <= runs[last].end:
			runs[last].end = max(runs[last].end, f.end)
		default:
			runs = append(runs, f)
		}
	}
	for _, run := range runs {
		s := span{history: history, end: min(run.end, now)}
		for _, f := range files {
			if f.kind == snapshotFile && f.start >= run.start && f.end <= s.end {
				s.bases = append(s.bases, f)
			}
		}
		if run.start == 0 && (len(s.bases) == 0 || s.bases[0].start > 0) {
			s.bases = slices.Insert(s.bases, 0, file{})
		}
		if len(s.bases) == 0 {
			continue
		}
		// Where two histories overlap, the later one counts.
		r.spans = slices.DeleteFunc(r.spans, func(earlier span) bool { return earlier.bases[0].end >= s.bases[0].end })
		for i := range r.spans {
			r.spans[i].end = min(r.spans[i].end, s.bases[0].end)
		}
		r.spans = append(r.spans, s)
	}
}

// precedes reports whether a replay from a base can arrive at a moment. A snapshot is written after its last transaction.
func (f *file) precedes(at moment.Moment) bool {
	return f.path == "" || at.Includes(f.end, f.written.UnixMilli()+1)
}

// Span is a part of the past that a member can tell of.
type Span struct {
	From    string    `json:"fromZxid"`
	Through string    `json:"throughZxid"`
	Since   time.Time `json:"since,omitzero"` // zero if it begins with the empty tree
}

// Reach is all of those parts, oldest first. Between two is a gap.
type Reach []Span

func (r *Reader) reach() (reach Reach) {
	for _, s := range r.spans {
		reach = append(reach, Span{s.bases[0].end.String(), s.end.String(), s.bases[0].written.UTC()})
	}
	return reach
}

func (reach Reach) String() string {
	var text strings.Builder
	for i, s := range reach {
		from := "the beginning"
		if !s.Since.IsZero() {
			from = fmt.Sprintf("%v (zxid %s)", moment.Moment{Time: s.Since.Add(time.Millisecond)}, s.From)
		}
		if i == 0 {
			fmt.Fprint(&text, "this member's history reaches back to ", from)
		} else {
			fmt.Fprintf(&text, ", with a gap from zxid %s to %s", reach[i-1].Through, from)
		}
	}
	return text.String()
}
