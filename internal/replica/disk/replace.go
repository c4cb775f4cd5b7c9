package disk

import (
	"github.com/zabra/zabra/internal/store"
	"github.com/zabra/zabra/zab"
)

// BeginReplace runs stage as a job, and then makes its history and the state
// durable in one step. If stage fails, done hears why, and nothing has changed.
func (l *Log) BeginReplace(stage func(*store.Store) (*store.Staged, error), state zab.State, done func(*store.Recovered, error)) {
	var staged *store.Staged
	l.StartJob(func() (err error) {
		staged, err = stage(l.store)
		return err
	}, func(err error) {
		if err != nil {
			done(nil, err)
			return
		}
		files := l.files
		l.adopt(staged, func(old store.State) store.State { return encodeState(state, files, old) }, func(recovered *store.Recovered) {
			l.state = state
			done(recovered, nil)
		})
	})
}

// adopt queues the switch to a staged history.
func (l *Log) adopt(staged *store.Staged, state func(old store.State) store.State, done func(*store.Recovered)) {
	l.replacing, l.writer.void = true, true
	var recovered *store.Recovered
	l.queue(change{
		doing: "adopt the leader's snapshot",
		run: func(s *store.Store) (err error) {
			recovered, err = s.Adopt(staged, state(s.State()))
			return err
		},
		done: func() {
			l.replacing, l.writer.marked = false, false
			l.install(recovered)
			l.wantPurge(0) // of the history that was replaced
			done(recovered)
		},
	})
}
