package disk

import (
	"io"
	"maps"
	"time"

	"github.com/zabra/zabra/internal/store"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// Sender writes a snapshot to a learner. It keeps the log after that snapshot
// from being purged, until the learner has caught up.
type Sender struct {
	*store.Sender
	learner wire.ServerID
	stream  stream
	leftAt  time.Time // when the learner went away; zero while it is here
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

// NewSender begins a snapshot, whose steps run outside the owner's lock. The
// committed part is enough: a learner that has a vote gets a snapshot only if
// its whole log is behind this tree.
func (l *Log) NewSender(learner wire.ServerID, t *tree.Tree, w io.Writer) *Sender {
	l.ReleaseSenders(func(id wire.ServerID) bool { return id == learner })
	s := &Sender{learner: learner, stream: stream{Writer: w}}
	s.Sender = l.store.NewBackup(t, &s.stream)
	l.senders[learner] = s
	return s
}

// SendFailed takes the error that ended a Sender. A leader that cannot read its
// own log must not keep a learner, and perhaps the quorum, waiting for ever.
func (l *Log) SendFailed(s *Sender, err error) {
	l.options.Logger.Warn("cannot send a snapshot", "learner", s.learner, "error", err)
	if l.senders[s.learner] != s {
		return
	}
	l.ReleaseSenders(func(id wire.ServerID) bool { return id == s.learner })
	if !s.stream.broken {
		l.readFailed(err)
	}
}

// LearnerLeft keeps a learner's snapshot going for a while, since its stream may outlast a stall of the link.
func (l *Log) LearnerLeft(learner wire.ServerID) {
	delete(l.reads.learners, learner)
	if s := l.senders[learner]; s != nil {
		s.leftAt = l.options.Now()
	}
}

// LearnerJoined says that a learner is there, perhaps again.
func (l *Log) LearnerJoined(learner wire.ServerID) {
	if s := l.senders[learner]; s != nil {
		s.leftAt = time.Time{}
	}
}

// ForgetLearners says that the member no longer leads.
func (l *Log) ForgetLearners() {
	l.ReleaseSenders(func(wire.ServerID) bool { return true })
	l.tail.spare, l.tail.recycling = nil, false
}

// ReleaseSenders lets the log be purged behind some learners' snapshots.
func (l *Log) ReleaseSenders(release func(learner wire.ServerID) bool) {
	maps.DeleteFunc(l.senders, func(learner wire.ServerID, s *Sender) bool {
		if !release(learner) {
			return false
		}
		s.Close()
		return true
	})
}

func (l *Log) expireSenders(now time.Time) {
	l.ReleaseSenders(func(learner wire.ServerID) bool {
		leftAt := l.senders[learner].leftAt
		return !leftAt.IsZero() && now.Sub(leftAt) > l.options.Patience
	})
}
