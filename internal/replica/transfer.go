package replica

import (
	"errors"
	"fmt"
	"io"

	"github.com/zabra/zabra/internal/store"
	"github.com/zabra/zabra/txnlog"
	"github.com/zabra/zabra/wire"
	"github.com/zabra/zabra/zab"
)

// transfers is the state of bringing learners up to date, or of being brought.
type transfers struct {
	readers map[wire.ServerID]*logReader
	// senders keep the log after a snapshot from being purged, until the
	// learner that got the snapshot has caught up.
	senders map[wire.ServerID]*Sender
	// damagedBelow hides old log that could not be read, so learners get a snapshot.
	damagedBelow wire.Zxid
	fetch        *Fetch
}

type logReader struct {
	*txnlog.Reader
	position wire.Zxid
}

func (c *Core) floor(z wire.Zxid) (wire.Zxid, bool) {
	if z >= c.applied {
		return max(c.applied, c.unapplied.floor(z)), true
	}
	if z < c.transfers.damagedBelow {
		return 0, false
	}
	floor, err := c.log.Floor(z)
	return floor, c.readable(err)
}

func (c *Core) readLog(learner wire.ServerID, after wire.Zxid) (zab.Batch, bool) {
	r := c.transfers.readers[learner]
	if r == nil || r.position != after {
		r = &logReader{Reader: c.log.NewReader(after)}
		c.transfers.readers[learner] = r
	}
	b, err := r.Next()
	r.position = b.Last
	return zab.Batch(b), c.readable(err)
}

func (c *Core) readable(err error) bool {
	switch {
	case err == nil, errors.Is(err, txnlog.ErrPurged):
	case store.IsCorruption(err):
		c.logger.Error("an old part of the log is damaged; a new snapshot will replace it", "error", err)
		c.transfers.damagedBelow, c.snapshots.wanted = c.applied, true
	default:
		c.fail("read the log", err)
	}
	return err == nil
}

// Sender writes a snapshot to a learner.
type Sender struct {
	*store.Sender
	learner wire.ServerID
	stream  stream
}

// stream tells the network's failures from the disk's.
type stream struct {
	io.Writer
	broken bool
}

func (s *stream) Write(p []byte) (int, error) {
	n, err := s.Writer.Write(p)
	s.broken = s.broken || err != nil
	return n, err
}

// SendFailed takes the error that ended a Sender. A leader that cannot read its
// own log must not keep a learner, and perhaps the quorum, waiting for ever.
func (c *Core) SendFailed(s *Sender, err error) {
	c.logger.Warn("cannot send a snapshot", "learner", s.learner, "error", err)
	if !s.stream.broken && c.transfers.senders[s.learner] == s {
		c.readable(err)
	}
}

// NewSender begins a snapshot, or returns nil if the peer is not a learner here.
// Its steps run outside the core lock.
// The committed part is enough: a learner that has a vote gets a snapshot only
// if its whole log is behind this tree.
func (c *Core) NewSender(learner wire.ServerID, w io.Writer) *Sender {
	for _, l := range c.node.Status().Learners {
		if l.ID == learner && c.err == nil {
			c.closeSender(learner)
			s := &Sender{learner: learner, stream: stream{Writer: w}}
			s.Sender = c.store.NewBackup(c.tree, &s.stream)
			c.transfers.senders[learner] = s
			return s
		}
	}
	return nil
}

func (c *Core) releaseSenders() {
	for learner := range c.transfers.senders {
		if c.node.Serves(learner) {
			c.closeSender(learner)
		}
	}
}

func (c *Core) closeSender(learner wire.ServerID) {
	if sender := c.transfers.senders[learner]; sender != nil {
		sender.Close()
		delete(c.transfers.senders, learner)
	}
}

func (c *Core) closeSenders() {
	for learner := range c.transfers.senders {
		c.closeSender(learner)
	}
}

// Fetch is a wish for the leader's snapshot. Outside the core lock, pass what
// the leader's Sender writes to Store.Stage, and then call EndFetch.
type Fetch struct {
	Leader    wire.ServerID
	begun     bool
	cancelled chan struct{}
}

// Cancelled is closed when the snapshot is no longer wanted.
func (f *Fetch) Cancelled() <-chan struct{} { return f.cancelled }

// NextFetch returns a fetch to start, or nil.
func (c *Core) NextFetch() *Fetch {
	f := c.transfers.fetch
	if f == nil || f.begun || c.err != nil {
		return nil
	}
	f.begun = true
	return f
}

func (c *Core) cancelFetch() {
	if f := c.transfers.fetch; f != nil {
		close(f.cancelled)
		c.transfers.fetch = nil
	}
}

// EndFetch adopts a staged snapshot, if it is still wanted. Call its Abort
// afterwards in any case, outside the core lock.
func (c *Core) EndFetch(f *Fetch, staged *store.Staged, err error) {
	if f != c.transfers.fetch || c.err != nil {
		return
	}
	if err == nil && staged.Last().Epoch() > c.state.AcceptedEpoch {
		err = errors.New("it has moved on to a later epoch")
	}
	if err != nil {
		c.node.Resign(fmt.Sprintf("cannot copy the snapshot of leader %d: %v", f.Leader, err))
		return
	}
	c.transfers.fetch = nil
	recovered, err := c.store.Adopt(staged, c.store.State())
	if err == nil {
		err = c.install(recovered)
	}
	if err == nil && c.last != c.applied {
		err = fmt.Errorf("it is committed through %v, but ends at %v", c.applied, c.last)
	}
	if err != nil {
		c.fail("adopt the leader's snapshot", err)
		return
	}
	c.logger.Info("adopted the leader's snapshot", "leader", f.Leader, "zxid", c.last)
	c.node.Restored(c.last, c.memberships()[0])
	c.wantPurge(0) // of the history that was replaced
}
