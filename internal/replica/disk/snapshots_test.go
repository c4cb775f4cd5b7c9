package disk

import (
	"testing"

	"github.com/zabra/zabra/tree"
)

func TestLogBetweenSnapshots(t *testing.T) {
	for _, test := range []struct{ treeMiB, txnBytes, wantMiB int64 }{
		{1, 200, 64}, {50, 200, 64}, {400, 200, 200},
		{1, 1 << 20, 64}, {50, 10 << 10, 200}, {400, 10 << 10, 256}, {1000, 10 << 10, 500},
	} {
		s := snapshots{txns: 1000, bytes: 1000 * test.txnBytes}
		if got := s.logWorthOne(tree.Counts{Bytes: test.treeMiB << 20}) >> 20; got != test.wantMiB {
			t.Errorf("a tree of %d MiB and writes of %d bytes give %d MiB, want %d", test.treeMiB, test.txnBytes, got, test.wantMiB)
		}
	}
}
