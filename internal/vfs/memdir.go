package vfs

import (
	"maps"
	"path"
	"slices"
)

// memNode is a *memDir or a *memData.
type memNode interface {
	// crash keeps each unflushed change for which survives says so.
	crash(survives func() bool)
}

type memDir struct {
	entries map[string]memNode
	durable map[string]memNode
	pending []dirChange // lead from durable to entries
	lock    *memFile
}

// dirChange is a creation, a removal or, with both names, a rename.
type dirChange struct {
	remove, add string
	node        memNode
}

func (c dirChange) applyTo(entries map[string]memNode) {
	if entries[c.remove] == c.node {
		delete(entries, c.remove)
	}
	if c.add != "" {
		entries[c.add] = c.node
	}
}

func newMemDir() *memDir {
	return &memDir{entries: map[string]memNode{}, durable: map[string]memNode{}}
}

func (d *memDir) change(c dirChange) {
	c.applyTo(d.entries)
	d.pending = append(d.pending, c)
}

func (d *memDir) remove(name string) {
	node := d.entries[name]
	if child, ok := node.(*memDir); ok {
		for _, name := range slices.Sorted(maps.Keys(child.entries)) {
			child.remove(name)
		}
	}
	if node != nil {
		d.change(dirChange{remove: name, node: node})
	}
}

func (d *memDir) settle(survives func() bool) {
	for _, c := range d.pending {
		if survives() {
			c.applyTo(d.durable)
		}
	}
	d.pending = nil
}

func (d *memDir) crash(survives func() bool) {
	d.settle(survives)
	d.entries = maps.Clone(d.durable)
	for _, name := range slices.Sorted(maps.Keys(d.entries)) {
		d.entries[name].crash(survives)
	}
}

func (d *memDir) clone() *memDir {
	clone := newMemDir()
	for name, node := range d.entries {
		switch node := node.(type) {
		case *memDir:
			clone.entries[name] = node.clone()
		case *memData:
			clone.entries[name] = node.clone()
		}
	}
	clone.durable = maps.Clone(clone.entries)
	return clone
}

func (d *memDir) flushed() *memDir {
	view := &memDir{entries: make(map[string]memNode, len(d.durable))}
	for name, node := range d.durable {
		switch node := node.(type) {
		case *memDir:
			view.entries[name] = node.flushed()
		case *memData:
			view.entries[name] = &memData{cache: node.disk}
		}
	}
	return view
}

// walk visits every file, in no particular order.
func (d *memDir) walk(dir string, visit func(path string, data *memData)) {
	for name, node := range d.entries {
		switch node := node.(type) {
		case *memDir:
			node.walk(path.Join(dir, name), visit)
		case *memData:
			visit(path.Join(dir, name), node)
		}
	}
}

func (d *memDir) sync() { d.settle(func() bool { return true }) }
