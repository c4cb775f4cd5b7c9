package conn

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/zabra/zabra/internal/watch"
	"github.com/zabra/zabra/wire"
)

type query struct{ readQuery }

func (q query) call() call {
	c := readOf(q.op, q.path, q.watched)
	switch q.op {
	case wire.OpListRecursive:
		return withNumber(q.op, q.path, int32(q.limit))
	case wire.OpFilteredList:
		c.body = append(c.body, byte(q.filter))
	case wire.OpListWithDetails:
		c.body = wire.AppendBool(wire.AppendBool(append(c.body, byte(q.filter)), q.withStats), q.withData)
	}
	return c
}

type modelNode struct {
	data              []byte
	stat              wire.Stat
	hidden, ephemeral bool
}

type modelWatch struct {
	path string
	kind watch.Kind
}

// readModel answers Keeper's reads by searching a copy of the tree.
type readModel struct {
	nodes   map[string]modelNode
	watches map[modelWatch]bool
}

func (m *readModel) children(parent string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(m.nodes)), func(p string) bool { return p == "/" || path.Dir(p) != parent })
}

func (m *readModel) access(path string) wire.Code {
	if n, exists := m.nodes[path]; !exists {
		return wire.ErrNoNode
	} else if n.hidden {
		return wire.ErrNoAuth
	}
	return wire.OK
}

func (m *readModel) read(q query) (code wire.Code, body []byte) {
	n, kind := m.nodes[q.path], watch.Data
	switch code = m.access(q.path); {
	case code != wire.OK:
	case q.op == wire.OpGetData:
		body = wire.AppendStat(wire.AppendBuffer(nil, n.data), &n.stat)
	case q.op == wire.OpExists:
		body = wire.AppendStat(nil, &n.stat)
	case q.op == wire.OpListRecursive:
		found := []string{q.path}
		for i := 0; i < len(found); i++ {
			found = append(found, slices.DeleteFunc(m.children(found[i]), func(p string) bool { return m.nodes[p].hidden })...)
		}
		return code, wire.AppendStrings(nil, found[1:][:min(len(found)-1, int(q.limit))])
	default:
		kind = watch.Child
		code, body = m.list(q)
	}
	if q.watched && (code == wire.OK || code == wire.ErrNoNode && q.op == wire.OpExists) {
		m.watches[modelWatch{q.path, kind}] = true
	}
	return code, body
}

func (m *readModel) list(q query) (code wire.Code, body []byte) {
	names := []string{}
	var stats, values [][]byte
	for _, p := range m.children(q.path) {
		child := m.nodes[p]
		if child.hidden && (q.filter != 0 || q.withStats || q.withData) {
			return wire.ErrNoAuth, nil
		}
		if q.filter == 1 && child.ephemeral || q.filter == 2 && !child.ephemeral {
			continue
		}
		if names = append(names, path.Base(p)); q.withStats {
			stats = append(stats, wire.AppendStat(nil, &child.stat))
		}
		if q.withData {
			values = append(values, wire.AppendBuffer(nil, child.data))
		}
	}
	if body = wire.AppendStrings(nil, names); q.op != wire.OpGetChildren {
		body = wire.AppendStat(body, new(m.nodes[q.path].stat))
	}
	if q.op == wire.OpListWithDetails {
		for _, vector := range [][][]byte{stats, values} {
			body = append(wire.AppendInt32(body, int32(len(vector))), slices.Concat(vector...)...)
		}
	}
	return wire.OK, body
}

func (m *readModel) check(op wire.Op, path string, version int32, stat wire.Stat) wire.Code {
	code, n := m.access(path), m.nodes[path]
	fits := version == -1 || version == n.stat.Version
	if op == wire.OpCheckNotExists {
		return map[wire.Code]wire.Code{wire.ErrNoAuth: code, wire.OK: map[bool]wire.Code{true: wire.ErrNodeExists}[fits]}[code]
	}
	if code == wire.OK && (!fits || op == wire.OpCheckStat && stat != n.stat) {
		return wire.ErrBadVersion
	}
	return code
}

type randomReads struct{ *rand.Rand }

func oneOf[T any](r randomReads, from ...T) T { return from[r.IntN(len(from))] }

func (r randomReads) path() (p string) {
	for range 1 + r.IntN(3) {
		p += oneOf(r, "/a", "/b", "/a-")
	}
	return p
}

// plant makes a tree whose values are long enough for some replies to come in pieces.
func (r randomReads) plant(m *testMember, c *testClient) *readModel {
	for range 40 {
		p := r.path()
		c.do(create(p, oneOf(r, wire.ModePersistent, wire.ModePersistent, wire.ModePersistent, wire.ModeEphemeral)))
		c.do(set(r.path(), strings.Repeat(p, oneOf(r, 0, 1, 1, 8000))))
	}
	c.do(hide(r.path()))
	return m.model()
}

