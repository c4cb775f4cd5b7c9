package conn

import (
	"cmp"
	"context"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/zabra/zabra/internal/zookeeper/config"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

func (c *Conn) log() *slog.Logger {
	logger := c.hub.logger.With("client", c.link.RemoteAddr().String())
	if c.listed.Load() {
		logger = logger.With("session", c.session)
	}
	return logger
}

func (c *Conn) logLimit(limit config.Limit[int], message string, details ...any) {
	c.log().Warn(message, append(details, "limit", limit.Value, "raise", limit.Setting)...)
}

func (c *Conn) logHandshakeLimit() {
	c.hub.incidents.handshakeTimeout.Add(1)
	limit := c.hub.options.Limits.Handshake
	c.log().Warn("closing a client that did not complete a handshake in time", "limit", limit.Value, "raise", limit.Setting)
}

func (c *Conn) logLargeReply(path string, size int) {
	c.log().Warn("a reply is too large for a Java client with the default jute.maxbuffer",
		"path", loggable(path), "bytes", size, "limit", wire.DefaultMaxFrame)
}

// loggable copies a client's text, which may be borrowed and a megabyte long.
func loggable(text string) string {
	const longest = 512
	if len(text) > longest {
		return text[:longest] + "..."
	}
	return strings.Clone(text)
}

// logIfSlow takes the last of the requests that were timed together. A write
// keeps no body, so its path comes from its effects.
func (c *Conn) logIfSlow(took time.Duration, r request, effects []tree.Effect) {
	limit := &c.hub.options.Limits.SlowRequest
	if limit.Value == 0 || took < limit.Value {
		return
	}
	path := ""
	for first := range r.parts {
		path = first.path
		break
	}
	if len(effects) > 0 {
		path = cmp.Or(path, effects[0].Path)
	}
	c.log().Warn("a request was slow", "operation", r.op.String(), "path", loggable(path),
		"took", took.Round(time.Millisecond), "limit", limit.Value, "raise", limit.Setting)
}

func (c *Conn) logSlowJob(r request, arrived time.Duration) { c.logIfSlow(c.hub.now()-arrived, r, nil) }

// How often each message may be logged.
const (
	warningsAtOnce, warningsEachSecond         = 5, 1
	sessionLinesAtOnce, sessionLinesEachSecond = 100, 10
)

// throttle bounds the rate of each message, so that no client can fill the log or
// hide another kind of trouble in it. The next line to pass says how many did not.
type throttle struct {
	slog.Handler
	eachSecond rate.Limit
	atOnce     int
	allowances *sync.Map // message to *allowance
}

type allowance struct {
	*rate.Limiter
	skipped atomic.Int64
}

func newThrottle(next slog.Handler, eachSecond rate.Limit, atOnce int) slog.Handler {
	return throttle{next, eachSecond, atOnce, new(sync.Map)}
}

func (t throttle) Handle(ctx context.Context, record slog.Record) error {
	found, _ := t.allowances.LoadOrStore(record.Message, &allowance{Limiter: rate.NewLimiter(t.eachSecond, t.atOnce)})
	a := found.(*allowance)
	if !a.Allow() {
		a.skipped.Add(1)
		return nil
	}
	if skipped := a.skipped.Swap(0); skipped > 0 {
		record = record.Clone()
		record.AddAttrs(slog.Int64("skipped", skipped))
	}
	return t.Handler.Handle(ctx, record)
}

func (t throttle) WithAttrs(attrs []slog.Attr) slog.Handler {
	t.Handler = t.Handler.WithAttrs(attrs)
	return t
}

func (t throttle) WithGroup(name string) slog.Handler {
	t.Handler = t.Handler.WithGroup(name)
	return t
}
