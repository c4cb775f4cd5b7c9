// Package logqueue keeps a log on a disk that hangs from stopping those who
// write to it, who may hold locks that others need.
//
// One goroutine writes the records, in order. A caller waits for its own, so
// that a line is normally out when the call returns, but only briefly, and not
// at all once the writer is known to be stuck. When the queue is full, records
// are dropped, and a warning in their place says how many.
package logqueue

import (
	"context"
	"log/slog"
	"slices"
)

// Handler is a slog.Handler that writes to another through a queue. It is safe
// for concurrent use.
type Handler struct {
	next  slog.Handler
	queue *queue // shared with the handlers derived from this one
}

// New starts the goroutine that writes to next. Close ends it.
func New(next slog.Handler) *Handler { return &Handler{next, startQueue(next)} }

// Enabled asks the next handler.
func (h *Handler) Enabled(ctx context.Context, level slog.Level) bool {
	return h.next.Enabled(ctx, level)
}

// Handle queues the record, and returns the next handler's error if that comes
// in time. LogValuers are resolved at once. Other values may be formatted after
// it has returned, so what they point to must not change.
func (h *Handler) Handle(ctx context.Context, record slog.Record) error {
	return h.queue.submit(&entry{ctx: ctx, handler: h.next, record: detach(record)})
}

// WithAttrs returns a handler on the same queue.
func (h *Handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return &Handler{h.next.WithAttrs(attrs), h.queue}
}

// WithGroup returns a handler on the same queue.
func (h *Handler) WithGroup(name string) slog.Handler {
	return &Handler{h.next.WithGroup(name), h.queue}
}

// Close waits until the queue is written, however long that takes. From its call
// on, records go straight to the next handler. It may be called more than once.
func (h *Handler) Close() { h.queue.close() }

// detach copies a record, and resolves it while its caller still holds the locks
// that a LogValuer may rely on.
func detach(record slog.Record) slog.Record {
	detached := slog.NewRecord(record.Time, record.Level, record.Message, record.PC)
	for attr := range record.Attrs {
		detached.AddAttrs(resolve(attr))
	}
	return detached
}

func resolve(attr slog.Attr) slog.Attr {
	attr.Value = attr.Value.Resolve()
	if attr.Value.Kind() == slog.KindGroup {
		members := slices.Clone(attr.Value.Group())
		for i, member := range members {
			members[i] = resolve(member)
		}
		attr.Value = slog.GroupValue(members...)
	}
	return attr
}
