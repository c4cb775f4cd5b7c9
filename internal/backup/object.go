package backup

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/zabra/zabra/internal/store"
	"github.com/zabra/zabra/snapshot"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

type kind string

const (
	kindSnapshot kind = "snapshot"
	kindLog      kind = "log"
	kindGap      kind = "gap"

	objectName = "%016x-%016x.%016x.%d"
)

var codec = snapshot.NewCodec(0)

// object is what a name says. It covers the zxids after one through another, which in a snapshot are equal.
type object struct {
	kind        kind
	after, last wire.Zxid
	ensemble    uint64
	millis      int64 // of a log's latest transaction; otherwise when it was taken
	size        int64
}

func (o object) name() string {
	return string(o.kind) + "." + fmt.Sprintf(objectName, uint64(o.after), uint64(o.last), o.ensemble, o.millis)
}

func (o object) time() time.Time { return time.UnixMilli(o.millis).UTC() }

func parseName(name string) (o object, ok bool) {
	prefix, rest, _ := strings.Cut(name, ".")
	_, err := fmt.Sscanf(rest, objectName, &o.after, &o.last, &o.ensemble, &o.millis)
	o.kind = kind(prefix)
	return o, err == nil && o.name() == name
}

// putStream stores a small object in the snapshot format.
func putStream(ctx context.Context, place Place, name string, start, end wire.Zxid, pieces ...[]byte) error {
	var content bytes.Buffer
	w, err := snapshot.NewWriter(&content, codec, start)
	if err != nil {
		return err
	}
	for _, piece := range pieces {
		if err := w.WritePiece(piece); err != nil {
			return err
		}
	}
	if _, err := w.Finish(end); err != nil {
		return err
	}
	return place.Put(ctx, name, io.NewSectionReader(bytes.NewReader(content.Bytes()), 0, int64(content.Len())))
}

// read runs a reader over an object, which it must use up. The title is for errors.
func read(ctx context.Context, place Place, name string, use func(in io.Reader, title string) error) error {
	title := strings.TrimSuffix(place.String(), "/") + "/" + name
	content, err := place.Open(ctx, name)
	if err != nil {
		return err
	}
	defer content.Close()
	in := bufio.NewReader(content)
	if err := use(in, title); err != nil {
		return err
	}
	if _, err := in.ReadByte(); err == nil {
		return fmt.Errorf("damaged data in %s: stray bytes follow its end", title)
	} else if !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

func readStream(ctx context.Context, place Place, name string) (pieces [][]byte, info snapshot.Info, err error) {
	err = read(ctx, place, name, func(in io.Reader, title string) (err error) {
		info, err = snapshot.Load(in, title, codec, 1, func(piece []byte) error {
			pieces = append(pieces, bytes.Clone(piece))
			return nil
		})
		return err
	})
	return pieces, info, err
}

func (o object) misnamed(place Place) error {
	return fmt.Errorf("damaged data in %v: %s does not hold what its name says", place, o.name())
}

func putLog(ctx context.Context, place Place, excerpts []*store.Excerpt) error {
	o := object{kind: kindLog, after: excerpts[0].After}
	var pieces [][]byte
	for _, e := range excerpts {
		err := e.Transactions(func(txn *tree.Txn) error { o.millis = max(o.millis, txn.Time); return nil })
		if err != nil {
			return err
		}
		o.last, o.ensemble, pieces = e.Last, e.Ensemble, append(pieces, e.Encode())
	}
	return putStream(ctx, place, o.name(), o.after, o.last, pieces...)
}

func readLog(ctx context.Context, place Place, o object) (excerpts []*store.Excerpt, err error) {
	pieces, _, err := readStream(ctx, place, o.name())
	if err != nil {
		return nil, err
	}
	reached := o.after
	for _, piece := range pieces {
		e, err := store.DecodeExcerpt(piece)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", o.name(), err)
		} else if e.After != reached || e.Ensemble != o.ensemble {
			return nil, o.misnamed(place)
		}
		reached, excerpts = e.Last, append(excerpts, e)
	}
	if reached != o.last || len(excerpts) == 0 {
		return nil, o.misnamed(place)
	}
	return excerpts, nil
}

func readSnapshot(ctx context.Context, place Place, o object) (t *tree.Tree, err error) {
	err = read(ctx, place, o.name(), func(in io.Reader, title string) (err error) {
		t, err = store.LoadBackup(in, title, store.Options{Codec: codec})
		return err
	})
	if err == nil && t.Applied() != o.last {
		return nil, o.misnamed(place)
	}
	return t, err
}

// verifySnapshot checks the checksums of both its streams, and builds no tree.
func verifySnapshot(ctx context.Context, place Place, o object) error {
	return read(ctx, place, o.name(), func(in io.Reader, title string) error {
		if _, err := snapshot.Verify(in, title); err != nil {
			return err
		}
		info, err := snapshot.Verify(in, title)
		if err == nil && info.End != o.last {
			return o.misnamed(place)
		}
		return err
	})
}
