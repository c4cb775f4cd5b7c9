package differential

import (
	"slices"
	"testing"

	"github.com/zabra/zabra/wire"
)

// shrink drops turns, steps and parts for as long as the script still fails.
func shrink(s script, fails func(script) bool) script {
	for before := ""; before != toJSON(s); {
		before = toJSON(s)
		s = shrinkList(s, func(turns []turn) bool { return fails(turns) })
		for i := range s {
			shrinkIn(&s[i].Steps, s, fails)
			for j := range s[i].Steps {
				shrinkIn(&s[i].Steps[j].Parts, s, fails)
			}
		}
	}
	return s
}

// shrinkIn shrinks a list that lies inside s.
func shrinkIn(list *[]step, s script, fails func(script) bool) {
	*list = shrinkList(*list, func(candidate []step) bool {
		*list = candidate
		return fails(s)
	})
}

func shrinkList[T any](list []T, fails func([]T) bool) []T {
	for size := (len(list) + 1) / 2; size > 0; size /= 2 {
		for end := len(list); end > 0; end -= size {
			if candidate := slices.Concat(list[:max(0, end-size)], list[end:]); fails(candidate) {
				list = candidate
			}
		}
	}
	return list
}

func TestShrinkKeepsOnlyWhatTheFailureNeeds(t *testing.T) {
	has := func(s script, op wire.Op) bool {
		return slices.ContainsFunc(s, func(t turn) bool {
			return slices.ContainsFunc(t.Steps, func(s step) bool { return s.op() == op })
		})
	}
	fails := func(s script) bool { return has(s, wire.OpSetACL) && has(s, wire.OpMulti) }
	small := shrink(generate(1, 500, true), fails)
	if !fails(small) || small.operations() != 2 {
		t.Errorf("shrunk to %s", toJSON(small))
	}
}
