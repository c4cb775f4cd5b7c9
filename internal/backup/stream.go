package backup

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/zabra/zabra/internal/era"
	"github.com/zabra/zabra/internal/store"
	"github.com/zabra/zabra/snapshot"
	"github.com/zabra/zabra/wire"
)

const (
	// answerLimit allows for a member that has to judge every node of a large tree first.
	answerLimit = 30 * time.Second
	// searchGrace is the head start of the members that can go on without a gap, and do not lag.
	searchGrace = time.Second
	// A member is asked again after a pause that doubles between these.
	shortestPause, longestPause = 25 * time.Millisecond, 400 * time.Millisecond
	refusedPause                = 5 * time.Second
)

// What a Member's errors match, if they are of these kinds.
var (
	ErrGone    = errors.New("cannot go on from there")
	ErrRefused = errors.New("refused")
)

// Member is the admin port of one server.
type Member struct {
	Name string
	// Call runs a command. The caller closes the result.
	Call func(ctx context.Context, command string) (io.ReadCloser, error)
}

// position is the end of the log that the backup has.
type position struct {
	known    bool
	ensemble uint64
	zxid     wire.Zxid
	checksum uint32 // of the last batch, or 0
}

// stream is one member's feed.
type stream struct {
	member   *Member
	asked    time.Time
	first    *store.Excerpt
	excerpts chan *store.Excerpt // closed at the end; when it is full, the member waits
	err      error               // why it ended
	ctx      context.Context     // ends with close
	close    context.CancelFunc
	gap      error // why it does not go on from the backup's position
}

// openStream returns once the first excerpt has come. The stream outlives ctx.
func openStream(ctx context.Context, m *Member, from position) (*stream, error) {
	s := &stream{member: m, asked: time.Now(), excerpts: make(chan *store.Excerpt, 16)}
	s.ctx, s.close = context.WithCancel(context.WithoutCancel(ctx))
	command := "backup_log"
	if from.known {
		command += fmt.Sprintf("?after=%v&ensemble=%#x&checksum=%#x", from.zxid, from.ensemble, from.checksum)
	}
	go func() {
		defer close(s.excerpts)
		s.err = s.receive(command)
	}()
	err := errors.New("no answer")
	select {
	case s.first = <-s.excerpts:
		if s.first != nil {
			return s, nil
		}
		err = s.err
	case <-time.After(answerLimit):
	case <-ctx.Done():
	}
	s.close()
	return nil, err
}

func (s *stream) receive(command string) error {
	body, err := s.member.Call(s.ctx, command)
	if err != nil {
		return err
	}
	defer body.Close()
	_, err = snapshot.Load(body, "the stream", codec, 1, func(piece []byte) error {
		e, err := store.DecodeExcerpt(bytes.Clone(piece))
		if err != nil {
			return err
		}
		select {
		case s.excerpts <- e:
			return nil
		case <-s.ctx.Done():
			return s.ctx.Err()
		}
	})
	if err == nil || store.IsCorruption(err) {
		return errors.New("the stream broke off")
	}
	return err
}

// search asks all members at once, so that a frozen one delays nothing.
type search struct {
	from position
	// picky takes no gap and no lag, since there is a stream to fall back on.
	picky  bool
	failed func(*Member, error)
}

// run returns nil if ctx ends first.
func (s search) run(ctx context.Context, members []*Member) (found *stream) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	settleAt := time.Now()
	if len(members) > 1 {
		settleAt = settleAt.Add(searchGrace)
	}
	var asking sync.WaitGroup
	var first sync.Once
	for _, m := range members {
		asking.Go(func() {
			for pause := shortestPause; ctx.Err() == nil; pause = min(2*pause, longestPause) {
				opened, err := s.ask(ctx, m, !s.picky && !time.Now().Before(settleAt))
				if err == nil {
					if first.Do(func() { found = opened; cancel() }); found != opened {
						opened.close()
					}
					return
				}
				if ctx.Err() == nil {
					s.failed(m, err)
				}
				if errors.Is(err, ErrRefused) {
					pause = refusedPause
				}
				sleep(ctx, pause)
			}
		})
	}
	asking.Wait()
	return found
}

func (s search) ask(ctx context.Context, m *Member, settle bool) (*stream, error) {
	opened, err := openStream(ctx, m, s.from)
	if gap := err; settle && errors.Is(gap, ErrGone) {
		if opened, err = openStream(ctx, m, position{}); err == nil {
			opened.gap = gap
		}
	}
	if err != nil {
		return nil, err
	}
	if opened.gap != nil {
		err = s.from.mayJumpTo(opened.first)
	} else if !settle && opened.first.Lag > patience {
		err = errors.New("it lags")
	}
	if err != nil {
		opened.close()
		return nil, err
	}
	return opened, nil
}

// mayJumpTo lets the backup follow a restore or a forced vote, which begin a later era. Servers
// that were started empty, or are the wrong ones, must not become its newest state and age out the rest.
func (p position) mayJumpTo(e *store.Excerpt) error {
	if e.After > p.zxid && (e.Ensemble == p.ensemble || !era.Same(e.After.Epoch(), p.zxid.Epoch())) {
		return nil
	}
	return fmt.Errorf("%w: its data, at zxid %v, does not descend from the backup's, at %v; restore the backup there, or back up to another place", ErrRefused, e.After, p.zxid)
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
