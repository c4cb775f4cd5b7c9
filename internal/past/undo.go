package past

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/zabra/zabra/internal/moment"
	"github.com/zabra/zabra/internal/prepare"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// Undo asks for a subtree to be put back.
type Undo struct {
	Path string
	At   moment.Moment
	// Force allows the change or removal of nodes that were written since.
	Force bool
	// Reviewed, unless it is 0, is the zxid at which a person saw the plan. Later writes stay, even with Force.
	Reviewed wire.Zxid
	// Named is how many paths of each kind will be reported, which takes memory too.
	Named int
}

// ErrSystemPath refuses an undo of the nodes that the server keeps.
var ErrSystemPath = errors.New(tree.SystemPath + " belongs to the server, and cannot be undone; get --at shows what a quota was, and setquota sets it")

// Why a node is left as it is.
const (
	NeedsForce      = "written since, which needs --force"
	Meanwhile       = "written just now"
	HeldByEphemeral = "an ephemeral node is in the way"
)

// Plan is what an Undo comes to.
type Plan struct {
	// Steps are in the order in which to take them.
	Steps []prepare.Amendment
	Left  []Difference
	// At is the moment, and Now the zxid at which the plan was begun.
	At, Now wire.Zxid
	// Ephemerals counts those that are gone, and do not come back.
	Ephemerals int
	Reach      Reach
}

type planner struct {
	pairing
	Undo
	Plan
	aclSetLately map[string]bool
	// These come last. Removals wait, so that no container is empty before its old children are back.
	removals, rootChanges []prepare.Amendment
}

// PlanUndo changes nothing. Each step names the revision that it is meant for.
func (r *Reader) PlanUndo(ctx context.Context, u Undo) (*Plan, error) {
	if u.Path == tree.SystemPath || isBelow(u.Path, tree.SystemPath) {
		return nil, ErrSystemPath
	}
	return answer(ctx, r, r.keeper.undoing, func() (*Plan, error) {
		then, zxid, err := r.stateAt(ctx, u.At, scope{path: u.Path, depth: wholeSubtree, withAllData: true})
		if err != nil {
			return nil, err
		}
		p := &planner{pairing: pairing{r, then, then.children()}, Undo: u, aclSetLately: map[string]bool{}}
		p.Plan = Plan{At: zxid, Now: r.spans[len(r.spans)-1].end, Reach: r.reach()}
		if p.Reviewed == 0 {
			p.Reviewed = math.MaxInt64
		}
		if err := p.followCounters(ctx); err != nil {
			return nil, err
		}
		if madeParent, possible := p.restoreAncestors(u.Path); possible {
			p.restore(p.at(u.Path), madeParent)
		}
		p.Steps = slices.Concat(p.Steps, p.removals, p.rootChanges)
		if u.Force && u.Reviewed != 0 {
			err = p.spareLateACLs(ctx)
		}
		report := p.Report(nil, u.Named)
		for _, tally := range slices.Concat(report.Changes, report.Left) {
			for _, path := range tally.Paths {
				r.memory.holdName(path)
			}
		}
		r.memory.keepForAnswer()
		return &p.Plan, err
	})
}

// spareLateACLs drops the steps on nodes whose ACL was set while the plan was made, which no Mzxid shows.
func (p *planner) spareLateACLs(ctx context.Context) error {
	if err := p.survey(ctx); err != nil {
		return err
	}
	sp, late := &p.spans[len(p.spans)-1], map[string]bool{}
	wants := func(e *tree.Effect) bool { return e.Kind == tree.SetACL && p.then.holds(e.Path) }
	err := p.run(ctx, sp, scan{after: p.Now, through: sp.end, mark: moment.Moment{Zxid: sp.end}, wants: wants, visit: func(txn *tree.Txn) error {
		for _, e := range txn.Effects {
			late[strings.Clone(e.Path)] = true
		}
		return nil
	}})
	var spared string // A node's steps lie together.
	p.Steps = slices.DeleteFunc(p.Steps, func(step prepare.Amendment) bool {
		overwrites := late[step.Path] && step.Seen != prepare.Revision{}
		if overwrites && step.Path != spared {
			spared = step.Path
			p.leave(spared, Meanwhile)
		}
		return overwrites
	})
	return err
}

// followCounters raises each counter to the most that it has been since, so that no name is given out twice.
func (p *planner) followCounters(ctx context.Context) error {
	raise := func(path string, counter int32) {
		if n := p.then.nodes[path]; n != nil {
			n.Created = max(n.Created, counter)
		}
	}
	wants := func(e *tree.Effect) bool {
		e.Data = nil
		return e.Kind != tree.SetData && e.Kind != tree.Delete && p.then.wants(e)
	}
	for _, sp := range p.spans {
		if base := &sp.bases[0]; base.end > p.Plan.At { // The log before it is missing.
			afterGap, err := p.load(ctx, base, scope{path: p.Path, depth: wholeSubtree})
			if err != nil {
				return err
			}
			for path, n := range afterGap.nodes {
				raise(path, n.Created)
			}
			afterGap.discard()
		}
		after := max(p.Plan.At, sp.bases[0].start)
		err := p.run(ctx, &sp, scan{after: after, through: sp.end, mark: moment.Moment{Zxid: sp.end}, wants: wants, visit: func(txn *tree.Txn) error {
			for _, e := range txn.Effects {
				switch {
				case e.Kind == tree.Create:
					raise(tree.Parent(e.Path), e.ParentCreated)
				case e.Kind == tree.SetCreated:
					raise(e.Path, e.ParentCreated)
				case txn.Zxid > p.Reviewed && !p.aclSetLately[e.Path]:
					p.aclSetLately[strings.Clone(e.Path)] = true
					p.memory.hold(pathCost + len(e.Path))
				}
			}
			return nil
		}})
		if err != nil {
			return err
		}
	}
	return nil
}

