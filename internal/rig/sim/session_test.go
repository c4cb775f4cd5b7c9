package sim

import (
	"testing"
	"time"
)

// ClickHouse 111102.
func TestOnlySilentSessionsExpire(t *testing.T) {
	playRunning(t, calm(membersOf(3, 1)), func(w *world) {
		const timeout = time.Second
		leader, c := w.leader(), w.newClient(timeout)
		c.connect(w.server(4))
		c.wait()
		w.run(5 * timeout)
		leader.pausedTo = w.now + 2*timeout
		w.run(5 * timeout)
		w.expect(!c.ended, "a session that showed life on an observer expired")
		c.silent = true
		began := c.sentAt
		w.await("its expiry", func() bool { return c.ended })
		took := w.now - began
		w.expect(timeout <= took && took <= timeout+400*time.Millisecond, "it expired after %v", took)
	})
}

func TestPauseOfTheServerExpiresNoSession(t *testing.T) {
	playRunning(t, calm(membersOf(0, 0)), func(w *world) {
		s, c := w.server(1), w.newClient(time.Second)
		c.connect(s)
		c.wait()
		c.silent, s.pausedTo = true, w.now+time.Minute
		w.run(time.Minute + 100*time.Millisecond)
		w.expect(!c.ended, "it expired before the server could hear from it")
	})
}

// ZOOKEEPER-1496, 2886. A handshake has no sequence number. If it were taken
// twice, with the session's move to another server in between, the old
// connection would get the session back. The checker would see the repeat.
func TestHandshakeIsNeverTakenTwice(t *testing.T) {
	for name, script := range map[string]func(w *world, leader, origin *server, resume func(at *server)){
		"applied while its origin was away": func(w *world, leader, origin *server, resume func(*server)) {
			w.blocked[route{leader.id, origin.id}] = true
			resume(origin)
			w.await("the origin to lose its leader", func() bool { return !origin.progress.Serving })
			clear(w.blocked)
			w.await("it to return", func() bool { return origin.progress.Serving })
			origin.pausedTo = w.now + 50*time.Millisecond
			resume(leader)
		},
		"logged and not committed when its origin returns": func(w *world, leader, origin *server, resume func(*server)) {
			for _, s := range w.others(leader)[1:] {
				s.stalledTo = w.now + time.Second
			}
			resume(origin)
			w.run(10 * time.Millisecond)
			resume(leader)
			origin.Drop(leader.id, errClosed)
		},
		"queued at the leader when its origin returns": func(w *world, leader, origin *server, resume func(*server)) {
			slow := w.others(leader)[1]
			slow.stalledTo = w.now + stallLimit*3/4
			w.writeThrough(leader)
			leader.do(func() { _ = leader.core.HandOver(slow.id) }) // holds all requests for a second
			resume(origin)
			w.run(10 * time.Millisecond)
			resume(leader)
			origin.Drop(leader.id, errClosed)
		},
	} {
		t.Run(name, func(t *testing.T) {
			playRunning(t, calm(membersOf(5, 0)), func(w *world) {
				leader := w.leader()
				session := w.writeThrough(leader).session
				w.run(time.Second)
				script(w, leader, w.others(leader)[0], func(at *server) {
					c := w.newClient(time.Hour)
					c.session, c.opened = session, true
					c.connect(at)
				})
				w.run(2 * time.Second)
			})
		})
	}
}

func TestRequestIsNotHandedToAThirdLeader(t *testing.T) {
	playRunning(t, calm(membersOf(5, 1)), func(w *world) {
		c := w.writeThrough(w.server(6))
		w.settle()
		c.add("/poison")
		for lost := range 2 {
			w.expect(c.server != nil, "the client was closed after %d lost leaders", lost)
			w.await("the origin to follow", func() bool { return w.server(6).progress.Serving && w.leader() != nil })
			leader := w.leader()
			w.blocked[route{6, leader.id}] = true
			w.run(10 * time.Millisecond)
			leader.kill()
			w.await("the origin to notice", func() bool { return !w.server(6).progress.Serving })
			clear(w.blocked)
		}
		leader := w.awaitLeaderOtherThan(nil)
		w.run(time.Second)
		w.expect(c.server == nil && !leader.has("/poison"), "a third leader got the request")
	})
}

func TestLinkThatBreaksTwiceBlamesNoRequest(t *testing.T) {
	playRunning(t, calm(membersOf(3, 1)), func(w *world) {
		origin, leader := w.server(4), w.leader()
		c := w.writeThrough(origin)
		c.add("/innocent")
		for range 2 {
			w.await("the origin to follow", func() bool { return origin.progress.Serving })
			w.blocked[route{origin.id, leader.id}] = true
			w.await("the origin to notice", func() bool { return !origin.progress.Serving })
			clear(w.blocked)
		}
		c.wait()
	})
}
