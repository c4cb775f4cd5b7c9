package txnlog

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"testing"

	"github.com/zabra/zabra/internal/vfs"
	"github.com/zabra/zabra/wire"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func tiny(disk vfs.FS) Options {
	return Options{FS: disk, Dir: "/log", ID: 0x1122334455667788, SegmentSize: 512, SmallBatch: 100}
}

// batchAfter returns count transactions of an epoch, in a payload without zeros.
func batchAfter(last wire.Zxid, epoch wire.Epoch, count, size int) Batch {
	first := max(last, wire.NewZxid(epoch, 0)) + 1
	b := Batch{First: first, Last: first + wire.Zxid(count-1), Payload: make([]byte, size)}
	for i := range b.Payload {
		b.Payload[i] = byte(i+int(first)+int(epoch)*16) | 0x80
	}
	return b
}

// fill appends and syncs n batches of mixed sizes, none committed, with a new epoch now and then.
func fill(l *Log, n, scale int) (batches []Batch) {
	for i := range n {
		b := batchAfter(l.Last(), wire.Epoch(1+i/7), 1+i%3, scale*(i*37%150))
		check(l.Append(b, 0))
		must(l.Sync())
		batches = append(batches, b)
	}
	return batches
}

func readAll(l *Log, after wire.Zxid) (batches []Batch, err error) {
	for r := l.NewReader(after); ; {
		b, err := r.Next()
		if errors.Is(err, io.EOF) {
			return batches, nil
		}
		if err != nil {
			return batches, err
		}
		b.Payload = bytes.Clone(b.Payload)
		batches = append(batches, b)
	}
}

func same(a, b []Batch) bool {
	return slices.EqualFunc(a, b, func(a, b Batch) bool {
		return a.First == b.First && a.Last == b.Last && bytes.Equal(a.Payload, b.Payload)
	})
}

func expect(t *testing.T, l *Log, want []Batch) {
	t.Helper()
	if got, err := readAll(l, l.Base()); err != nil || !same(got, want) {
		t.Fatalf("read %d batches and %v, want %d batches", len(got), err, len(want))
	}
}

// reopen is what recovery does: it opens the log and reads all of it.
func reopen(o Options) (*Log, []Batch, error) {
	l, err := Open(o)
	if err != nil {
		return nil, nil, err
	}
	batches, err := readAll(l, l.Base())
	return l, batches, err
}
