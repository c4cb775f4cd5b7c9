package past

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/zabra/zabra/internal/vfs"
	"github.com/zabra/zabra/snapshot"
	"github.com/zabra/zabra/txnlog"
	"github.com/zabra/zabra/wire"
)

// A packed file is a stream in the snapshot format. Its pieces hold whole batches:
//
//	first zxid (8) | last zxid (8) | length (4) | payload
const (
	batchHeaderSize = 20
	pieceSize       = 512 << 10
	// restFactor holds packing to a fiftieth of a core. What it does not get to stays as it is.
	restFactor = 49
)

var le = binary.LittleEndian

type packer struct {
	*Keeper
	rest    func(ctx context.Context, worked time.Duration)
	damaged map[string]bool
}

func newPacker(k *Keeper) *packer {
	return &packer{Keeper: k, damaged: map[string]bool{}, rest: func(ctx context.Context, worked time.Duration) {
		select {
		case <-ctx.Done():
		case <-time.After(min(worked*restFactor, tendInterval)):
		}
	}}
}

// packAll takes the newest first, since the oldest may be dropped before it is done.
func (p *packer) packAll(ctx context.Context) error {
	for {
		f, err := p.newestSegment()
		if f == nil {
			return err
		}
		switch err := p.pack(ctx, f); {
		case vfs.IsCorruption(err):
			p.damaged[f.path] = true
			p.warn(err)
		case err != nil:
			return err
		}
	}
}

func (p *packer) newestSegment() (*file, error) {
	names, err := p.options.histories()
	for _, name := range slices.Backward(names) {
		files, err := p.list(name)
		if err != nil {
			return nil, err
		}
		for _, f := range slices.Backward(files) {
			if f.kind == segmentFile && !p.damaged[f.path] {
				return &f, nil
			}
		}
	}
	return nil, err
}

func (p *packer) pack(ctx context.Context, segment *file) error {
	dir, packed := filepath.Dir(segment.path), file{kind: packedFile, start: segment.start, end: segment.end}
	unfinished := filepath.Join(dir, unfinishedName)
	out, err := os.OpenFile(unfinished, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer os.Remove(unfinished)
	if err = p.write(ctx, out, segment); err == nil {
		err = out.Sync()
	}
	if err = errors.Join(err, out.Close(), os.Chtimes(unfinished, time.Time{}, segment.written)); err != nil {
		return err
	}
	if err := os.Rename(unfinished, filepath.Join(dir, packed.name())); err != nil {
		return err
	}
	p.additions.Add(1)
	if err := vfs.OS().SyncDir(dir); err != nil {
		return err
	}
	if err := os.Remove(segment.path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (p *packer) write(ctx context.Context, out io.Writer, segment *file) error {
	w, err := snapshot.NewWriter(out, p.codec, segment.start)
	if err != nil {
		return err
	}
	var piece []byte
	began := time.Now()
	err = segment.eachBatch(p.codec, func(b txnlog.Batch) error {
		piece = le.AppendUint64(le.AppendUint64(piece, uint64(b.First)), uint64(b.Last))
		piece = append(le.AppendUint32(piece, uint32(len(b.Payload))), b.Payload...)
		if len(piece) < pieceSize && b.Last < segment.end {
			return nil
		}
		err := w.WritePiece(piece)
		p.rest(ctx, time.Since(began))
		piece, began = piece[:0], time.Now()
		_, gone := os.Stat(segment.path) // While it is open, its blocks cannot yield to a short disk.
		return errors.Join(err, gone, ctx.Err())
	})
	if err == nil {
		_, err = w.Finish(segment.end)
	}
	return err
}

// eachBatch reads a segment or a packed file. Payloads are borrowed.
func (f *file) eachBatch(codec *snapshot.Codec, visit func(txnlog.Batch) error) error {
	if f.kind == segmentFile {
		in, err := os.Open(f.path)
		if err != nil {
			return err
		}
		defer in.Close()
		return txnlog.ReadSegment(in, f.path, f.start, f.end, visit)
	}
	var stopped error // by visit, and so no fault of the file
	err := f.eachPiece(codec, func(piece []byte) error {
		for len(piece) > 0 && stopped == nil {
			if len(piece) < batchHeaderSize || int64(le.Uint32(piece[16:])) > int64(len(piece)-batchHeaderSize) {
				return errors.New("a batch is cut short")
			}
			payload := piece[batchHeaderSize:][:le.Uint32(piece[16:])]
			stopped = visit(txnlog.Batch{First: wire.Zxid(le.Uint64(piece)), Last: wire.Zxid(le.Uint64(piece[8:])), Payload: payload})
			piece = piece[batchHeaderSize+len(payload):]
		}
		return stopped
	})
	if stopped != nil {
		return stopped
	}
	return err
}

// eachPiece reads a snapshot or a packed file, and checks it against its name.
func (f *file) eachPiece(codec *snapshot.Codec, visit func(piece []byte) error) error {
	in, err := os.Open(f.path)
	if err != nil {
		return err
	}
	defer in.Close()
	info, err := snapshot.Load(in, f.path, codec, 1, visit)
	if err == nil && (info.Start != f.start || info.End != f.end) {
		return vfs.Corruptf(f.path, 0, "it covers zxids %v to %v, unlike its name", info.Start, info.End)
	}
	return err
}
