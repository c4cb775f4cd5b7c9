package raw

import "github.com/zabra/zabra/wire"

// Request is any request that the benchmarks send. Versions are never checked,
// nodes are open to all, and addWatch is recursive.
type Request struct {
	Op    wire.Op
	Path  string
	Data  []byte          // For create and setData.
	Mode  wire.CreateMode // For create.
	Watch bool            // For reads.
	Parts []Request       // For multi.
}

var openACL = []wire.ACL{{Perms: wire.PermAll, Scheme: "world", ID: "anyone"}}

// Append appends the request's whole frame.
func (r Request) Append(b []byte, xid wire.Xid) []byte {
	b, start := wire.BeginRequest(b, xid, r.Op)
	return wire.EndFrame(r.appendBody(b), start)
}

func (r *Request) appendBody(b []byte) []byte {
	switch r.Op {
	case wire.OpCloseSession:
		return b
	case wire.OpMulti:
		for i := range r.Parts {
			b = r.Parts[i].appendBody(wire.AppendMultiHeader(b, r.Parts[i].Op, -1))
		}
		return wire.AppendMultiEnd(b)
	}
	b = wire.AppendString(b, r.Path)
	switch r.Op {
	case wire.OpCreate:
		return wire.AppendInt32(wire.AppendACLs(wire.AppendBuffer(b, r.Data), openACL), r.Mode)
	case wire.OpSetData:
		return wire.AppendInt32(wire.AppendBuffer(b, r.Data), int32(wire.AnyVersion))
	case wire.OpDelete:
		return wire.AppendInt32(b, int32(wire.AnyVersion))
	case wire.OpAddWatch:
		return wire.AppendInt32(b, wire.AddRecursive)
	case wire.OpSync:
		return b
	}
	return wire.AppendBool(b, r.Watch)
}
