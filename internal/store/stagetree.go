package store

import (
	"context"

	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/txnlog"
)

// StageTree is Stage for a tree in memory, which must not change meanwhile, and the uncommitted log after it.
func (s *Store) StageTree(t *tree.Tree, tail []txnlog.Batch) (*Staged, error) {
	h, err := s.newHistory()
	if err == nil {
		err = h.fill(context.Background(), t, t.Applied())
	}
	for i := 0; i < len(tail) && err == nil; i++ {
		err = h.log.Append(tail[i], t.Applied())
	}
	if err == nil {
		err = h.log.Flush()
	}
	if err != nil {
		h.remove()
		return nil, notOurDamage("cannot store the leader's tree", err)
	}
	return &Staged{history: h, recovered: &Recovered{Tree: t, Tail: tail}, last: h.log.Last()}, nil
}
