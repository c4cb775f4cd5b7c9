// Package fake is a server for testing the load generator: a map of nodes whose
// replies a test can spoil or delay.
package fake

import (
	"maps"
	"net"
	"path"
	"slices"
	"sync"
	"testing"

	"github.com/zabra/zabra/benchmarks/internal/limit"
	"github.com/zabra/zabra/wire"
)

// Tamper may change a reply's whole frame. The server does nothing else meanwhile.
type Tamper func(op wire.Op, frame []byte) []byte

// Server is a fake server.
type Server struct {
	Addr   string
	tamper Tamper

	mu    sync.Mutex
	nodes map[string][]byte
	zxid  wire.Zxid
}

// Start starts a server that holds only "/" and "/theirs", until the test ends.
func Start(t testing.TB, tamper Tamper) *Server {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	s := &Server{Addr: listener.Addr().String(), tamper: tamper, nodes: map[string][]byte{"/": nil, "/theirs": nil}}
	go func() { _ = limit.Serve(listener, s.answer) }()
	return s
}

// Paths lists the nodes in order.
func (s *Server) Paths() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.nodes))
}

func (s *Server) answer(out, request []byte) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	d := wire.NewDecoder(request)
	xid, op := wire.Xid(d.Int32()), wire.Op(d.Int32())
	s.zxid++
	var body []byte
	var code wire.Code
	if op == wire.OpMulti {
		body, code = s.applyMulti(&d)
	} else {
		body, code = s.apply(op, d.Text(), &d)
	}
	frame, start := wire.BeginReply(nil, xid, s.zxid, code)
	frame = wire.EndFrame(append(frame, body...), start)
	if s.tamper != nil {
		frame = s.tamper(op, frame)
	}
	return append(out, frame...)
}

// applyMulti stops at the first failure, and undoes nothing.
func (s *Server) applyMulti(d *wire.Decoder) (body []byte, code wire.Code) {
	for part := d.MultiHeader(); !part.Done; part = d.MultiHeader() {
		result, code := s.apply(part.Op, d.Text(), d)
		if code != wire.OK {
			return nil, code
		}
		if part.Op == wire.OpCreate {
			d.ACLs()
		}
		d.Int32() // The mode or the version.
		body = append(wire.AppendMultiHeader(body, part.Op, wire.OK), result...)
	}
	return wire.AppendMultiEnd(body), wire.OK
}

func (s *Server) apply(op wire.Op, node string, d *wire.Decoder) (body []byte, code wire.Code) {
	data, exists := s.nodes[node]
	switch {
	case op == wire.OpCloseSession:
		return nil, wire.OK
	case op == wire.OpCreate && exists:
		return nil, wire.ErrNodeExists
	case op == wire.OpCreate:
		s.nodes[node] = slices.Clone(d.Buffer())
		return wire.AppendString(nil, node), wire.OK
	case !exists:
		return nil, wire.ErrNoNode
	case op == wire.OpGetChildren:
		return wire.AppendStrings(nil, s.children(node)), wire.OK
	case op == wire.OpGetChildren2:
		names := s.children(node)
		return wire.AppendStat(wire.AppendStrings(nil, names), &wire.Stat{NumChildren: int32(len(names))}), wire.OK
	case op == wire.OpDelete && len(s.children(node)) > 0:
		return nil, wire.ErrNotEmpty
	case op == wire.OpDelete:
		delete(s.nodes, node)
		return nil, wire.OK
	case op == wire.OpSetData:
		s.nodes[node] = slices.Clone(d.Buffer())
	case op == wire.OpGetData:
		body = wire.AppendBuffer(nil, data)
	}
	return wire.AppendStat(body, &wire.Stat{Mzxid: s.zxid, DataLength: int32(len(s.nodes[node]))}), wire.OK
}

func (s *Server) children(parent string) (names []string) {
	for node := range s.nodes {
		if node != "/" && path.Dir(node) == parent {
			names = append(names, path.Base(node))
		}
	}
	return names
}
