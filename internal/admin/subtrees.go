package admin

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// This file finds the largest and the busiest subtrees for the console.

const subtreesKept = 20

// treeWalker answers one request at a time, since each may walk the whole tree.
type treeWalker struct {
	*Monitor
	turn chan struct{}
}

func newTreeWalker(m *Monitor) *treeWalker { return &treeWalker{m, make(chan struct{}, 1)} }

func (w *treeWalker) awaitTurn(ctx context.Context) (release func(), err error) {
	select {
	case w.turn <- struct{}{}:
		return func() { <-w.turn }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// walk visits the nodes that the viewer can reach from root, until visit returns false.
// It counts the closed ones that it has met, whose names their parents list.
func (v *viewer) walk(ctx context.Context, root string, visit func(readableNode) bool) (closed int) {
	for unvisited := []string{root}; len(unvisited) > 0 && ctx.Err() == nil; {
		node, err := v.open(unvisited[len(unvisited)-1])
		unvisited = unvisited[:len(unvisited)-1]
		switch {
		case errors.Is(err, wire.ErrNoAuth):
			closed++
		case err != nil: // It has just been deleted.
		case !visit(node):
			return closed
		default:
			prefix := childPrefix(node.path)
			for name := range node.children.All() {
				unvisited = append(unvisited, prefix+name)
			}
		}
	}
	return closed
}

func childPrefix(parent string) string { return strings.TrimSuffix(parent, "/") + "/" }

type subtree struct {
	Path  string  `json:"path"`
	Nodes int     `json:"nodes"`
	Bytes int64   `json:"bytes"` // of paths and data
	Rate  float64 `json:"rate"`
}

func (w *treeWalker) describeSubtrees(v *viewer, r *http.Request) (any, error) {
	parentPath, err := pathArgument(r)
	if err != nil {
		return nil, err
	}
	release, err := w.awaitTurn(r.Context())
	if err != nil {
		return nil, err
	}
	defer release()
	parent, err := v.open(parentPath)
	if err != nil {
		return nil, failure(http.StatusForbidden, "the node does not exist, or you may not read it")
	}
	largest, unreadable := v.largest(r.Context(), parentPath, parent.children)
	answers, missing := w.askAll(r.Context(), w.view(), question{RatesBelow: parentPath})
	return fields{{"largest", largest}, {"unreadable", unreadable}, {"busiest", v.busiest(parentPath, answers)}, {"missing", missing}}, r.Context().Err()
}

func (v *viewer) largest(ctx context.Context, parent string, children tree.ChildSet) (largest []subtree, unreadable int) {
	largest = []subtree{}
	bySize := func(a, b subtree) int {
		return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(b.Nodes, a.Nodes), strings.Compare(a.Path, b.Path))
	}
	for name := range children.All() {
		measured := subtree{Path: path.Join(parent, name)}
		unreadable += v.walk(ctx, measured.Path, func(node readableNode) bool {
			measured.Nodes++
			measured.Bytes += int64(len(node.path) + len(node.data))
			return true
		})
		if measured.Nodes > 0 {
			at, _ := slices.BinarySearchFunc(largest, measured, bySize)
			largest = slices.Insert(largest, at, measured)
			largest = largest[:min(len(largest), subtreesKept)]
		}
	}
	return largest, unreadable
}

// ratesBelow is this member's sample of the requests under a node.
func (m *Monitor) ratesBelow(parent string) map[string]float64 {
	rates, prefix := m.server.Hub.PathRates(), childPrefix(parent)
	maps.DeleteFunc(rates, func(sampled string, _ float64) bool { return !strings.HasPrefix(sampled, prefix) })
	return rates
}

func (v *viewer) busiest(parent string, answers []answer) []subtree {
	prefix, byChild := childPrefix(parent), make(map[string]float64)
	for _, one := range answers {
		for sampled, rate := range one.Rates {
			if below, ok := strings.CutPrefix(sampled, prefix); ok && below != "" && v.maySee(sampled) {
				name, _, _ := strings.Cut(below, "/")
				byChild[prefix+name] += rate
			}
		}
	}
	busiest := []subtree{}
	for child, rate := range byChild {
		if v.mayRead(child) {
			busiest = append(busiest, subtree{Path: child, Rate: rate})
		}
	}
	slices.SortFunc(busiest, func(a, b subtree) int { return cmp.Or(cmp.Compare(b.Rate, a.Rate), strings.Compare(a.Path, b.Path)) })
	return busiest[:min(len(busiest), subtreesKept)]
}
