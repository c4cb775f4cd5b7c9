package sim

import (
	"bytes"
	"errors"
	"hash/crc32"
	"slices"
	"time"

	"github.com/zabra/zabra/internal/feature"
	"github.com/zabra/zabra/internal/peer"
	"github.com/zabra/zabra/internal/replica"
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
	// The feature level that it announces, and the least that it accepts.
	announced, required wire.FeatureLevel
}

// end is one side of a link.
type end struct {
	owner     *server
	life      int
	far       *end
	inbound   [][]byte
	level     wire.FeatureLevel // that this side announced
	announced bool              // LinkUp has been reported
	ending    error             // LinkDown follows the inbound messages
	closed    bool              // it takes and sends nothing more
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

func (l *links) Refusal(wire.ServerID) peer.Refusal { return peer.NotRefused }

func (l *links) Level(id wire.ServerID) wire.FeatureLevel {
	if e := l.end(id); e != nil && e.announced {
		return e.far.level
	}
	return 0
}

func (l *links) RequireLevel(level wire.FeatureLevel) {
	l.announced, l.required = max(l.announced, level), max(l.required, level)
	for _, e := range l.ends {
		if e.far.level < level {
			e.close(errClosed)
		}
	}
}

// transit is how long some bytes occupy a route.
func (w *world) transit(r route, bytes int) time.Duration {
	if rate := w.bandwidth[r]; rate > 0 {
		return time.Duration(bytes) * time.Second / time.Duration(rate)
	}
	return 0
}

// sendable returns the end that takes a message, or nil if that is lost.
func (l *links) sendable(id wire.ServerID, message []byte) *end {
	e, w := l.end(id), l.server.world
	if e == nil || !e.announced || e.closed || e.far.closed {
		return nil
	}
	w.trace = crc32.Update(w.trace, crc32.IEEETable, message)
	const lastKindOfFirstLevel = 0x87
	if min(e.level, e.far.level) == feature.Base && len(message) > 0 && message[0] > lastKindOfFirstLevel {
		w.failf("server %d sends server %d a message that its level does not have", l.server.id, id)
	}
	return e.far
}

// SendExpress passes whatever is queued, and keeps no order.
func (l *links) SendExpress(id wire.ServerID, parts ...[]byte) {
	if e := l.end(id); e == nil || min(e.level, e.far.level) < feature.Leases {
		l.Send(id, parts...)
		return
	}
	message, w := bytes.Join(parts, nil), l.server.world
	if far := l.sendable(id, message); far != nil && far.alive() {
		far.deliverExpress(w.about(w.network), message)
	}
}

func (e *end) deliverExpress(delay time.Duration, message []byte) {
	s := e.owner
	s.later(delay, func() {
		switch {
		case e.closed:
		case e.cutOff() || !e.announced:
			e.deliverExpress(replica.TickInterval, message)
		default:
			s.do(func() { s.core.Receive(e.far.owner.id, message) })
		}
	})
}

func (l *links) Send(id wire.ServerID, parts ...[]byte) {
	message := bytes.Join(parts, nil)
	if far := l.sendable(id, message); far != nil {
		far.inbound = append(far.inbound, message)
		far.schedule()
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
	if len(e.inbound) > 0 {
		delay += w.transit(route{e.far.owner.id, e.owner.id}, len(e.inbound[0]))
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
	if l.announced < to.required || to.announced < l.required {
		return
	}
	if old := to.end(s.id); old != nil {
		old.close(errClosed)
		return
	}
	near := &end{owner: s, life: s.life, level: l.announced, heard: w.now}
	near.far = &end{owner: to, life: to.life, level: to.announced, heard: w.now, far: near}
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
