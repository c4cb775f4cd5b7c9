package conn

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/zabra/zabra/internal/zookeeper/config"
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

// throttle passes each message a few times, then once a second, so that no
// client can fill the log or hide another kind of trouble in it.
type throttle struct {
	slog.Handler
	limiters *sync.Map // message to *rate.Limiter
}

func newThrottle(next slog.Handler) slog.Handler { return throttle{next, new(sync.Map)} }

func (t throttle) Handle(ctx context.Context, record slog.Record) error {
	const burst = 5
	limiter, _ := t.limiters.LoadOrStore(record.Message, rate.NewLimiter(rate.Every(time.Second), burst))
	if !limiter.(*rate.Limiter).Allow() {
		return nil
	}
	return t.Handler.Handle(ctx, record)
}

func (t throttle) WithAttrs(attrs []slog.Attr) slog.Handler {
	return throttle{t.Handler.WithAttrs(attrs), t.limiters}
}

func (t throttle) WithGroup(name string) slog.Handler {
	return throttle{t.Handler.WithGroup(name), t.limiters}
}