func hide(path string) call {
	unreadable := wire.AppendACLs(wire.AppendString(nil, path), []wire.ACL{{Perms: wire.PermWrite, Scheme: "world", ID: "anyone"}})
	return call{op: wire.OpSetACL, body: wire.AppendInt32(unreadable, int32(-1))}
}

func (m *testMember) model() *readModel {
	model := &readModel{nodes: map[string]modelNode{}, watches: map[modelWatch]bool{}}
	for n := range m.hub.Tree().Walk() {
		model.nodes[n.Path] = modelNode{n.Data, m.hub.Tree().Peek(n.Path).Stat(), n.ACL[0].Perms == wire.PermWrite, n.Owner != 0}
	}
	return model
}

func (r randomReads) query() query {
	q := readQuery{op: oneOf[wire.Op](r, 3, 4, 8, 12, 500, 500, 506, 506, 507), path: oneOf(r, "/", r.path(), r.path(), r.path())}
	q.watched, q.limit = r.IntN(8) == 0, oneOf[uint32](r, 0, 1, 5, 1<<32-1)
	if q.op == wire.OpFilteredList || q.op == wire.OpListWithDetails {
		q.filter = childFilter(r.IntN(3))
	}
	if q.op == wire.OpListWithDetails {
		q.withStats, q.withData = r.IntN(2) == 0, r.IntN(2) == 0
	}
	return query{q}
}

// next returns a read, a check or a multiRead, and the model's answer.
func (r randomReads) next(model *readModel) (asked call, code wire.Code, body []byte) {
	switch r.IntN(3) {
	case 0:
		q := r.query()
		code, body = model.read(q)
		return q.call(), code, body
	case 1:
		op, p, version := oneOf(r, wire.OpCheck, wire.OpCheckNotExists, wire.OpCheckStat), r.path(), oneOf[int32](r, -1, 0, 1)
		stat := model.nodes[oneOf(r, p, r.path())].stat
		if asked = withNumber(op, p, version); op == wire.OpCheckStat {
			asked.body = wire.AppendStat(asked.body, &stat)
		}
		return asked, model.check(op, p, version, stat), nil
	}
	var parts []call
	for range r.IntN(6) {
		q := r.query()
		code, result := model.read(q)
		if parts = append(parts, q.call()); q.op == wire.OpFilteredList {
			q.op = wire.OpGetChildren2
		}
		body = append(wire.AppendMultiHeader(body, q.op, code), result...)
	}
	return together(wire.OpMultiRead, parts...), wire.OK, wire.AppendMultiEnd(body)
}

func TestKeepersReadsAgreeWithModel(t *testing.T) {
	codes := map[wire.Code]bool{}
	for seed := range uint64(30) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r := randomReads{rand.New(rand.NewPCG(seed, 0))}
			m, writer := newKeeper(t)
			model, c := r.plant(m, writer), m.connectClickHouse()
			for range 100 {
				asked, wantCode, want := r.next(model)
				if code, body := c.ask(asked); code != wantCode || !bytes.Equal(body, want) {
					t.Fatalf("%v %q\n got %v %.300x\nwant %v %.300x", asked.op, asked.body, code, body, wantCode, want)
				}
				codes[wantCode] = true
			}
			for w := range model.watches {
				if !c.conn.watcher.Remove(w.path, w.kind) {
					t.Errorf("%v is not set", w)
				}
			}
			if extra := c.conn.watcher.Len(); extra > 0 {
				t.Errorf("%d other watches are set", extra)
			}
		})
	}
	if len(codes) < 5 {
		t.Errorf("the reads reached only %v", codes)
	}
}

// FuzzKeeperReads wants exactly one whole frame for any body.
func FuzzKeeperReads(f *testing.F) {
	r := randomReads{rand.New(rand.NewPCG(1, 0))}
	for range 40 {
		asked, _, _ := r.next(&readModel{watches: map[modelWatch]bool{}})
		f.Add(int32(asked.op), asked.body)
		f.Add(int32(asked.op), asked.body[:len(asked.body)-1])
	}
	f.Fuzz(func(t *testing.T, op int32, body []byte) {
		if !slices.Contains([]int32{3, 4, 13, 500, 501, 504, 506, 507}, op) {
			op = int32(wire.OpMultiRead)
		}
		m, writer := newKeeper(t)
		writer.do(create("/a/b", wire.ModeEphemeral))
		if code, reply := m.connectClickHouse().ask(call{op: wire.Op(op), body: body}); code != wire.OK && len(reply) > 0 {
			t.Errorf("%v has the body %x", code, reply)
		}
	})
}
