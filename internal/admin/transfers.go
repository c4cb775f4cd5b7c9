package admin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/zabra/zabra/internal/store"
	"github.com/zabra/zabra/internal/zookeeper/apache"
	"github.com/zabra/zabra/internal/zookeeper/member"
	"github.com/zabra/zabra/tree"
)

// transfers serves the commands that move a whole tree.
type transfers struct {
	*Monitor
	snapshots, restores *rate.Limiter
}

func newTransfers(m *Monitor) *transfers {
	every := rate.Every(m.server.Config.Admin.RateLimit)
	return &transfers{m, rate.NewLimiter(every, 1), rate.NewLimiter(every, 1)}
}

func admit(enabled bool, setting string, limiter *rate.Limiter) error {
	switch {
	case !enabled:
		return failure(http.StatusServiceUnavailable, "this command is turned off by %s", setting)
	case limiter != nil && !limiter.Allow():
		return failure(http.StatusTooManyRequests, "too soon after the last one: see admin.rateLimiterIntervalInMS")
	}
	return nil
}

func (t *transfers) sendBackup(c *call, w io.Writer) error {
	if c.guard != nil {
		w = guardedWriter{w, c.guard, t.Monitor}
	}
	sender := t.server.Replica().Store().NewBackup(c.tree, w)
	defer sender.Close()
	return sender.Run(c.r.Context())
}

// backup streams Zabra's own format, which needs no second copy of the tree.
func (t *transfers) backup(c *call) (fields, error) {
	if err := admit(t.server.Config.Admin.Snapshot, "admin.snapshot.enabled", nil); err != nil {
		return nil, err
	}
	c.w.Header().Set("Content-Type", "application/octet-stream")
	return nil, t.endStream(t.sendBackup(c, impatientWriter{c.w, stallLimit}))
}

// endStream breaks the connection after a failure, since the status has been sent.
func (t *transfers) endStream(err error) error {
	if err != nil {
		t.server.Logger.Warn("a copy of the data was not sent whole", "error", err)
		panic(http.ErrAbortHandler)
	}
	return errStreamed
}

// frozenCopy is the tree at one zxid. ZooKeeper's format has no room for the
// log that would make a fuzzy copy exact.
func (t *transfers) frozenCopy(c *call) (*tree.Tree, error) {
	r, w := io.Pipe()
	sent := make(chan error, 1)
	go func() {
		err := t.sendBackup(c, w)
		w.CloseWithError(err)
		sent <- err
	}()
	frozen, err := store.LoadBackup(r, "the live tree", t.server.StoreOptions)
	r.CloseWithError(err)
	return frozen, errors.Join(err, <-sent)
}

type byteCounter int64

func (n *byteCounter) Write(p []byte) (int, error) {
	*n += byteCounter(len(p))
	return len(p), nil
}

func (t *transfers) snapshot(c *call) (fields, error) {
	if err := admit(t.server.Config.Admin.Snapshot, "admin.snapshot.enabled", t.snapshots); err != nil {
		return nil, err
	}
	header := c.w.Header()
	if streaming := c.r.URL.Query().Get("streaming"); streaming != "" && !strings.EqualFold(streaming, "true") {
		info, err := t.server.Replica().Snapshot(c.r.Context())
		if err != nil {
			return nil, statusError{http.StatusInternalServerError, err}
		}
		header.Set("last_zxid", info.Zxid.String())
		return nil, nil
	}
	frozen, err := t.frozenCopy(c)
	var size byteCounter
	if err == nil {
		err = apache.WriteRestorable(&size, frozen)
	}
	if err != nil {
		return nil, statusError{http.StatusInternalServerError, err}
	}
	// Assigned directly, to keep ZooKeeper's spelling.
	header["last_zxid"], header["snapshot_size"] = []string{frozen.Applied().String()}, []string{fmt.Sprint(size)}
	header.Set("Content-Length", strconv.FormatInt(int64(size), 10))
	header.Set("Content-Type", "application/octet-stream")
	return nil, t.endStream(apache.WriteRestorable(c.w, frozen))
}

func (t *transfers) restore(c *call) (fields, error) {
	if err := admit(t.server.Config.Admin.Restore, "admin.restore.enabled", nil); err != nil {
		return nil, err
	}
	restored, err := apache.ReadSnapshot(c.r.Body, "the request's body", apache.Options{Warn: func(text string) { t.server.Logger.Warn(text) }})
	if err != nil {
		return nil, statusError{http.StatusBadRequest, err}
	}
	// The body took as long as the caller liked, and ACLs may have changed meanwhile.
	if err := t.authorizeOperator(c, replacesTree); err != nil {
		t.logRefusal(c, "restore", replacesTree, err)
		return nil, err
	}
	if err := admit(true, "", t.restores); err != nil {
		return nil, err
	}
	zxid, err := t.server.Restore(restored)
	if err != nil {
		return nil, statusError{http.StatusInternalServerError, err}
	}
	return fields{{"last_zxid", zxid}}, nil
}

func (m *Monitor) transferLeader(c *call) (fields, error) {
	const patience = 30 * time.Second
	to, err := member.ParseID(c.r.URL.Query().Get("to"))
	if err != nil {
		return nil, failure(http.StatusBadRequest, "to: %w", err)
	}
	ctx, cancel := context.WithTimeout(c.r.Context(), patience)
	defer cancel()
	if err := m.server.Replica().TransferLeadership(ctx, to); err != nil {
		return nil, statusError{http.StatusConflict, err}
	}
	return fields{{"leader_id", to}}, nil
}
