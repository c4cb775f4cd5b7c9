package session

import (
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/zabra/zabra/wire"
)

func TestIDLayout(t *testing.T) {
	ids := NewIDs(200, time.UnixMilli(0x1_23_4567_89ab))
	if first, second := ids.Next(), ids.Next(); uint64(first) != 0xc8_23_4567_89ab_0000 || second != first+1 {
		t.Errorf("got %v, %v", first, second)
	}
	if id := NewIDs(0, time.UnixMilli(0)).Next(); id != 1 {
		t.Errorf("server 0 at time 0 starts with %v", id)
	}
}

func TestIDsAreUniqueAndKeepTheirServer(t *testing.T) {
	ids := NewIDs(3, time.UnixMilli(1<<40-1)) // about to carry into the top byte
	var made [4][20_000]wire.SessionID
	var makers sync.WaitGroup
	for i := range made {
		makers.Go(func() {
			for j := range made[i] {
				made[i][j] = ids.Next()
			}
		})
	}
	makers.Wait()
	seen := map[wire.SessionID]bool{}
	for _, id := range slices.Concat(made[0][:], made[1][:], made[2][:], made[3][:]) {
		if seen[id] || id>>56 != 3 {
			t.Fatalf("%v is a repeat, or another server's", id)
		}
		seen[id] = true
	}
}

func TestTrackerExpiresNeitherEarlyNorLate(t *testing.T) {
	const tick = 10
	type life struct{ timeout, seen time.Duration }
	random, tracker, model := rand.New(rand.NewPCG(1, 1)), NewTracker(tick), map[wire.SessionID]life{}
	expiries := 0
	for now := time.Duration(0); now < 20_000; now++ {
		switch id := wire.SessionID(random.IntN(20)); random.IntN(10) {
		case 0:
			model[id] = life{time.Duration(1 + random.IntN(90)), now}
			tracker.Track(id, model[id].timeout, now)
		case 1:
			delete(model, id)
			tracker.Forget(id)
		default:
			if s, ok := model[id]; ok {
				model[id] = life{s.timeout, now}
			}
			tracker.Touch(id, now)
		}
		var want []wire.SessionID
		for _, id := range slices.Sorted(maps.Keys(model)) {
			if now%tick == 0 && now > model[id].seen+model[id].timeout {
				want = append(want, id)
				delete(model, id)
			}
		}
		if got := tracker.Expired(now); !slices.Equal(got, want) {
			t.Fatalf("at %d: expired %v, want %v", now, got, want)
		}
		expiries += len(want)
	}
	if expiries < 100 {
		t.Errorf("only %d expiries", expiries)
	}
}

func TestBuckets(t *testing.T) {
	tracker := NewTracker(10)
	tracker.Track(3, 25, 0)
	tracker.Track(2, 5, 0)
	tracker.Track(1, 20, 0)
	tracker.Track(4, 90, 0)
	tracker.Forget(4)
	got := tracker.Buckets()
	if len(got) != 2 || got[0].Deadline != 10 || got[1].Deadline != 30 || !slices.Equal(got[1].Sessions, []wire.SessionID{1, 3}) {
		t.Errorf("got %v", got)
	}
}
