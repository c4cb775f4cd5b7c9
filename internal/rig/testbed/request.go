package testbed

import "github.com/zabra/zabra/wire"

// Request is an opcode and its encoded body. One without a body, such as a ping
// or closeSession, is written Request{Op: wire.OpPing}.
type Request struct {
	Op   wire.Op
	Body []byte
}

// OpenACL returns the ACL that lets anyone do anything.
func OpenACL() []wire.ACL { return []wire.ACL{{Perms: wire.PermAll, Scheme: "world", ID: "anyone"}} }

// Create makes a node that is open to all.
func Create(path string, data []byte, mode wire.CreateMode) Request {
	return CreateWith(wire.OpCreate, path, data, OpenACL(), mode)
}

// CreateWith is create, create2 or createContainer.
func CreateWith(op wire.Op, path string, data []byte, acl []wire.ACL, mode wire.CreateMode) Request {
	return Request{op, wire.AppendInt32(wire.AppendACLs(wire.AppendBuffer(text(path), data), acl), mode)}
}

// CreateTTL is createTTL.
func CreateTTL(path string, data []byte, acl []wire.ACL, mode wire.CreateMode, ttlMillis int64) Request {
	r := CreateWith(wire.OpCreateTTL, path, data, acl, mode)
	r.Body = wire.AppendInt64(r.Body, ttlMillis)
	return r
}

// Delete is delete.
func Delete(path string, version int32) Request { return WithInt(wire.OpDelete, path, version) }

// Check is a version check, for Multi.
func Check(path string, version int32) Request { return WithInt(wire.OpCheck, path, version) }

// SetData is setData.
func SetData(path string, data []byte, version int32) Request {
	return Request{wire.OpSetData, wire.AppendInt32(wire.AppendBuffer(text(path), data), version)}
}

// SetACL is setACL.
func SetACL(path string, acl []wire.ACL, version int32) Request {
	return Request{wire.OpSetACL, wire.AppendInt32(wire.AppendACLs(text(path), acl), version)}
}

// GetData is getData without a watch.
func GetData(path string) Request { return Read(wire.OpGetData, path, false) }

// Sync is sync.
func Sync() Request { return OnPath(wire.OpSync, "/") }

// Read is exists, getData, getChildren or getChildren2.
func Read(op wire.Op, path string, watch bool) Request {
	return Request{op, wire.AppendBool(text(path), watch)}
}

// OnPath is getACL, sync, getEphemerals or getAllChildrenNumber.
func OnPath(op wire.Op, path string) Request { return Request{op, text(path)} }

// WithInt is addWatch with a mode, or checkWatches or removeWatches with a type.
func WithInt[T ~int32](op wire.Op, path string, n T) Request {
	return Request{op, wire.AppendInt32(text(path), n)}
}

// Auth is an auth packet.
func Auth(scheme, credentials string) Request {
	return Request{wire.OpAuth, wire.AppendString(wire.AppendString(wire.AppendInt32(nil, int32(0)), scheme), credentials)}
}

// Multi is a transaction.
func Multi(parts ...Request) Request { return Request{wire.OpMulti, joinParts(parts)} }

// MultiRead reads several nodes at one moment.
func MultiRead(parts ...Request) Request { return Request{wire.OpMultiRead, joinParts(parts)} }

func joinParts(parts []Request) (body []byte) {
	for _, part := range parts {
		body = append(wire.AppendMultiHeader(body, part.Op, -1), part.Body...)
	}
	return wire.AppendMultiEnd(body)
}

// Watches lists the watches that a client restores after a reconnect.
type Watches struct{ Data, Exist, Child, Persistent, Recursive []string }

// SetWatches is setWatches, or setWatches2 if there are watches that need it.
func SetWatches(since wire.Zxid, w Watches) Request {
	body := wire.AppendStrings(wire.AppendStrings(wire.AppendStrings(wire.AppendInt64(nil, since), w.Data), w.Exist), w.Child)
	if len(w.Persistent)+len(w.Recursive) == 0 {
		return Request{wire.OpSetWatches, body}
	}
	return Request{wire.OpSetWatches2, wire.AppendStrings(wire.AppendStrings(body, w.Persistent), w.Recursive)}
}

// Reconfig is reconfig. The lists are comma-separated, and an empty one is sent as null.
func Reconfig(joining, leaving, newMembers string, fromVersion wire.Zxid) Request {
	var body []byte
	for _, list := range []string{joining, leaving, newMembers} {
		body = wire.AppendBuffer(body, append([]byte(nil), list...))
	}
	return Request{wire.OpReconfig, wire.AppendInt64(body, fromVersion)}
}

func text(s string) []byte { return wire.AppendString(nil, s) }
