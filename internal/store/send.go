package store

import (
	"context"
	"io"

	"github.com/zabra/zabra/snapshot"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/txnlog"
	"github.com/zabra/zabra/wire"
)

// A transfer, or a backup, is two snapshot streams: the tree, then the log that
// completes it. The first piece of the second is the log's base, a u64. The
// others hold batches: u64 first zxid, u64 last zxid, u32 length, payload.
const (
	batchHeaderSize = 20
	logPieceSize    = 256 << 10
)

// Sender writes a fuzzy copy of a live tree, and the log that makes it exact.
// One goroutine at a time uses it, but any may close it.
type Sender struct {
	history *history
	out     io.Writer
	copy    *treeCopy

	writer        *snapshot.Writer // nil until the tree has been sent
	reader        *txnlog.Reader
	piece         []byte
	sent, through wire.Zxid
}

// NewBackup returns a sender of what is committed, for [LoadBackup] or for a
// peer's Stage. Until it is closed, Purge keeps the log from the tree's present
// zxid on.
func (s *Store) NewBackup(t *tree.Tree, w io.Writer) *Sender {
	h := s.current.Load()
	h.mu.Lock()
	defer h.mu.Unlock()
	sender := &Sender{history: h, out: w, copy: newTreeCopy(t, w, s.dirs.Codec)}
	h.holds[sender] = sender.copy.info.Start
	return sender
}

// Step writes one piece. It must not be called again after done, or after an
// error other than ErrLogBehind.
func (s *Sender) Step() (done bool, err error) {
	if s.writer != nil {
		return s.sendBatches()
	}
	if done, err = s.copy.stepBeside(s.history); done {
		err = s.beginLog()
	}
	return false, err
}

func (s *Sender) beginLog() (err error) {
	log, info := s.history.log, s.copy.info
	if s.sent, err = log.Floor(info.Start); err != nil {
		return err
	}
	s.reader, s.through = log.NewReader(s.sent), info.End
	if s.writer, err = snapshot.NewWriter(s.out, s.history.dirs.Codec, s.sent); err != nil {
		return err
	}
	return s.writer.WritePiece(le.AppendUint64(nil, uint64(s.sent)))
}

func (s *Sender) sendBatches() (done bool, err error) {
	if s.sent >= s.through {
		_, err := s.writer.Finish(s.sent)
		s.piece, s.reader = nil, nil
		return err == nil, err
	}
	s.piece = s.piece[:0]
	for s.sent < s.through && len(s.piece) < logPieceSize {
		b, err := s.reader.Next()
		if err != nil {
			return false, err
		}
		s.piece, s.sent = appendBatch(s.piece, b), b.Last
	}
	return false, s.writer.WritePiece(s.piece)
}

func appendBatch(piece []byte, b txnlog.Batch) []byte {
	piece = le.AppendUint64(piece, uint64(b.First))
	piece = le.AppendUint64(piece, uint64(b.Last))
	piece = le.AppendUint32(piece, uint32(len(b.Payload)))
	return append(piece, b.Payload...)
}

// Run takes all the steps, until ctx ends.
func (s *Sender) Run(ctx context.Context) error { return RunSteps(ctx, s.Step) }

// Last returns the end of the last batch sent, once the sender is done.
func (s *Sender) Last() wire.Zxid { return s.sent }

// Close releases the sender's hold on the log.
func (s *Sender) Close() {
	s.history.mu.Lock()
	defer s.history.mu.Unlock()
	delete(s.history.holds, s)
}
