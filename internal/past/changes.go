package past

import (
	"bytes"
	"cmp"
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/zabra/zabra/internal/auth"
	"github.com/zabra/zabra/internal/moment"
	"github.com/zabra/zabra/internal/prepare"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

const (
	// A session's deletes belong together until it writes something else, or pauses this long.
	deletePauseMillis = 10_000
	// largestShown recursive deletes are listed even if later changes have pushed them past the limit.
	largestShown = 5
)

// OpDeleteAll is the operation of a recursive delete.
const OpDeleteAll = "deleteall"

// Query asks for the changes of a path.
type Query struct {
	Path      string
	Recursive bool
	// Open lists the parts of a recursive delete in its place.
	Open         bool
	Since, Until *moment.Moment
	Limit        int
	May          MayRead
	// WithIdentities is for an operator.
	WithIdentities bool
}

// Change is one effect, or a whole recursive delete.
type Change struct {
	Time       time.Time `json:"time"`
	Zxid       string    `json:"zxid"`
	Operation  string    `json:"operation"`
	Path       string    `json:"path"`
	Cause      string    `json:"cause,omitempty"` // if no client asked for it
	Nodes      int       `json:"nodes,omitempty"` // of a recursive delete
	Before     string    `json:"before"`          // the moment to undo it to
	Session    string    `json:"session,omitempty"`
	Address    string    `json:"address,omitempty"`
	Identities []string  `json:"identities,omitempty"`
}

// Changes is the newest of those that a Query found, oldest first.
type Changes struct {
	Changes []Change `json:"changes"`
	Omitted int      `json:"omitted"`
	Reach   Reach    `json:"reach"`
}

// change is a Change that is cheap to make, since most are dropped again.
type change struct {
	order       int
	first, zxid wire.Zxid
	time        int64
	kind        tree.EffectKind
	op          wire.Op
	path        string
	descendants int
	session     wire.SessionID
	client      []byte
}

// deletions is what one session has deleted right below a node, which it may go on to delete too.
type deletions struct {
	first   wire.Zxid
	nodes   int
	changes newest
	ownCost int // without its changes
}

type deleteRun struct {
	lastTime int64
	byParent map[string]*deletions
}

// newest keeps the last changes, and the largest recursive deletes.
type newest struct {
	changes []change
	dropped int
}

func (l *listing) add(to *newest, c change) {
	l.memory.hold(c.cost())
	if to.changes = append(to.changes, c); len(to.changes) >= 2*(l.Limit+largestShown) {
		before := to.cost()
		to.cut(l.Limit)
		l.memory.hold(to.cost() - before)
	}
}

func (c *change) cost() int { return changeCost + len(c.path) }

func (n *newest) cost() (bytes int) {
	for i := range n.changes {
		bytes += n.changes[i].cost()
	}
	return bytes
}

func (n *newest) cut(limit int) {
	byOrder := func(a, b change) int { return cmp.Compare(a.order, b.order) }
	slices.SortFunc(n.changes, byOrder)
	older := n.changes[:max(len(n.changes)-limit, 0)]
	large := slices.DeleteFunc(slices.Clone(older), func(c change) bool { return c.descendants == 0 })
	slices.SortFunc(large, func(a, b change) int { return cmp.Or(cmp.Compare(b.descendants, a.descendants), byOrder(b, a)) })
	large = large[:min(len(large), largestShown)]
	slices.SortFunc(large, byOrder)
	n.dropped += len(older) - len(large)
	n.changes = slices.Replace(n.changes, 0, len(older), large...)
}

// listing is one Query under way.
type listing struct {
	*Reader
	Query
	closed  closedNodes
	clients map[wire.SessionID][]byte
	runs    map[wire.SessionID]*deleteRun
	// deleters are the sessions whose runs have deletions below a node.
	deleters map[string][]wire.SessionID
	count    int
	found    newest
}

// Changes lists what happened to a path.
func (r *Reader) Changes(ctx context.Context, q Query) (*Changes, error) {
	if !r.readableNow(q.Path, q.May) {
		return nil, ErrDenied
	}
	return answer(ctx, r, r.keeper.asking, func() (*Changes, error) {
		l := &listing{Reader: r, Query: q, runs: map[wire.SessionID]*deleteRun{}, deleters: map[string][]wire.SessionID{}}
		for i := range r.spans {
			if later := r.spans[i+1:]; q.Since != nil && len(later) > 0 && later[0].bases[0].precedes(*q.Since) {
				continue
			}
			if err := l.listSpan(ctx, &r.spans[i]); err != nil {
				return nil, err
			}
		}
		l.found.cut(q.Limit)
		result := &Changes{Changes: []Change{}, Omitted: l.found.dropped, Reach: r.reach()}
		for _, c := range l.found.changes {
			if r.memory.holdAnswer(changeSize + sizeInJSON(c.path) + len(c.client)); r.memory.err != nil {
				break
			}
			result.Changes = append(result.Changes, c.describe(q.WithIdentities))
		}
		return result, nil
	})
}

func (l *listing) listSpan(ctx context.Context, sp *span) error {
	base, in, until := sp.bases[0], scope{path: l.Path}, moment.Moment{Zxid: math.MaxInt64}
	for _, later := range sp.bases {
		if l.Since != nil && later.precedes(*l.Since) {
			base = later
		}
	}
	if l.Recursive {
		in.depth = wholeSubtree
	}
	if l.Until != nil {
		until = *l.Until
	}
	l.closed, l.clients = closedNodes{scope: in, pathSet: newPathSet(&l.memory), may: l.May}, map[wire.SessionID][]byte{}
	defer l.closed.discard()
	if err := l.readBase(ctx, &base, l.closed.put, func(id wire.SessionID, client []byte) { l.clients[id] = bytes.Clone(client) }); err != nil {
		return err
	}
	// Even without Recursive, the deletes below tell when a recursive one began.
	wants := func(e *tree.Effect) bool { return in.wants(e) || e.Kind == tree.Delete && isBelow(e.Path, l.Path) }
	err := l.run(ctx, sp, scan{after: base.start, through: sp.end, mark: until, wants: wants, withClients: true, visit: func(txn *tree.Txn) error {
		if !until.Includes(txn.Zxid, txn.Time) {
			return errEnough
		}
		l.take(txn, txn.Zxid > base.end && (l.Since == nil || !l.Since.Includes(txn.Zxid, txn.Time)))
		return nil
	}})
	for session := range l.runs {
		l.endRun(session)
	}
	return err
}

func (l *listing) take(txn *tree.Txn, listed bool) {
	if txn.Client != nil || txn.Session == 0 {
		l.clients[txn.Session] = bytes.Clone(txn.Client)
	}
	for i := range txn.Effects {
		e := &txn.Effects[i]
		concerned := listed && (e.Path == l.Path || isBelow(e.Path, l.Path))
		// A caller must be let in by the ACL that a change found, and by the one that it left.
		shown := concerned && (l.Recursive || e.Path == l.Path) && (e.Kind == tree.Create || !l.closed.has(e.Path))
		l.closed.apply(e)
		if !concerned {
			continue
		}
		l.count++
		c := change{order: l.count, first: txn.Zxid, zxid: txn.Zxid, time: txn.Time, kind: e.Kind, op: txn.Op, session: txn.Session}
		if shown && !l.closed.has(e.Path) && l.reachable(e.Path) {
			c.path, c.client = strings.Clone(e.Path), l.clients[txn.Session]
		}
		if e.Kind == tree.Delete {
			l.forestall(e.Path, txn.Session)
		}
		if asked := !prepare.EndsSession(txn.Op) && txn.Op != wire.OpDeleteContainer; e.Kind == tree.Delete && asked && !l.Open {
			l.noteDelete(e.Path, c)
		} else if l.endRun(txn.Session); c.path != "" {
			l.add(&l.found, c)
		}
	}
	if txn.Op == wire.OpCloseSession {
		l.endRun(txn.Session)
		delete(l.clients, txn.Session)
	}
}

// reachable reports whether the caller may read a node now, and could find its name from the query's path, then and now.
func (l *listing) reachable(path string) bool {
	for p := path; p != l.Path; {
		if p = tree.Parent(p); l.closed.has(p) || !l.readableNow(p, l.May) {
			return false
		}
	}
	return l.readableNow(path, l.May)
}

// noteDelete lets a delete swallow those below it. One that is not shown has no path, and is only counted.
func (l *listing) noteDelete(path string, c change) {
	run := l.runs[c.session]
	if run == nil || c.time-run.lastTime > deletePauseMillis {
		l.endRun(c.session)
		run = &deleteRun{byParent: map[string]*deletions{}}
		l.runs[c.session] = run
	}
	run.lastTime = c.time
	if below := run.byParent[path]; below != nil {
		c.first, c.descendants = below.first, below.nodes
		delete(run.byParent, path)
		if c.path == "" {
			l.release(below)
		} else {
			l.forget(below)
		}
	}
	siblings := run.byParent[tree.Parent(path)]
	if siblings == nil {
		parent := strings.Clone(tree.Parent(path))
		siblings = &deletions{first: c.first, ownCost: changeCost + len(parent)}
		l.memory.hold(siblings.ownCost)
		run.byParent[parent], l.deleters[parent] = siblings, append(l.deleters[parent], c.session)
	}
	siblings.first, siblings.nodes = min(siblings.first, c.first), siblings.nodes+1+c.descendants
	if c.path != "" {
		l.add(&siblings.changes, c)
	}
}

// forestall releases what other sessions have deleted below a node that is now gone.
func (l *listing) forestall(path string, by wire.SessionID) {
	for _, session := range l.deleters[path] {
		if run := l.runs[session]; session != by {
			l.release(run.byParent[path])
			delete(run.byParent, path)
		}
	}
	delete(l.deleters, path)
}

func (l *listing) endRun(session wire.SessionID) {
	if run := l.runs[session]; run != nil {
		for parent, siblings := range run.byParent {
			l.release(siblings)
			if l.deleters[parent] = slices.DeleteFunc(l.deleters[parent], func(s wire.SessionID) bool { return s == session }); len(l.deleters[parent]) == 0 {
				delete(l.deleters, parent)
			}
		}
		delete(l.runs, session)
	}
}

func (l *listing) release(d *deletions) {
	l.forget(d)
	l.found.dropped += d.changes.dropped
	for _, c := range d.changes.changes {
		l.add(&l.found, c)
	}
}

func (l *listing) forget(d *deletions) { l.memory.hold(-d.ownCost - d.changes.cost()) }

var (
	operations = map[tree.EffectKind]string{
		tree.Create: "create", tree.Delete: "delete", tree.SetData: "setData", tree.SetACL: "setAcl", tree.SetCreated: "raiseCounter",
	}
	causes = map[wire.Op]string{
		wire.OpCloseSession: "its session ended", prepare.OpEndSession: "its session ended",
		wire.OpDeleteContainer: "it was empty or had expired", prepare.OpUndo: "undo",
	}
)

func (c *change) describe(withIdentities bool) Change {
	described := Change{
		Time: time.UnixMilli(c.time).UTC(), Zxid: c.zxid.String(), Before: (c.first - 1).String(),
		Operation: operations[c.kind], Path: c.path, Cause: causes[c.op],
	}
	if c.descendants > 0 {
		described.Operation, described.Nodes = OpDeleteAll, c.descendants+1
	}
	if c.session != 0 {
		described.Session = c.session.String()
	}
	for _, id := range auth.DecodeIdentities(nil, c.client) {
		if id.Scheme == auth.SchemeIP {
			described.Address = id.ID
		} else if withIdentities {
			described.Identities = append(described.Identities, strings.TrimSuffix(id.Scheme+":"+id.ID, ":"))
		}
	}
	return described
}
