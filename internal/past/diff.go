package past

import (
	"bytes"
	"context"
	"path"
	"slices"

	"github.com/zabra/zabra/internal/moment"
	"github.com/zabra/zabra/tree"
)

// pairing joins a subtree as it was to the live one.
type pairing struct {
	*Reader
	then     *state
	children map[string][]string // as they were
}

// pair is one path. Either node may be nil.
type pair struct {
	path      string
	then, now *tree.Node
}

func (p *pairing) at(path string) pair {
	both := pair{path: path, then: p.then.nodes[path]}
	if n, exists := p.liveNode(path); exists {
		both.now = &n
	}
	return both
}

// below lists the children of either time, in order. It leaves out the server's own nodes.
func (p *pairing) below(parent string) []string {
	var live tree.ChildSet
	view := p.tree.View(parent)
	if view.Exists() {
		live = view.Children()
	}
	view.Release()
	paths := slices.Clone(p.children[parent])
	for name := range live.All() {
		if p.memory.err != nil {
			return nil
		}
		if child := path.Join(parent, name); p.then.nodes[child] == nil {
			paths = append(paths, child)
			p.memory.hold(pathCost + rounded(len(child)))
		}
	}
	slices.Sort(paths)
	return slices.DeleteFunc(paths, func(path string) bool { return path == tree.SystemPath })
}

func (b pair) dataDiffers() bool {
	return !bytes.Equal(b.then.Data, b.now.Data) || (b.then.Data == nil) != (b.now.Data == nil)
}
func (b pair) aclDiffers() bool  { return !slices.Equal(b.then.ACL, b.now.ACL) }
func (b pair) kindDiffers() bool { return b.then.Kind != b.now.Kind || b.then.TTL != b.now.TTL }

// Difference is one way in which a node is not as it was.
type Difference struct {
	Path       string `json:"path"`
	Difference string `json:"difference"`
}

// Diff compares a subtree as it was with the live one. It does not look below a node that only one of them has.
func (r *Reader) Diff(ctx context.Context, top string, at moment.Moment, ignoreStat bool, may MayRead) ([]Difference, error) {
	if !r.readableNow(top, may) {
		return nil, ErrDenied
	}
	return answer(ctx, r, r.keeper.asking, func() ([]Difference, error) {
		then, _, err := r.stateAt(ctx, at, scope{path: top, depth: wholeSubtree, withAllData: true})
		if err != nil {
			return nil, err
		}
		if !then.readable(top, may) {
			return nil, ErrDenied
		}
		p, found := pairing{r, then, then.children()}, []Difference{}
		var compare func(pair)
		compare = func(b pair) {
			note := func(differs bool, how string) bool {
				if differs && r.memory.err == nil {
					found = append(found, Difference{b.path, how})
					r.memory.holdAnswer(differenceSize + sizeInJSON(b.path))
				}
				return differs
			}
			if b.then == nil && b.now == nil || note(b.now == nil, "deleted since") || note(b.then == nil, "created since") ||
				note(!may(b.then.ACL) || !may(b.now.ACL), "not compared: insufficient permission") {
				return
			}
			note(b.dataDiffers(), "data")
			note(b.aclDiffers(), "ACL")
			note(b.kindDiffers(), "kind")
			note(!ignoreStat && statOf(b.then, 0) != statOf(b.now, 0), "Stat")
			for _, child := range p.below(b.path) {
				compare(p.at(child))
			}
		}
		compare(p.at(top))
		return found, nil
	})
}
