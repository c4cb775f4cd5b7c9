package tests

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/wire"
)

const (
	// ephemeralsParent tells, in its Stat, how many are left and when the last one went.
	ephemeralsParent = "/ephemerals"
	deletionsPerStep = 2048
	// endlessTimeout keeps expiry from doing the work of a close.
	endlessTimeout = time.Hour
)

var closeSession = testbed.Request{Op: wire.OpCloseSession}

func anyTimeout() settings {
	return settings{"tickTime": "500", "initLimit": "120", "syncLimit": "120", "maxSessionTimeout": "1h"}
}

func manyEphemerals() int32 {
	if *fullSize {
		return 400_000
	}
	return 100_000
}

// createEphemerals makes a whole number of thousands.
func (c session) createEphemerals(count int32) {
	c.t.Helper()
	const perMulti = 1000
	c.do(create(ephemeralsParent, ""))
	for first := int32(0); first < count; first += perMulti {
		var parts []testbed.Request
		for i := range int32(perMulti) {
			parts = append(parts, ephemeral(fmt.Sprintf("%s/%d", ephemeralsParent, first+i)))
		}
		c.do(testbed.Multi(parts...))
	}
}

func (c session) ephemeralsLeft() int32 {
	c.t.Helper()
	return c.do(exists(ephemeralsParent)).Stat.NumChildren
}

func (c session) awaitEphemeralsAtMost(most int32) {
	c.t.Helper()
	await(c.t, func() error {
		if left := c.ephemeralsLeft(); left > most {
			return fmt.Errorf("%d ephemerals are left", left)
		}
		return nil
	})
}

func (c session) wantExpiredOn(s *testbed.Server) {
	c.t.Helper()
	await(c.t, func() error {
		conn, err := testbed.DialWith(s.Addr, c.Resumption())
		if err == nil {
			conn.Close()
			c.t.Fatalf("%v resumes the session", s)
		}
		if errors.Is(err, wire.ErrSessionExpired) {
			return nil
		}
		return err
	})
}

// witness keeps writing to the parent of the ephemerals. Each reply says how many
// were left at exactly that zxid.
type witness struct {
	*crowd
	seen        []wire.Stat
	longestWait time.Duration
}

func startWitness(c session) *witness {
	w := &witness{crowd: newCrowd(c.t)}
	w.repeat(&roamer{}, func() error {
		began := time.Now()
		result, err := c.Do(set(ephemeralsParent, ""))
		if err == nil {
			w.seen, w.longestWait = append(w.seen, result.Stat), max(w.longestWait, time.Since(began))
			w.done.Add(1)
		}
		return err
	})
	w.awaitProgress(1)
	return w
}

// wantBoundedSteps stops the witness, once the ephemerals are gone.
func (w *witness) wantBoundedSteps(total int32) {
	w.t.Helper()
	w.awaitProgress(2) // The first may have been on its way.
	w.stop()
	if first, last := w.seen[0].NumChildren, w.seen[len(w.seen)-1].NumChildren; first != total || last != 0 {
		w.t.Fatalf("the witness saw %d ephemerals first and %d last, of %d", first, last, total)
	}
	inBetween := 0
	for i, after := range w.seen[1:] {
		before := w.seen[i]
		if deleted, steps := int64(before.NumChildren-after.NumChildren), int64(after.Mzxid-before.Mzxid-1); deleted > steps*deletionsPerStep {
			w.t.Errorf("%d ephemerals went in %d transactions", deleted, steps)
		}
		if 0 < after.NumChildren && after.NumChildren < total {
			inBetween++
		}
	}
	w.t.Logf("%d writes were answered while %d ephemerals went; the longest waited %v", inBetween, total, w.longestWait)
	if inBetween == 0 {
		w.t.Error("no write came between the first deletion and the last")
	}
}

func TestLargeSessionEndsInSteps(t *testing.T) {
	t.Parallel()
	for name, timeout := range map[string]time.Duration{"closed": endlessTimeout, "expired": 6 * time.Second} {
		t.Run(name, func(t *testing.T) {
			c := start(t, testbed.Options{Voters: 3, Settings: anyTimeout()})
			awaitLevelRaised(t, c.Servers...)
			leader := leaderOf(t, c)
			followers := c.Others(leader)
			reader, writer, owner := connectWithTimeout(t, leader, endlessTimeout), connectWithTimeout(t, followers[0], endlessTimeout), connectWithTimeout(t, followers[1], timeout)
			owner.createEphemerals(manyEphemerals())
			w, sessions := startWitness(writer), mntr(t, leader)["global_sessions"]

			closing := timeout == endlessTimeout
			if closing {
				check(t, owner.Send(closeSession))
			}
			await(t, func() error {
				if mntr(t, leader)["global_sessions"] == sessions {
					return errors.New("the session lives")
				}
				return nil
			})
			parent := reader.do(exists(ephemeralsParent)).Stat
			if parent.NumChildren > 0 {
				t.Fatalf("%d ephemerals outlive their session", parent.NumChildren)
			}
			if closing {
				if reply, err := owner.Receive(); err != nil || reply.Code != wire.OK || reply.Zxid < parent.Pzxid {
					t.Errorf("the close is answered with %+v, %v, and the last deletion is %v", reply, err, parent.Pzxid)
				}
			}
			w.wantBoundedSteps(manyEphemerals())
			owner.wantExpiredOn(followers[0])
			wantIdentical(t, c.Servers...)
		})
	}
}

func TestNewLeaderFinishesEndingASession(t *testing.T) {
	t.Parallel()
	const total = 50_000
	c, leader, follower := startProxied(t, anyTimeout())
	awaitLevelRaised(t, c.Servers...)
	survivors := c.Others(leader)
	owner, reader := connectWithTimeout(t, leader, endlessTimeout), connectWithTimeout(t, follower, endlessTimeout)
	owner.createEphemerals(total)
	for _, s := range survivors {
		connect(t, s).do(testbed.Sync())
		s.Link.Throttle(megabit / 2) // The close must outlast the election.
	}

	check(t, owner.Send(closeSession))
	reader.awaitEphemeralsAtMost(total - 1)
	leader.Kill()
	c.CutLinks(leader)
	successor := leaderOf(t, c)
	if reader.ephemeralsLeft() == 0 {
		t.Fatal("the session ended before the new leader began")
	}
	owner.wantExpiredOn(successor)

	for _, s := range survivors {
		s.Link.Unthrottle()
	}
	reader.awaitEphemeralsAtMost(0)
	launch(t, leader)
	owner.wantExpiredOn(leader)
	wantIdentical(t, c.Servers...)
}

func TestOrdinarySessionClosesInOneTransaction(t *testing.T) {
	t.Parallel()
	s := standalone(t, nil)
	awaitLevelRaised(t, s)
	owner, reader := connect(t, s), connect(t, s)
	owner.createEphemerals(1000)
	want := owner.LastZxid + 1
	closed := owner.do(closeSession).Zxid
	if parent := reader.do(exists(ephemeralsParent)).Stat; closed != want || parent.Pzxid != want || parent.NumChildren != 0 {
		t.Errorf("the close is %v and leaves %+v; want all of it in %v", closed, parent, want)
	}
}
