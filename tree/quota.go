package tree

import (
	"math"
	"strconv"
	"strings"
)

const (
	statsSuffix  = "/zookeeper_stats"
	limitsSuffix = "/zookeeper_limits"
)

// Quota is the usage of one subtree. It is counted for as long as the node
// /zookeeper/quota<Path>/zookeeper_stats exists, and that node's data always
// shows it, whatever a client writes there. The root, and /zookeeper with all
// below it, cannot have a quota.
type Quota struct {
	Path       string
	LimitsPath string // of the node that holds the limits, if there are any
	Count      int64  // nodes, including the one at Path
	Bytes      int64  // of data

	stats *node // nil once deleted
	stale bool  // stats does not show the latest usage
}

// quotaIndex finds the quotas above a path in one pass over that path.
type quotaIndex struct {
	root  quotaStep
	stale []*Quota
}

type quotaStep struct {
	next  map[string]*quotaStep // by the next name in the path
	quota *Quota
}

// QuotaSubject returns the path whose usage the node at statsPath shows, if any.
func QuotaSubject(statsPath string) (subject string, ok bool) {
	if !strings.HasPrefix(statsPath, QuotaPath+"/") {
		return "", false
	}
	subject, ok = strings.CutSuffix(statsPath[len(QuotaPath):], statsSuffix)
	return subject, ok && subject != "" && subject != SystemPath && !strings.HasPrefix(subject, SystemPath+"/")
}

// enclosing visits the quotas at and above path, from the top.
func (q *quotaIndex) enclosing(path string, visit func(*Quota)) {
	for step, rest := &q.root, path[1:]; rest != "" && len(step.next) > 0; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		if step = step.next[name]; step == nil {
			return
		}
		if step.quota != nil {
			visit(step.quota)
		}
	}
}

// PeekQuotas appends the quotas that the node at a valid path counts toward, the
// nearest last. They belong to the tree, and change with each Apply.
func (t *Tree) PeekQuotas(quotas []*Quota, path string) []*Quota {
	t.quotas.enclosing(path, func(quota *Quota) { quotas = append(quotas, quota) })
	return quotas
}

func (q *quotaIndex) charge(path string, count, bytes int64) {
	if count == 0 && bytes == 0 {
		return
	}
	q.enclosing(path, func(quota *Quota) {
		quota.Count += count
		quota.Bytes += bytes
		if !quota.stale {
			quota.stale = true
			q.stale = append(q.stale, quota)
		}
	})
}

// shownBy returns the quota whose stats node is at path, or nil.
func (q *quotaIndex) shownBy(path string) (nearest *Quota) {
	if subject, ok := QuotaSubject(path); ok {
		q.enclosing(subject, func(quota *Quota) { nearest = quota })
	}
	return nearest
}

// startQuota counts a subtree, if n is the stats node of one.
func (t *Tree) startQuota(n *node) {
	subject, ok := QuotaSubject(n.path())
	if !ok {
		return
	}
	limitsPath := QuotaPath + subject + limitsSuffix
	quota := &Quota{Path: limitsPath[len(QuotaPath):][:len(subject)], LimitsPath: limitsPath, stats: n}
	c := t.countedAhead(subject)
	if c == nil {
		c = t.beginCensus(subject)
	}
	top := t.find(subject)
	if !c.done {
		c.advance(top, math.MaxInt)
	}
	if t.endCensus(c); top != nil {
		quota.Count, quota.Bytes = int64(c.count)+1, c.bytes+int64(top.dataSize())
	}
	t.quotas.root.add(quota)
	t.showUsage(quota)
}

func (s *quotaStep) add(quota *Quota) {
	for name := range strings.SplitSeq(quota.Path[1:], "/") {
		if s.next == nil {
			s.next = map[string]*quotaStep{}
		}
		if s.next[name] == nil {
			s.next[name] = new(quotaStep)
		}
		s = s.next[name]
	}
	s.quota = quota
}

// end forgets a quota, if path was its stats node.
func (q *quotaIndex) end(path string) {
	if subject, ok := QuotaSubject(path); ok {
		q.root.remove(subject[1:])
	}
}

func (s *quotaStep) remove(rest string) {
	if rest == "" {
		s.quota.stats, s.quota = nil, nil
		return
	}
	name, rest, _ := strings.Cut(rest, "/")
	next := s.next[name]
	if next.remove(rest); next.quota == nil && len(next.next) == 0 {
		delete(s.next, name)
	}
}

// publishUsage rewrites each stats node once for a whole transaction.
func (t *Tree) publishUsage() {
	for _, quota := range t.quotas.stale {
		if quota.stale = false; quota.stats != nil {
			t.lockPath(quota.stats.path())
			t.showUsage(quota)
		}
	}
	t.quotas.stale = emptied(t.quotas.stale)
}

// showUsage changes only the data: no version, zxid or time, and no watch fires.
func (t *Tree) showUsage(quota *Quota) {
	text := strconv.AppendInt(append(make([]byte, 0, 64), "count="...), quota.Count, 10)
	text = strconv.AppendInt(append(text, ",bytes="...), quota.Bytes, 10)
	n := quota.stats
	t.keep(n)
	t.counts.Bytes += int64(len(text)) - int64(n.dataSize())
	t.digest -= n.digest()
	n.setData(text)
	t.digest += n.digest()
}
