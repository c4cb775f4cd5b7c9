package prepare

import (
	"bytes"

	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// MayReconfigure reports whether the sender of r has WRITE on /zookeeper/config.
func (p *Preparer) MayReconfigure(r *Request) bool {
	p.caller.reset(r.Identities)
	return p.caller.may(wire.PermWrite, p.nodes.peek(tree.ConfigPath).acl)
}

// Reconfig answers a reconfig request, which the caller has checked in full, by
// making text the data of /zookeeper/config.
func (p *Preparer) Reconfig(batch []byte, r *Request, text []byte, zxid wire.Zxid, now int64) (extended []byte, taken bool) {
	s := p.admit(r, zxid, now)
	if s == nil {
		return batch, false
	}
	p.introduce(s, r)
	return p.assignConfig(batch, text)
}

// SetConfig is the leader's own Reconfig. It does nothing if the node will have that text anyway.
func (p *Preparer) SetConfig(batch, text []byte, zxid wire.Zxid, now int64) (extended []byte, taken bool) {
	if bytes.Equal(text, p.config) {
		return batch, false
	}
	p.begin(wire.OpReconfig, zxid, now)
	return p.assignConfig(batch, text)
}

func (p *Preparer) assignConfig(batch, text []byte) (extended []byte, taken bool) {
	const version = -1 // ZooKeeper shows no other for a membership.
	if text == nil {
		text = []byte{}
	}
	p.config = bytes.Clone(text)
	p.assign(p.nodes.node(tree.ConfigPath), text, version)
	return p.finish(batch)
}
