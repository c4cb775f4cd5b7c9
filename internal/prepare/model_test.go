package prepare

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/zabra/zabra/wire"
)

// model is ZooKeeper's write semantics at their plainest: one write at a time, a
// copy for undoing, and a search for whatever is derived. It shares no logic with
// the code under test, and keeps Stat as clients see it.
type model struct {
	nodes  map[string]modelNode
	zxid   wire.Zxid
	now    int64
	events []string
}

type modelNode struct {
	data      []byte
	acl       []wire.ACL
	stat      wire.Stat
	sequence  int
	container bool
	ttl       int64
}

func newModel() *model {
	return &model{nodes: map[string]modelNode{
		"/":                 {data: []byte{}, acl: world(31), stat: wire.Stat{Cversion: -1, NumChildren: 1}},
		"/zookeeper":        {data: []byte{}, acl: world(31), stat: wire.Stat{Cversion: -2, NumChildren: 2}},
		"/zookeeper/quota":  {data: []byte{}, acl: world(31)},
		"/zookeeper/config": {data: []byte{}, acl: world(1), stat: wire.Stat{Aversion: -1}},
	}}
}

func (m *model) paths() []string { return slices.Sorted(maps.Keys(m.nodes)) }

// shown is a node as a client reads it.
func (m *model) shown(path string) modelNode {
	n := m.nodes[path]
	subject, isQuota := strings.CutPrefix(path, "/zookeeper/quota")
	if subject, isStats := strings.CutSuffix(subject, "/zookeeper_stats"); isQuota && isStats && subject != "" {
		count, size := 0, 0
		for p, below := range m.nodes {
			if strings.HasPrefix(p+"/", subject+"/") {
				count, size = count+1, size+len(below.data)
			}
		}
		n.data = fmt.Appendf(nil, "count=%d,bytes=%d", count, size)
	}
	n.stat.DataLength = int32(len(n.data))
	return n
}

func (m *model) appendStat(b []byte, path string) []byte {
	stat := m.shown(path).stat
	return wire.AppendStat(b, &stat)
}

func (m *model) fire(event wire.EventType, path string) {
	m.events = append(m.events, describeEvent(m.zxid, event, path, m.nodes[path].acl))
}

func dir(path string) string {
	return "/" + strings.TrimPrefix(path[:strings.LastIndex(path, "/")], "/")
}

func (m *model) childrenChanged(path string, by int32) {
	parent := m.nodes[dir(path)]
	parent.stat.Cversion++
	parent.stat.NumChildren += by
	parent.stat.Pzxid = m.zxid
	parent.sequence += int(max(by, 0))
	m.nodes[dir(path)] = parent
	m.fire(wire.EventChildrenChanged, dir(path))
}

func (m *model) remove(path string) {
	m.fire(wire.EventDeleted, path)
	delete(m.nodes, path)
	m.childrenChanged(path, -1)
}

func (m *model) access(c *client, path string, want wire.Perm) wire.Code {
	n, ok := m.nodes[path]
	if !ok {
		return wire.ErrNoNode
	}
	for _, e := range n.acl {
		if e.Perms&want != 0 && (e.Scheme == "world" || len(c.ids) > 0 && c.ids[0].ID == e.ID) {
			return wire.OK
		}
	}
	return wire.ErrNoAuth
}

// stored knows only the lists of one entry that the workload makes.
func stored(c *client, acl []wire.ACL) []wire.ACL {
	switch {
	case len(acl) == 0 || acl[0].Scheme != "auth":
		return acl
	case len(c.ids) == 0:
		return nil
	}
	return []wire.ACL{{Perms: acl[0].Perms, Scheme: "digest", ID: c.ids[0].ID}}
}

func unless(ok bool, code wire.Code) wire.Code {
	if ok {
		return wire.OK
	}
	return code
}

func first(codes ...wire.Code) wire.Code {
	for _, code := range codes {
		if code != wire.OK {
			return code
		}
	}
	return wire.OK
}