// restoreAncestors makes those that are missing, without their other children.
func (p *planner) restoreAncestors(path string) (madeParent, possible bool) {
	if n := p.then.nodes[path]; path == "/" || n == nil || n.Kind == tree.Ephemeral {
		return false, true
	}
	switch parent := p.at(tree.Parent(path)); {
	case parent.now == nil:
		if madeParent, possible = p.restoreAncestors(parent.path); possible {
			p.create(parent, madeParent)
		}
		return true, possible
	case parent.now.Kind == tree.Ephemeral:
		p.leave(parent.path, HeldByEphemeral)
		return false, false
	default:
		p.raiseCounter(parent)
		return false, true
	}
}

func (p *planner) leave(path, why string) {
	p.Left = append(p.Left, Difference{path, why})
	p.memory.hold(pathCost)
}

// addStep also counts what the step will add to the tree, since the plan is held until then.
func (p *planner) addStep(steps *[]prepare.Amendment, step prepare.Amendment) {
	if p.memory.hold(stepCost + rounded(len(step.Data))); step.Kind == tree.Create {
		p.memory.hold(liveNodeCost + len(step.Path))
	}
	if p.memory.err == nil {
		*steps = append(*steps, step)
	}
}

func (p *planner) restore(b pair, madeParent bool) {
	if b.then != nil && b.then.Kind == tree.Ephemeral {
		if b.then = nil; b.now == nil {
			p.Ephemerals++
		}
	}
	made := false
	switch {
	case b.then == nil:
		if b.now != nil && b.now.Kind != tree.Ephemeral {
			p.remove(b, &p.removals)
		}
		return
	case b.now != nil && b.now.Kind == tree.Ephemeral:
		p.leave(b.path, HeldByEphemeral)
		return
	case b.now == nil, b.kindDiffers() && p.replace(b):
		p.create(b, madeParent)
		made = true
	default:
		p.reset(b)
	}
	if !made {
		for _, child := range p.below(b.path) {
			p.restore(p.at(child), false)
		}
		return
	}
	for _, child := range p.children[b.path] {
		p.restore(pair{path: child, then: p.then.nodes[child]}, true)
	}
}

var modes = map[tree.Kind]wire.CreateMode{tree.Container: wire.ModeContainer, tree.Expiring: wire.ModeTTL}

func (p *planner) create(b pair, madeParent bool) {
	n := b.then
	p.addStep(&p.Steps, prepare.Amendment{
		Kind: tree.Create, Path: n.Path, Data: n.Data, ACL: n.ACL, Mode: modes[n.Kind], TTL: n.TTL, Counter: n.Created, Counted: madeParent,
	})
}

func (p *planner) raiseCounter(b pair) {
	if b.then.Created > b.now.Created {
		p.addStep(&p.Steps, prepare.Amendment{Kind: tree.SetCreated, Path: b.path, Counter: b.then.Created})
	}
}

// mayOverwrite notes why not.
func (p *planner) mayOverwrite(n *tree.Node) bool {
	switch {
	case !p.Force:
		p.leave(n.Path, NeedsForce)
	case n.Mzxid > p.Reviewed || p.aclSetLately[n.Path]:
		p.leave(n.Path, Meanwhile)
	default:
		return true
	}
	return false
}

func revisionOf(n *tree.Node) prepare.Revision {
	return prepare.Revision{Czxid: n.Czxid, Version: n.Version, Aversion: n.Aversion}
}

// reset puts the ACL back before the data that it guards.
func (p *planner) reset(b pair) {
	p.raiseCounter(b)
	reported := b.kindDiffers() && !p.Force
	if reported || !b.aclDiffers() && !b.dataDiffers() || !p.mayOverwrite(b.now) {
		return
	}
	steps, seen := &p.Steps, revisionOf(b.now)
	if b.path == "/" { // Its ACL decides who may run the undo again.
		steps = &p.rootChanges
	}
	if b.aclDiffers() {
		p.addStep(steps, prepare.Amendment{Kind: tree.SetACL, Path: b.path, ACL: b.then.ACL, Seen: seen})
		seen.Aversion++
	}
	if b.dataDiffers() {
		p.addStep(steps, prepare.Amendment{Kind: tree.SetData, Path: b.path, Data: b.then.Data, Seen: seen})
	}
}

// replace clears the way for a node of another kind. It removes all of the live subtree, or none.
func (p *planner) replace(b pair) (cleared bool) {
	var removals []prepare.Amendment
	if !p.remove(b, &removals) {
		return false
	}
	p.Steps = append(p.Steps, removals...)
	return true
}

// remove plans the deletion of a live subtree, children first. Ephemerals stay, since
// their sessions rely on them, and so does all above them.
func (p *planner) remove(b pair, steps *[]prepare.Amendment) (whole bool) {
	switch {
	case b.now == nil:
		return true
	case b.now.Kind == tree.Ephemeral:
		p.leave(b.path, HeldByEphemeral)
		return false
	case !p.mayOverwrite(b.now):
		return false
	}
	whole = true
	for _, child := range p.below(b.path) {
		whole = p.remove(p.at(child), steps) && whole
	}
	if whole {
		p.addStep(steps, prepare.Amendment{Kind: tree.Delete, Path: b.path, Seen: revisionOf(b.now)})
	}
	return whole
}
