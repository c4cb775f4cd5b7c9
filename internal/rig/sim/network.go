package sim

import (
	"bytes"
	"errors"
	"hash/crc32"
	"slices"
	"time"

	"github.com/zabra/zabra/internal/zookeeper/member"
	"github.com/zabra/zabra/wire"
)

// linkTimeout is the silence that ends a link.
const linkTimeout = 400 * time.Millisecond

var (
	errSilence = errors.New("silence")
	errClosed  = errors.New("closed by the peer")
)

// route is one direction between two machines.
type route struct{ from, to wire.ServerID }

// links is one process's part of the network. It keeps package peer's promises,
// and no more: the two ends of a link learn of its start and end at different times.
type links struct {
	server   *server
	ends     []*end
	dialled  member.Config
	ensemble uint64
}

// end is one side of a link.
type end struct {
	owner     *server
	life      int
	far       *end
	inbound   [][]byte
	announced bool  // LinkUp has been reported
	ending    error // LinkDown follows the inbound messages
	closed    bool  // it takes and sends nothing more
	scheduled bool
	heard     time.Duration
}

func (l *links) end(id wire.ServerID) *end {
	for _, e := range l.ends {
		if e.far.owner.id == id {
			return e
		}
	}
	return nil
}

func (l *links) SetMembers(members member.Config) { l.dialled = members }
func (l *links) SetEnsemble(id uint64)            { l.ensemble = id }

func (l *links) LastHeard(wire.ServerID) time.Time { return time.Time{} }

func (l *links) Send(id wire.ServerID, parts ...[]byte) {
	if e := l.end(id); e != nil && e.announced && !e.closed && !e.far.closed {
		message := bytes.Join(parts, nil)
		l.server.world.trace = crc32.Update(l.server.world.trace, crc32.IEEETable, message)
		e.far.inbound = append(e.far.inbound, message)
		e.far.schedule()
	}
}

func (l *links) Drop(id wire.ServerID, cause error) {
	if e := l.end(id); e != nil && e.announced {
		e.close(cause)
	}
}

// close ends a link from this side. Either side loses some of what was on its way.
func (e *end) close(cause error) {
	if e.closed {
		return
	}
	w := e.owner.world
	if e.cutOff() {
		e.inbound = nil
	}
	e.closed, e.ending, e.inbound = true, cause, e.inbound[:min(len(e.inbound), w.random.IntN(2))]
	e.schedule()
	if far := e.far; !far.closed {
		if !e.owner.stopping {
			far.inbound = far.inbound[:w.random.IntN(len(far.inbound)+1)]
		}
		far.ending = errClosed
		far.schedule()
	}
}

func (e *end) alive() bool { return e.owner.core != nil && e.owner.life == e.life }

func (e *end) cutOff() bool { return e.owner.world.blocked[route{e.far.owner.id, e.owner.id}] }

func (e *end) schedule() {
	if e.scheduled || !e.alive() || e.cutOff() && !e.closed || e.announced && len(e.inbound) == 0 && e.ending == nil {
		return
	}
	w := e.owner.world
	delay := w.about(w.network)
	if len(e.inbound) > 1 {
		delay /= 8 // messages travel in bunches
	}
	e.scheduled = true
	e.owner.later(delay, e.deliver)
}

func (e *end) deliver() {
	s, from := e.owner, e.far.owner.id
	e.scheduled = false
	switch {
	case !e.announced:
		e.announced = true
		s.do(func() { s.core.LinkUp(from) })
	case e.cutOff() && !e.closed:
	case len(e.inbound) > 0:
		message := e.inbound[0]
		e.inbound = e.inbound[1:]
		s.do(func() { s.core.Receive(from, message) })
	case e.ending != nil:
		e.closed, e.scheduled = true, true // for good
		s.ends = slices.DeleteFunc(s.ends, func(each *end) bool { return each == e })
		s.do(func() { s.core.LinkDown(from, e.ending) })
	}
	e.schedule()
}

// tendLinks does what keep-alives and redialling do.
func (l *links) tendLinks() {
	s, w := l.server, l.server.world
	for _, e := range l.ends {
		e.heard = max(e.heard, s.pausedTo)
		if e.far.alive() && !e.far.closed && e.far.owner.pausedTo <= w.now && !e.cutOff() {
			e.heard = w.now
		} else if w.now-e.heard > linkTimeout {
			e.close(errSilence)
		}
		e.schedule()
	}
	self, _ := l.dialled.Find(s.id)
	for _, m := range l.dialled.Members {
		if m.ID != s.id && (!m.Observer || !self.Observer) && int(m.ID) <= len(w.servers) && l.end(m.ID) == nil {
			l.dial(w.server(m.ID))
		}
	}
}

func (l *links) dial(to *server) {
	s, w := l.server, l.server.world
	if to.core == nil || to.pausedTo > w.now || w.blocked[route{s.id, to.id}] || w.blocked[route{to.id, s.id}] {
		return
	}
	if _, listed := to.dialled.Find(s.id); !listed && !w.reconfig || l.ensemble != 0 && to.ensemble != 0 && l.ensemble != to.ensemble {
		return
	}
	if old := to.end(s.id); old != nil {
		old.close(errClosed)
		return
	}
	near := &end{owner: s, life: s.life, heard: w.now}
	near.far = &end{owner: to, life: to.life, heard: w.now, far: near}
	for _, e := range []*end{near, near.far} {
		e.owner.ends = append(e.owner.ends, e)
		e.schedule()
	}
}

func (l *links) closeLinks() {
	for _, e := range l.ends {
		e.close(errClosed)
	}
}

// isolate cuts a member off from all others, in both directions.
func (w *world) isolate(s *server) {
	for _, other := range w.servers {
		w.blocked[route{s.id, other.id}], w.blocked[route{other.id, s.id}] = true, true
	}
}
