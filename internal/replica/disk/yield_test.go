package disk

import (
	"testing"
	"time"
)

func TestLogIsKeptForALearnerUntilItOutweighsTheTree(t *testing.T) {
	for _, test := range []struct {
		log, tree int64
		purged    bool
	}{
		{600 << 20, 1 << 20, false},
		{700 << 20, 1 << 20, true},
		{3 << 30, 1 << 30, false},
		{5 << 30, 1 << 30, true},
	} {
		m := newOwner(t, 1)
		m.behind, m.log.options.Patience = true, time.Hour
		m.log.space.Sealed, m.log.space.treeBytes = test.log, test.tree
		if m.log.wantPurge(1); m.log.snapshots.purging != test.purged {
			t.Errorf("with %d MiB of log and a tree of %d MiB, purging is %v", test.log>>20, test.tree>>20, !test.purged)
		}
	}
}
