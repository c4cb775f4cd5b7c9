package client

import (
	"time"

	"github.com/zabra/zabra/wire"
)

// Op is a request as a value, for [Client.Do], [Client.Go], [Client.Multi] and
// [Client.MultiRead]. The types whose names end in Op implement it.
type Op interface{ request() request }

// Result is the answer to an [Op]. Each Op says which fields it fills.
type Result struct {
	Path     string
	Data     []byte
	Stat     Stat
	Children []string
	ACL      []ACL
	Results  []Result
	// Err is the operation's error, which tells the parts of a multi apart.
	Err error
}

// CreateOp creates a node, and gives its Path and Stat.
type CreateOp struct {
	Path string
	Data []byte
	Mode Mode
	// ACL defaults to the client's DefaultACL.
	ACL []ACL
	// TTL lets the server delete a Persistent or Sequential node that has no
	// children and has not been set for this long.
	TTL time.Duration
}

// SetOp replaces a node's data if Version matches, and gives its Stat.
type SetOp struct {
	Path    string
	Data    []byte
	Version int32
}

// DeleteOp deletes a node if Version matches.
type DeleteOp struct {
	Path    string
	Version int32
}

// CheckOp fails a multi unless the node exists and Version matches.
type CheckOp struct {
	Path    string
	Version int32
}

// SetACLOp replaces a node's ACL if Version matches its Aversion, and gives its Stat.
type SetACLOp struct {
	Path    string
	ACL     []ACL
	Version int32
}

// GetOp gives a node's Data and Stat.
type GetOp struct{ Path string }

// StatOp gives a node's Stat.
type StatOp struct{ Path string }

// ChildrenOp gives a node's Children and, outside a MultiRead, its Stat.
type ChildrenOp struct{ Path string }

// ACLOp gives a node's ACL and Stat.
type ACLOp struct{ Path string }

// SyncOp is [Client.Sync] as a value.
type SyncOp struct{}

// MultiOp is [Client.Multi] as a value. It gives Results.
type MultiOp []Op

func (o CreateOp) request() request {
	r := request{op: wire.OpCreate2, path: o.Path, data: o.Data, mode: o.Mode, acl: o.ACL, ttl: o.TTL}
	switch {
	case o.TTL != 0 && o.Mode == Persistent:
		r.mode = wire.ModeTTL
	case o.TTL != 0 && o.Mode == Sequential:
		r.mode = wire.ModeSequentialTTL
	}
	switch {
	case r.mode.HasTTL():
		r.op = wire.OpCreateTTL
	case r.mode == Container:
		r.op = wire.OpCreateContainer
	}
	return r
}

func (o SetOp) request() request {
	return request{op: wire.OpSetData, path: o.Path, data: o.Data, version: o.Version}
}

func (o DeleteOp) request() request {
	return request{op: wire.OpDelete, path: o.Path, version: o.Version}
}

func (o CheckOp) request() request {
	return request{op: wire.OpCheck, path: o.Path, version: o.Version}
}

func (o SetACLOp) request() request {
	return request{op: wire.OpSetACL, path: o.Path, acl: o.ACL, version: o.Version}
}

func (o GetOp) request() request      { return request{op: wire.OpGetData, path: o.Path} }
func (o StatOp) request() request     { return request{op: wire.OpExists, path: o.Path} }
func (o ChildrenOp) request() request { return request{op: wire.OpGetChildren2, path: o.Path} }
func (o ACLOp) request() request      { return request{op: wire.OpGetACL, path: o.Path} }
func (SyncOp) request() request       { return request{op: wire.OpSync, path: "/"} }
func (o MultiOp) request() request    { return multiRequest(wire.OpMulti, o) }

func multiRequest(op wire.Op, ops []Op) request {
	parts := make([]request, len(ops))
	for i, part := range ops {
		if parts[i] = part.request(); parts[i].op == wire.OpGetChildren2 {
			parts[i].op = wire.OpGetChildren // the only listing that multiRead takes
		}
	}
	return request{op: op, parts: parts}
}
