package sim

import (
	"bytes"
	"errors"
	"time"

	"github.com/zabra/zabra/internal/replica/disk"
	"github.com/zabra/zabra/internal/store"
	"github.com/zabra/zabra/internal/vfs"
)

// diskFaults is how slow one machine's disk is.
type diskFaults struct {
	stalledTo time.Duration // writes to the log wait until then
	hungTo    time.Duration // every storage call does
	syncTime  time.Duration // each flush of a file or directory takes this much longer
}

// startDiskWork does for a Log what a Replica's goroutines do.
func (s *server) startDiskWork() {
	log := s.core.Log()
	if wait, due := s.core.WriteDue(); due && wait == 0 {
		write := log.BeginWrite()
		s.writing = true
		s.stepwise(&s.stalledTo, s.world.disk/3, func() (bool, error) { return write.Step(), nil }, func(error) {
			s.writing = false
			s.do(log.EndWrite)
		})
	}
	for job := log.NextJob(); job != nil; job = log.NextJob() {
		s.stepwise(&s.hungTo, s.world.disk, job.Step, func(err error) { s.do(func() { log.EndJob(job, err) }) })
	}
	if fetch := log.NextFetch(); fetch != nil {
		s.fetch(fetch)
	}
}

// stepwise takes steps that each last about mean, and none of them before *heldTo.
func (s *server) stepwise(heldTo *time.Duration, mean time.Duration, step func() (bool, error), end func(error)) {
	w := s.world
	var next func()
	next = func() {
		if wait := max(*heldTo, s.hungTo) - w.now; wait > 0 {
			s.later(min(wait, 100*time.Millisecond), next)
			return
		}
		syncs := s.disk.Syncs()
		done, err := step()
		took := w.about(mean) + time.Duration(s.disk.Syncs()-syncs)*s.syncTime
		switch {
		case errors.Is(err, store.ErrLogBehind):
			w.tally["waits for the log"]++
			s.later(took+10*store.LogBehindPause, next)
		case done || err != nil:
			s.later(took, func() { end(err) })
		default:
			s.later(took, next)
		}
	}
	s.later(w.about(mean), next)
}

var errStream = errors.New("the stream broke")

// transfer is the stream of one snapshot. Like a real one, it outlasts a stall of the link.
type transfer struct {
	leader, learner *server
	life            int // the leader's
	sender          *disk.Sender
	stream          bytes.Buffer
	movedAt         time.Duration // when its last bytes arrive
}

// fetch copies a snapshot piece by piece, while the leader goes on writing.
func (s *server) fetch(f *disk.Fetch) {
	w, leader := s.world, s.world.server(f.Leader)
	t := &transfer{leader: leader, learner: s, life: leader.life, movedAt: w.now}
	w.tally["fetches"]++
	s.stepwise(&t.movedAt, w.disk, func() (bool, error) {
		select {
		case <-f.Cancelled():
			return false, errStream
		default:
			return t.step()
		}
	}, func(err error) {
		var staged *store.Staged
		if err == nil {
			if staged, err = f.Stage(&t.stream); errors.Is(err, vfs.ErrHalted) {
				s.died(err)
				return
			}
		}
		delay := w.about(w.disk)
		if err != nil {
			delay = 200 * time.Millisecond
		}
		s.later(delay, func() { s.do(func() { s.core.Log().EndFetch(f, staged, err) }) })
	})
}

func (t *transfer) step() (done bool, err error) {
	w, leader, way := t.leader.world, t.leader, route{t.leader.id, t.learner.id}
	switch stalled := w.blocked[way] || max(leader.pausedTo, leader.hungTo) > w.now; {
	case leader.core == nil || leader.life != t.life || stalled && w.now-t.movedAt > stallLimit:
		return false, errStream
	case stalled:
		return false, store.ErrLogBehind // only for its pause
	case t.sender == nil:
		if t.sender = leader.core.NewSender(t.learner.id, &t.stream); t.sender == nil {
			return false, errStream
		}
	}
	before := t.stream.Len()
	done, err = t.sender.Step()
	t.movedAt = w.now + w.transit(way, t.stream.Len()-before)
	if err != nil && !errors.Is(err, store.ErrLogBehind) {
		leader.do(func() { leader.core.Log().SendFailed(t.sender, err) })
	}
	return done, err
}
