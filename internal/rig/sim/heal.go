package sim

import (
	"fmt"
	"reflect"
	"slices"
	"time"
)

// heal ends all faults. Then every member must serve, answer all that it was
// asked, take a write, and end with the same tree.
func (w *world) heal() {
	w.logf("heal")
	clear(w.blocked)
	clear(w.bandwidth)
	for _, s := range w.servers {
		s.syncTime = 0
		s.start()
	}
	for _, c := range w.clients {
		c.silent = false
	}
	for _, s := range w.servers {
		w.writeThrough(s)
	}
	w.settle()
}

// writeThrough opens a session on a member and writes, even if a planned fault still strikes it.
func (w *world) writeThrough(s *server) *client {
	c, wrote := w.newClient(time.Hour), false
	w.await(fmt.Sprint("a write through server ", s.id), func() bool {
		switch {
		case c.server == nil && s.progress.Serving:
			c.connect(s)
			wrote = false
		case c.server != nil && c.idle() && !wrote:
			c.set("/", c.token())
			wrote = true
		}
		return wrote && c.server != nil && c.idle()
	})
	return c
}

// settle waits until the running members are in step, and compares them in full.
func (w *world) settle() {
	w.await("the members to agree, and to answer everything", func() bool {
		return !slices.ContainsFunc(w.servers, func(s *server) bool {
			return s.core != nil && (!s.progress.Serving || min(s.progress.Applied, s.progress.Durable) != w.check.committed || len(s.syncs) > 0)
		}) && !slices.ContainsFunc(w.clients, func(c *client) bool { return !c.idle() })
	})
	var first []any
	for _, s := range w.servers {
		if s.core == nil {
			continue
		}
		contents := []any{slices.Collect(s.tree.Walk()), s.tree.Sessions()}
		if first == nil {
			first = contents
		} else if !reflect.DeepEqual(first, contents) {
			w.failf("invariant 5: server %d ends with another tree", s.id)
		}
	}
}
