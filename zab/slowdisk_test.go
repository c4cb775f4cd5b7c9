package zab

import (
	"strings"
	"testing"
	"time"

	"github.com/zabra/zabra/wire"
)

const writeInterval = 50 * time.Millisecond

// flusher flushes back to back. Each flush covers what was there when it began.
type flusher struct {
	takes, endsAt time.Duration
	covers        wire.Zxid
}

func (f *flusher) run(now time.Duration, last wire.Zxid) (durable wire.Zxid) {
	if now >= f.endsAt {
		durable, f.covers, f.endsAt = f.covers, last, now+f.takes
	}
	return durable
}

// writeSteadily returns for how long the member went on leading.
func (s *asyncScript) writeSteadily(limit time.Duration, own, others flusher) (led time.Duration) {
	for ; led < limit && s.leader != nil; led += writeInterval {
		if z, room := s.Room(); room > 0 {
			s.Propose(Batch{First: z, Last: z})
			s.Advance()
		}
		s.Flushed(own.run(led, s.last))
		if z := others.run(led, s.last); z != 0 {
			s.hearFrom(1, message{kind: kindAck, zxid: z})
			s.hearFrom(3, message{kind: kindAck, zxid: z})
		}
		s.pass(writeInterval)
	}
	return led
}

func TestEquallySlowDisksCauseNoElection(t *testing.T) {
	const flush, limit = 3 * time.Second, 30 * time.Second
	for offset := time.Duration(0); offset < flush; offset += 5 * writeInterval {
		for _, starts := range [][2]time.Duration{{offset, 0}, {0, offset}} {
			s := leadingBoth(t)
			led := s.writeSteadily(limit, flusher{takes: flush, endsAt: starts[0]}, flusher{takes: flush, endsAt: starts[1]})
			if led < limit || s.Committed() == 0 {
				t.Errorf("with first flushes at %v, it led for %v and committed %v: %s", starts, led, s.Committed(), s.cause)
			}
		}
	}
}

func TestLeaderWhoseDiskAloneIsSlowHandsOver(t *testing.T) {
	s := leadingBoth(t)
	led := s.writeSteadily(time.Minute, flusher{takes: 3 * time.Second}, flusher{takes: writeInterval})
	if led < diskGrace || led > diskGrace+10*writeInterval || !strings.Contains(s.cause, "far slower") {
		t.Errorf("it led for %v: %s", led, s.cause)
	}
	if !s.told.handsOver || s.told.leader == s.id {
		t.Errorf("it names no other successor: %+v", s.told)
	}
}
