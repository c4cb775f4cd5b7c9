package admin

import (
	"errors"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/zabra/zabra/internal/store"
	"github.com/zabra/zabra/wire"
)

// feedInterval is how often a feed looks at the log. So a write does no work for it.
const feedInterval = 100 * time.Millisecond

// logFeed is one request for backup_log.
type logFeed struct {
	*Monitor
	call  *call
	began time.Time
	log   *store.Feed
	// A caller with a guard was let in only because no node is closed to it. That is
	// known of the present alone, so it gets nothing from before judged.
	judged wire.Zxid
}

// backupLog streams the committed batches after a zxid, or from now, until the caller leaves.
func (t *transfers) backupLog(c *call) (fields, error) {
	if err := admit(t.server.Config.Admin.Snapshot, "admin.snapshot.enabled", nil); err != nil {
		return nil, err
	}
	if !c.Serving {
		return nil, failure(http.StatusServiceUnavailable, notServing)
	}
	f := &logFeed{Monitor: t.Monitor, call: c, began: time.Now(), judged: c.tree.Applied()}
	if err := f.open(); err != nil {
		return nil, err
	}
	c.w.Header().Set("Content-Type", "application/octet-stream")
	if err := f.run(impatientWriter{c.w, stallLimit}); c.r.Context().Err() == nil {
		t.server.Logger.Info("ending a continuous backup's stream", "client", c.r.RemoteAddr, "cause", err)
	}
	panic(http.ErrAbortHandler)
}

func (f *logFeed) open() (err error) {
	c, data, query := f.call, f.server.Replica().Store(), f.call.r.URL.Query()
	if query.Has("after") {
		after, afterErr := strconv.ParseUint(query.Get("after"), 0, 63)
		ensemble, ensembleErr := strconv.ParseUint(query.Get("ensemble"), 0, 64)
		checksum, checksumErr := strconv.ParseUint(query.Get("checksum"), 0, 32)
		switch {
		case errors.Join(afterErr, ensembleErr, checksumErr) != nil:
			return failure(http.StatusBadRequest, "after, ensemble and checksum go together, and are numbers")
		case ensemble != c.Ensemble:
			return failure(http.StatusGone, "it belongs to another ensemble")
		case c.guard != nil && wire.Zxid(after) < f.judged:
			return failure(http.StatusGone, "while / is open to all, the past of the log is only for a superuser or the server's own machine")
		}
		f.log, err = data.ResumeFeed(wire.Zxid(after), uint32(checksum))
	} else {
		f.log, err = data.NewFeed(f.judged)
	}
	if errors.Is(err, store.ErrPurged) || errors.Is(err, store.ErrDiverged) {
		return statusError{http.StatusGone, err}
	} else if err != nil {
		return statusError{http.StatusServiceUnavailable, err}
	}
	return nil
}

func (f *logFeed) run(out io.Writer) error {
	guard := f.call.guard
	if guard != nil {
		out = guardedWriter{out, guard, f.Monitor}
	}
	writer, err := f.log.NewWriter(out)
	if err != nil {
		return err
	}
	pace := time.NewTicker(feedInterval)
	defer pace.Stop()
	for ctx := f.call.r.Context(); ctx.Err() == nil; {
		e, more, err := f.next()
		if err != nil {
			return err
		}
		if guard != nil {
			e.DropBefore(f.judged)
		}
		if guard == nil || e.After >= f.judged {
			if err := errors.Join(writer.WritePiece(e.Encode()), http.NewResponseController(f.call.w).Flush()); err != nil {
				return err
			}
		}
		if !more {
			select {
			case <-pace.C:
			case <-ctx.Done():
			}
		}
	}
	return nil
}

func (f *logFeed) next() (e *store.Excerpt, more bool, err error) {
	elapsed, status := time.Since(f.began), f.server.Replica().Status()
	if !status.Serving || f.server.Hub.Tree() != f.call.tree {
		return nil, false, errors.New("this member has stopped serving")
	}
	// What the tree has applied is committed, and is what the caller's rights are judged by.
	if e, more, err = f.log.Next(status.Applied); err != nil {
		return nil, false, err
	}
	e.Ensemble, e.Lag, e.Complete = status.Ensemble, status.Lag, -1
	if e.Last >= status.Applied {
		e.Complete = elapsed - status.Lag
	}
	return e, more, f.checkRights()
}

// checkRights holds each excerpt to the rule that let the caller in.
func (f *logFeed) checkRights() error {
	v, err := f.identify(f.call.r)
	if err == nil && (!v.ownsRoot() || f.call.guard == nil && !f.reachesAll(f.call.r, v)) {
		return errors.New("the caller's rights on / have changed")
	}
	return err
}
