package prepare

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/zabra/zabra/wire"
)

// keeperStep is the model of the opcodes from 501 to 505.
func (m *model) keeperStep(c *client, o op) (body []byte, code wire.Code) {
	n, exists := m.nodes[o.path]
	switch o.op {
	case wire.OpCheckNotExists:
		if !exists {
			return nil, unless(wire.ValidPath(o.path), wire.ErrBadArguments)
		}
		return nil, first(m.access(c, o.path, wire.PermRead), unless(o.version != -1 && o.version != n.stat.Version, wire.ErrNodeExists))
	case wire.OpCheckStat:
		_, code = m.step(c, o.as(wire.OpCheck))
		return nil, first(code, unless(statFits(o.stat, m.shown(o.path).stat), wire.ErrBadVersion))
	case wire.OpCreateIfNotExists:
		if o.mode == 2 || o.mode == 3 {
			return nil, wire.ErrBadArguments
		}
		if body, code = m.create(c, o.as(wire.OpCreate)); code == wire.ErrNodeExists {
			return wire.AppendString(nil, o.path), wire.OK
		}
		return body, code
	case wire.OpTryRemove:
		_, code = m.step(c, o.as(wire.OpDelete))
		return nil, unless(code != wire.ErrNoAuth && code != wire.ErrBadArguments, code)
	}
	return nil, m.removeRecursive(c, o)
}

var statFieldSizes = []int{8, 8, 8, 8, 4, 4, 4, 8, 4, 4, 8}

// statFits compares the encoded fields, where all ones are a wildcard.
func statFits(want []byte, stat wire.Stat) bool {
	is := wire.AppendStat(nil, &stat)
	for _, size := range statFieldSizes {
		if !bytes.Equal(want[:size], is[:size]) && bytes.Count(want[:size], []byte{0xff}) != size {
			return false
		}
		want, is = want[size:], is[size:]
	}
	return true
}

func (m *model) removeRecursive(c *client, o op) wire.Code {
	if n, exists := m.nodes[o.path]; exists && n.stat.Czxid == 0 {
		return wire.ErrBadArguments
	}
	if m.access(c, dir(o.path), wire.PermDelete) == wire.ErrNoAuth {
		return wire.ErrNoAuth
	}
	doomed := slices.DeleteFunc(m.paths(), func(p string) bool { return !strings.HasPrefix(p+"/", o.path+"/") })
	if len(doomed) > int(uint32(o.version)) {
		return wire.ErrNotEmpty
	}
	if slices.ContainsFunc(doomed, func(p string) bool { return m.access(c, p, wire.PermDelete) != wire.OK }) {
		return wire.ErrNoAuth
	}
	slices.SortFunc(doomed, func(a, b string) int {
		x, y := strings.Split(a, "/"), strings.Split(b, "/")
		return cmp.Or(len(y)-len(x), slices.Compare(y, x))
	})
	for _, path := range doomed {
		m.remove(path)
	}
	return wire.OK
}

// keeperStep gives a check only for a multi, since one that comes alone is a read.
func (w *workload) keeperStep(inMulti bool) op {
	path, version := w.path(), pick[int32](w, -1, -1, 0, 1)
	steps := []op{
		create(path).as(wire.OpCreateIfNotExists).guarded(w.acl()).in(pick[wire.CreateMode](w, 0, 0, 0, 0, 1, 2)),
		remove(path).as(wire.OpTryRemove).at(version),
		removeAll(path, pick[int32](w, -1, -1, 0, 1, 2, 4)),
	}
	if inMulti {
		steps = append(steps, check(path).as(wire.OpCheckNotExists).at(version), w.checkStat().at(pick[int32](w, -1, -1, -1, 0)))
	}
	return pick(w, steps...)
}

// checkStat expects what the writes in flight will leave, but for a few fields.
func (w *workload) checkStat() op {
	// The size of a quota's usage is known only when it is applied.
	path := pick(w, slices.DeleteFunc(w.model.paths(), func(p string) bool { return strings.HasSuffix(p, "_stats") })...)
	o := op{op: wire.OpCheckStat, path: path, stat: w.model.appendStat(nil, path)}
	rest := o.stat
	for _, size := range statFieldSizes {
		switch w.random.IntN(20) {
		case 0:
			rest[size-1] ^= 2
		case 1, 2, 3:
			copy(rest, bytes.Repeat([]byte{0xff}, size))
		}
		rest = rest[size:]
	}
	return o
}
