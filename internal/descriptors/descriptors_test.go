package descriptors

import "testing"

func TestSharesLeaveTheReserve(t *testing.T) {
	for _, available := range []int{128, 256, 1024, 1 << 20} {
		const members, pollers = 7, 8
		s := share(available, members, pollers)
		left := available - s.Clients - 2*s.HTTP - s.PeerHandshakes
		if own := forStorage + members*forEachMember + pollers*forEachPoller; left != own {
			t.Errorf("of %d, %+v leave %d, want %d", available, s, left, own)
		}
	}
	if s := share(10, 3, 2); s.Clients == 0 || s.HTTP == 0 {
		t.Errorf("a tiny limit gives %+v, where 0 would mean no bound", s)
	}
}
