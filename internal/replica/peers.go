package replica

import (
	"log/slog"
	"slices"

	"github.com/zabra/zabra/internal/peer"
	"github.com/zabra/zabra/internal/zookeeper/member"
	"github.com/zabra/zabra/wire"
)

// peers is the member's end of its links.
type peers struct {
	links  Links
	logger *slog.Logger
	linked []wire.ServerID
	left   bool // the member has failed, and says nothing more
	// early holds what learners sent a leader whose own tree was not yet in step.
	early []received

	header []byte    // scratch
	parts  [2][]byte // scratch
}

type received struct {
	from wire.ServerID
	message
}

func (p *peers) add(id wire.ServerID) {
	if at, found := slices.BinarySearch(p.linked, id); !found {
		p.linked = slices.Insert(p.linked, at, id)
	}
}

func (p *peers) remove(id wire.ServerID) {
	p.linked = slices.DeleteFunc(p.linked, func(each wire.ServerID) bool { return each == id })
}

func (p *peers) forgetEarly(from wire.ServerID) {
	p.early = slices.DeleteFunc(p.early, func(r received) bool { return r.from == from })
}

func (p *peers) send(to wire.ServerID, header, payload []byte) {
	if !p.left {
		p.parts = [2][]byte{header, payload}
		p.links.Send(to, p.parts[:]...)
	}
}

func (p *peers) sendExpress(to wire.ServerID, header, payload []byte) {
	if !p.left {
		p.parts = [2][]byte{header, payload}
		p.links.SendExpress(to, p.parts[:]...)
	}
}

func (p *peers) tell(to wire.ServerID, m message) {
	p.header = m.appendHeader(p.header[:0])
	p.send(to, p.header, m.payload)
}

func (p *peers) tellExpress(to wire.ServerID, m message) {
	p.header = m.appendHeader(p.header[:0])
	p.sendExpress(to, p.header, m.payload)
}

func (p *peers) tellAll(m message) {
	for _, id := range p.linked {
		p.tell(id, m)
	}
}

func (p *peers) drop(id wire.ServerID, cause error) {
	if !p.left {
		p.logger.Warn("closing the link to a peer", "peer", id, "cause", cause)
		p.links.Drop(id, cause)
	}
}

func (p *peers) leave(cause error) {
	p.left = true
	for _, id := range p.linked {
		p.links.Drop(id, cause)
	}
}

// noLinks is the Links of a standalone server.
type noLinks struct{}

func (noLinks) Send(wire.ServerID, ...[]byte)         {}
func (noLinks) SendExpress(wire.ServerID, ...[]byte)  {}
func (noLinks) Drop(wire.ServerID, error)             {}
func (noLinks) Level(wire.ServerID) wire.FeatureLevel { return 0 }
func (noLinks) Refusal(wire.ServerID) peer.Refusal    { return peer.NotRefused }
func (noLinks) RequireLevel(wire.FeatureLevel)        {}
func (noLinks) SetMembers(member.Config)              {}
func (noLinks) SetEnsemble(uint64)                    {}
