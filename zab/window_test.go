package zab

import (
	"testing"
	"time"
)

// widthAfter is the window's width once a link has carried all that it can for a while.
func widthAfter(to *learner, now *time.Time, roundTrip time.Duration, bytesPerTrip int) int {
	payload := make([]byte, 64<<10)
	next := to.acked + 1
	if sent := to.window.batches; len(sent) > 0 {
		next = sent[len(sent)-1].last + 1
	}
	for range 200 {
		for carried := 0; carried < bytesPerTrip && len(to.window.batches) > 0; carried += len(payload) {
			to.acknowledge(to.acked + 1)
		}
		*now = now.Add(roundTrip)
		for to.window.tick(*now); to.window.open(); next++ {
			to.window.add(Batch{First: next, Last: next, Payload: payload})
		}
	}
	return to.window.bytes >> 20
}

func TestWindowFollowsTheLink(t *testing.T) {
	var to learner
	now := time.Unix(1, 0)
	if width := widthAfter(&to, &now, 70*time.Millisecond, 1<<30); width != mostWindow>>20 {
		t.Errorf("%d MiB on a long, fast link", width)
	}
	if width := widthAfter(&to, &now, 70*time.Millisecond, 256<<10); width != leastWindow>>20 {
		t.Errorf("%d MiB once it has turned thin", width)
	}
}
