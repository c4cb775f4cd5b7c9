package client

import (
	"fmt"
	"time"

	"github.com/zabra/zabra/wire"
)

// request is any request, before it is encoded. Each opcode uses a few fields.
type request struct {
	op      wire.Op
	version int32
	mode    Mode
	// unrooted means that path is the server's own, with no chroot to add.
	unrooted bool
	path     string
	// data is a node's data or, for an opcode that appendBody does not know, the whole body.
	data       []byte
	acl        []ACL
	ttl        time.Duration
	parts      []request
	watch      *Watch
	credential *Credential
}

func authRequest(credential Credential) request {
	body := wire.AppendString(wire.AppendString(wire.AppendInt32(nil, int32(0)), credential.Scheme), credential.Secret)
	return request{op: wire.OpAuth, data: body, credential: &credential}
}

func (r *request) creates() bool {
	return r.op == wire.OpCreate2 || r.op == wire.OpCreateContainer || r.op == wire.OpCreateTTL
}

func (r *request) fitsMulti() bool {
	return r.creates() || r.op == wire.OpSetData || r.op == wire.OpDelete || r.op == wire.OpCheck
}

func (r *request) writes() bool {
	return r.fitsMulti() || r.op == wire.OpSetACL || r.op == wire.OpMulti || r.op == wire.OpReconfig || r.op == wire.OpCloseSession
}

func (r *request) renewsSession() bool { return r.op != wire.OpAuth && r.op != wire.OpSASL }

func (r *request) failure(cause error) error {
	path := r.path
	if len(r.parts) > 0 {
		path = r.parts[0].path
	}
	if r.creates() {
		return &Error{Op: wire.OpCreate, Path: path, Err: cause}
	}
	if r.op == wire.OpGetChildren2 {
		return &Error{Op: wire.OpGetChildren, Path: path, Err: cause}
	}
	return &Error{Op: r.op, Path: path, Err: cause}
}

// unanswered is the error of a request that was sent.
func (r *request) unanswered(cause error) error {
	if r.writes() {
		cause = fmt.Errorf("%w: %w", ErrOutcomeUnknown, cause)
	}
	return r.failure(cause)
}

// check refuses what a server would hang up on, or take for something else.
func (r *request) check() error {
	switch r.op {
	case wire.OpAuth, wire.OpWhoAmI, wire.OpReconfig, wire.OpCloseSession, wire.OpGetEphemerals:
		return nil
	case wire.OpCheck:
		return r.failure(fmt.Errorf("%w: a check must be part of a multi", ErrBadArguments))
	case wire.OpMulti, wire.OpMultiRead:
		return r.checkParts()
	default:
		return r.checkNode()
	}
}

func (r *request) checkParts() error {
	for i := range r.parts {
		part := &r.parts[i]
		fits := part.fitsMulti()
		if r.op == wire.OpMultiRead {
			fits = part.op == wire.OpGetData || part.op == wire.OpGetChildren
		}
		if !fits {
			return part.failure(fmt.Errorf("%w: it cannot be part of a %v", ErrBadArguments, r.op))
		}
		if err := part.checkNode(); err != nil {
			return err
		}
	}
	return nil
}

func (r *request) checkNode() error {
	path := r.path
	if r.mode.IsSequential() {
		path += "0"
	}
	switch {
	case !wire.ValidPath(path):
		return r.failure(errBadPath)
	case r.ttl != 0 && !r.mode.HasTTL():
		return r.failure(fmt.Errorf("%w: only persistent and sequential nodes can have a TTL", ErrBadArguments))
	}
	return nil
}

func (c *Client) serverPath(r *request) string {
	switch {
	case r.unrooted:
		return r.path
	case r.mode.IsSequential(): // "/" asks for a numbered child of the chroot.
		return string(c.root) + r.path
	}
	return c.root.add(r.path)
}

func (c *Client) appendBody(b []byte, r *request) []byte {
	switch r.op {
	case wire.OpMulti, wire.OpMultiRead:
		for i := range r.parts {
			b = c.appendBody(wire.AppendMultiHeader(b, r.parts[i].op, -1), &r.parts[i])
		}
		return wire.AppendMultiEnd(b)
	case wire.OpCreate2, wire.OpCreateContainer, wire.OpCreateTTL:
		return c.appendCreate(b, r)
	case wire.OpGetData, wire.OpExists, wire.OpGetChildren, wire.OpGetChildren2:
		return wire.AppendBool(c.appendPath(b, r), r.watch != nil)
	case wire.OpSetData:
		return wire.AppendInt32(wire.AppendBuffer(c.appendPath(b, r), r.data), r.version)
	case wire.OpSetACL:
		return wire.AppendInt32(wire.AppendACLs(c.appendPath(b, r), r.acl), r.version)
	case wire.OpDelete, wire.OpCheck:
		return wire.AppendInt32(c.appendPath(b, r), r.version)
	case wire.OpGetACL, wire.OpSync, wire.OpGetAllChildrenNumber, wire.OpGetEphemerals,
		wire.OpAddWatch, wire.OpCheckWatches, wire.OpRemoveWatches:
		return append(c.appendPath(b, r), r.data...)
	default:
		return append(b, r.data...)
	}
}

func (c *Client) appendPath(b []byte, r *request) []byte {
	return wire.AppendString(b, c.serverPath(r))
}

func (c *Client) appendCreate(b []byte, r *request) []byte {
	acl := r.acl
	if len(acl) == 0 {
		acl = c.options.DefaultACL
	}
	b = wire.AppendInt32(wire.AppendACLs(wire.AppendBuffer(c.appendPath(b, r), r.data), acl), r.mode)
	if r.op == wire.OpCreateTTL {
		b = wire.AppendInt64(b, r.ttl.Milliseconds())
	}
	return b
}
