package logqueue

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// disk is a log file whose writes can take time, hang or fail.
type disk struct {
	latency time.Duration
	failure error

	mu      sync.Mutex
	thawed  chan struct{}
	written []string
}

func (d *disk) freeze() (thaw func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	thawed := make(chan struct{})
	d.thawed = thawed
	return func() { close(thawed) }
}

func (d *disk) Write(line []byte) (int, error) {
	d.mu.Lock()
	thawed := d.thawed
	d.mu.Unlock()
	if thawed != nil {
		<-thawed
	}
	<-time.After(d.latency)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.written = append(d.written, strings.TrimSpace(string(line)))
	return len(line), d.failure
}

func (d *disk) lines() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.written)
}

func (d *disk) expect(t *testing.T, want ...string) {
	t.Helper()
	if got := d.lines(); !slices.Equal(got, want) {
		t.Errorf("the log has %d lines, ending %q; want %d, ending %q", len(got), got[max(0, len(got)-3):], len(want), want[max(0, len(want)-3):])
	}
}

// onDisk runs test on a fake clock, and fails if it leaves a goroutine.
func onDisk(t *testing.T, test func(t *testing.T, d *disk, h *Handler, log *slog.Logger)) {
	synctest.Test(t, func(t *testing.T) {
		d := &disk{latency: time.Millisecond}
		h := New(slog.NewTextHandler(d, &slog.HandlerOptions{ReplaceAttr: func(_ []string, attr slog.Attr) slog.Attr {
			if attr.Key == slog.TimeKey || attr.Key == slog.LevelKey {
				return slog.Attr{}
			}
			return attr
		}}))
		defer h.Close()
		test(t, d, h, slog.New(h))
	})
}

func timed(f func()) time.Duration {
	began := time.Now()
	f()
	return time.Since(began)
}

func TestLineIsOutWhenHandleReturns(t *testing.T) {
	onDisk(t, func(t *testing.T, d *disk, h *Handler, log *slog.Logger) {
		var callers sync.WaitGroup
		for i := range 10 {
			callers.Go(func() {
				log.Info("line", "n", i)
				if !slices.Contains(d.lines(), fmt.Sprint("msg=line n=", i)) {
					t.Errorf("line %d is not out", i)
				}
			})
		}
		callers.Wait()
		d.failure = errors.New("no space")
		if err := h.Handle(t.Context(), slog.Record{}); !errors.Is(err, d.failure) {
			t.Errorf("Handle returned %v", err)
		}
	})
}

func TestOnlyTheFirstLineWaitsForAHungDisk(t *testing.T) {
	onDisk(t, func(t *testing.T, d *disk, _ *Handler, log *slog.Logger) {
		thaw := d.freeze()
		first := timed(func() { log.Info("first") })
		later := timed(func() {
			log.With("a", 1).Info("second")
			log.WithGroup("g").Info("third", "b", 2)
			log.Debug("disabled")
		})
		if first != 50*time.Millisecond || later != 0 {
			t.Errorf("waited %v, and then %v", first, later)
		}
		thaw()
		<-time.After(time.Second)
		log.Info("recovered")
		d.expect(t, "msg=first", "msg=second a=1", "msg=third g.b=2", "msg=recovered")
	})
}

func TestOverflowIsCountedInOneWarning(t *testing.T) {
	onDisk(t, func(t *testing.T, d *disk, h *Handler, log *slog.Logger) {
		thaw := d.freeze()
		var want []string
		for i := range maxQueued + 7 {
			log.WithGroup("g").Info("line", "n", i)
			want = append(want, fmt.Sprint("msg=line g.n=", i))
		}
		thaw()
		h.Close()
		d.expect(t, append(want[:maxQueued], `msg="dropped log lines while the log could not be written" count=7`)...)
	})
}

type gauge struct{ value int }

func (g *gauge) LogValue() slog.Value { return slog.IntValue(g.value) }

func TestValuesAreResolvedByTheCaller(t *testing.T) {
	onDisk(t, func(t *testing.T, d *disk, h *Handler, log *slog.Logger) {
		thaw := d.freeze()
		log.Info("first")
		g := &gauge{1}
		log.Info("second", "top", g, slog.Group("in", "nested", g))
		g.value = 2
		thaw()
		h.Close()
		d.expect(t, "msg=first", "msg=second top=1 in.nested=1")
	})
}

func TestCloseDrainsAndThenStepsAside(t *testing.T) {
	onDisk(t, func(t *testing.T, d *disk, h *Handler, log *slog.Logger) {
		thaw := d.freeze()
		log.Info("before")
		log.Info("queued")
		time.AfterFunc(time.Hour, thaw)
		h.Close()
		d.expect(t, "msg=before", "msg=queued")

		d.latency = time.Minute
		log.With("a", 1).Info("after")
		d.expect(t, "msg=before", "msg=queued", "msg=after a=1")
	})
}
