package prepare

import (
	"errors"
	"time"

	"github.com/zabra/zabra/internal/feature"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// The leader's own transactions that carry out an operator's Amendments.
const (
	OpUndo          wire.Op = -16
	OpRaiseCounters wire.Op = -17
)

// Amendments are an operator's changes, which no ACL holds back. They make one transaction.
type Amendments struct {
	Op     wire.Op
	Client []byte // from auth.Describe
	Steps  []Amendment
}

// Amendment is a Create, Delete, SetData, SetACL or SetCreated. One that does not fit is left out.
type Amendment struct {
	Kind tree.EffectKind
	Path string
	Data []byte
	ACL  []wire.ACL      `json:",omitempty"`
	Mode wire.CreateMode `json:",omitempty"`
	TTL  time.Duration   `json:",omitempty"`
	// Counter is the least that a Create or SetCreated leaves as the node's next sequence number.
	Counter int32 `json:",omitempty"`
	// Counted says that the parent's counter includes this Create already.
	Counted bool `json:",omitempty"`
	// Seen is the node that a Delete, SetData or SetACL is meant for.
	Seen Revision `json:",omitzero"`
}

// Revision tells a node from what any write makes of it, and from a later one at its path.
type Revision struct {
	Czxid             wire.Zxid
	Version, Aversion int32
}

// ErrAmendmentsTooEarly refuses an ensemble in which a member may not know the effects.
var ErrAmendmentsTooEarly = errors.New("this needs feature level 2: upgrade every member, and remove zabra.maxFeatureLevel")

// Amend returns a verdict on each step. It takes no zxid if it gives an error.
func (p *Preparer) Amend(batch []byte, a *Amendments, zxid wire.Zxid, now int64) (extended []byte, verdicts []wire.Code, err error) {
	if p.level < feature.Amendments {
		return batch, nil, ErrAmendmentsTooEarly
	}
	p.begin(a.Op, zxid, now)
	p.txn.Client = a.Client
	verdicts = make([]wire.Code, len(a.Steps))
	for i := range a.Steps {
		verdicts[i] = p.amend(&a.Steps[i])
	}
	extended, _ = p.finish(batch)
	return extended, verdicts, nil
}

func (p *Preparer) amend(a *Amendment) wire.Code {
	if !wire.ValidPath(a.Path) || a.Path == tree.ConfigPath || p.touchesRules(&step{op: wire.OpCreate, path: a.Path}) {
		return wire.ErrBadArguments
	}
	n := p.nodes.node(a.Path)
	switch {
	case p.shortage.Disk && a.Kind != tree.Delete, p.shortage.Memory && (a.Kind == tree.Create || len(a.Data) > int(n.dataSize)):
		return ErrShortage
	case a.Kind == tree.Create:
		return p.recreate(a, n)
	case !n.exists:
		return wire.ErrNoNode
	case n.kind == tree.Ephemeral:
		return wire.ErrNoChildrenForEphemerals
	case a.Kind == tree.SetCreated:
		p.raiseCounter(n, a.Counter)
	case a.Seen != Revision{n.czxid, n.version, n.aversion}:
		return wire.ErrBadVersion
	case a.Kind == tree.SetData:
		if code := p.charge(n.path, usage{bytes: int64(len(a.Data)) - int64(n.dataSize)}); code != wire.OK {
			return code
		}
		p.assign(n, a.Data, nextVersion(n.version))
	case a.Kind == tree.SetACL:
		n.acl, n.aversion = a.ACL, nextVersion(n.aversion)
		p.emit(tree.Effect{Kind: tree.SetACL, Path: n.path, ACL: wire.AppendACLs(nil, a.ACL), Version: n.aversion})
	case a.Kind != tree.Delete || tree.IsReserved(n.path):
		return wire.ErrBadArguments
	case n.children > 0:
		return wire.ErrNotEmpty
	default:
		p.remove(n)
	}
	return wire.OK
}

func (p *Preparer) recreate(a *Amendment, n *pendingNode) wire.Code {
	parent := p.nodes.node(tree.Parent(a.Path))
	switch {
	case !validMode(a.Mode) || a.Mode.IsEphemeral() || a.TTL < 0 || a.TTL.Milliseconds() > tree.MaxTTLMillis:
		return wire.ErrBadArguments
	case n.exists: // A client has just made it anew, and must not give out the old names.
		if n.kind != tree.Ephemeral {
			p.raiseCounter(n, a.Counter)
		}
		return wire.ErrNodeExists
	case !parent.exists:
		return wire.ErrNoNode
	case parent.kind == tree.Ephemeral:
		return wire.ErrNoChildrenForEphemerals
	}
	if code := p.charge(n.path, usage{count: 1, bytes: int64(len(a.Data))}); code != wire.OK {
		return code
	}
	n.nodeState = nodeState{kind: tree.KindOf(a.Mode), acl: a.ACL, dataSize: int32(len(a.Data)), ttl: a.TTL}
	counter := parent.created
	if p.addChild(parent, n); a.Counted && parent.children <= counter {
		parent.created = counter
	}
	p.emit(tree.Effect{
		Kind: tree.Create, Path: n.path, Data: a.Data, ACL: wire.AppendACLs(nil, a.ACL), Mode: a.Mode, TTL: a.TTL, ParentCreated: parent.created,
	})
	p.raiseCounter(n, a.Counter)
	return wire.OK
}

func (p *Preparer) raiseCounter(n *pendingNode, counter int32) {
	if counter > n.created {
		n.created = counter
		p.emit(tree.Effect{Kind: tree.SetCreated, Path: n.path, ParentCreated: counter})
	}
}