func (m *model) create(c *client, o op) (body []byte, code wire.Code) {
	parent, path := m.nodes[dir(o.path)], o.path
	if o.mode == 2 || o.mode == 3 || o.mode == 6 {
		path += fmt.Sprintf("%010d", parent.sequence)
	}
	_, exists := m.nodes[path]
	if code := first(
		unless(stored(c, o.acl) != nil, wire.ErrInvalidACL), m.access(c, dir(path), wire.PermCreate),
		unless(wire.ValidPath(path), wire.ErrBadArguments), unless(!exists, wire.ErrNodeExists),
		unless(parent.stat.EphemeralOwner == 0, wire.ErrNoChildrenForEphemerals),
	); code != wire.OK {
		return nil, code
	}
	n := modelNode{data: o.data, acl: stored(c, o.acl), container: o.op == wire.OpCreateContainer, ttl: o.ttl}
	n.stat = wire.Stat{Czxid: m.zxid, Mzxid: m.zxid, Pzxid: m.zxid, Ctime: m.now, Mtime: m.now}
	if o.mode == 1 || o.mode == 3 {
		n.stat.EphemeralOwner = c.id
	}
	m.nodes[path] = n
	m.fire(wire.EventCreated, path)
	m.childrenChanged(path, +1)
	if body = wire.AppendString(nil, path); o.op == wire.OpCreate {
		return body, wire.OK
	}
	return m.appendStat(body, path), wire.OK
}

func (m *model) step(c *client, o op) (body []byte, code wire.Code) {
	n, exists := m.nodes[o.path]
	valid := unless(wire.ValidPath(o.path), wire.ErrBadArguments)
	version := unless(o.version == -1 || o.version == n.stat.Version, wire.ErrBadVersion)
	switch o.op {
	case wire.OpCheckNotExists, wire.OpCreateIfNotExists, wire.OpRemoveRecursive, wire.OpCheckStat, wire.OpTryRemove:
		return m.keeperStep(c, o)
	case wire.OpCheck:
		return nil, first(valid, m.access(c, o.path, wire.PermRead), version)
	case wire.OpDelete:
		code = first(unless(!exists || n.stat.Czxid != 0, wire.ErrBadArguments), m.access(c, dir(o.path), wire.PermDelete),
			unless(exists, wire.ErrNoNode), version, unless(n.stat.NumChildren == 0, wire.ErrNotEmpty))
		if code == wire.OK {
			m.remove(o.path)
		}
		return nil, code
	case wire.OpSetData:
		if code = first(valid, m.access(c, o.path, wire.PermWrite), version); code != wire.OK {
			return nil, code
		}
		n.data, n.stat.Version, n.stat.Mzxid, n.stat.Mtime = o.data, n.stat.Version+1, m.zxid, m.now
		m.fire(wire.EventDataChanged, o.path)
	case wire.OpSetACL:
		code = first(valid, unless(stored(c, o.acl) != nil, wire.ErrInvalidACL), m.access(c, o.path, wire.PermAdmin),
			unless(o.version == -1 || o.version == n.stat.Aversion, wire.ErrBadVersion))
		if code != wire.OK {
			return nil, code
		}
		n.acl, n.stat.Aversion = stored(c, o.acl), n.stat.Aversion+1
	default:
		return m.create(c, o)
	}
	m.nodes[o.path] = n
	return m.appendStat(nil, o.path), wire.OK
}

func (m *model) multi(c *client, steps []op) (body []byte) {
	before := maps.Clone(m.nodes)
	for i, o := range steps {
		result, code := m.step(c, o)
		if code != wire.OK {
			m.nodes, m.events, body = before, nil, nil
			codes := slices.Concat(make([]wire.Code, i), []wire.Code{code}, slices.Repeat([]wire.Code{-2}, len(steps)-i-1))
			for _, code := range codes {
				body = wire.AppendMultiError(body, code)
			}
			break
		}
		if o.op == wire.OpCreateContainer || o.op == wire.OpCreateTTL {
			o.op = wire.OpCreate2
		}
		body = append(wire.AppendMultiHeader(body, o.op, wire.OK), result...)
	}
	return wire.AppendMultiEnd(body)
}

func (m *model) due(path string) bool {
	n := m.nodes[path]
	return n.stat.NumChildren == 0 && (n.container && n.sequence > 0 || n.ttl > 0 && m.now-n.stat.Mtime > n.ttl)
}

// run takes the next zxid, and returns the reply and the events.
func (m *model) run(c *client, o op) result {
	m.zxid, m.events = m.zxid+1, nil
	var body []byte
	var code wire.Code
	switch o.op {
	case wire.OpCreateSession:
	case wire.OpDeleteContainer:
		m.remove(o.path)
	case wire.OpMulti, OpKeeperMulti:
		body = m.multi(c, o.steps)
	case wire.OpCloseSession:
		for _, path := range m.paths() {
			if m.nodes[path].stat.EphemeralOwner == c.id {
				m.remove(path)
			}
		}
	default:
		body, code = m.step(c, o)
	}
	reply, start := wire.BeginReply(nil, 7, m.zxid, code)
	return result{reply: wire.EndFrame(append(reply, body...), start), events: m.events}
}
