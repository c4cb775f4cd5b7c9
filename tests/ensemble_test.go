package tests

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/wire"
)

const notServing = "This ZooKeeper instance is not currently serving requests\n"

func awaitWord(t *testing.T, s *testbed.Server, word, want string) {
	t.Helper()
	await(t, func() error {
		if got, err := s.Word(word); got != want {
			return errors.Join(fmt.Errorf("%v answers %s with %q, want %q", s, word, got, want), err)
		}
		return nil
	})
}

// wantTurnedAway checks that a handshake is closed without an answer. "Expired"
// would be final, where this sends the client to another server.
func wantTurnedAway(t *testing.T, s *testbed.Server, hello wire.Handshake) {
	t.Helper()
	conn, err := testbed.DialWith(s.Addr, hello)
	if err == nil {
		conn.Close()
	}
	if err == nil || errors.Is(err, wire.ErrSessionExpired) || errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("%v answers the handshake with %v, want a closed connection", s, err)
	}
}

func TestEnsembleFormsInAnyOrder(t *testing.T) {
	t.Parallel()
	for _, order := range [][3]int{{0, 1, 2}, {2, 1, 0}, {1, 2, 0}} {
		t.Run(fmt.Sprint(order), func(t *testing.T) {
			c := plan(t, testbed.Options{Voters: 3})
			first, second, third := c.Servers[order[0]], c.Servers[order[1]], c.Servers[order[2]]
			check(t, first.Start())
			awaitWord(t, first, "ruok", "imok")
			awaitWord(t, first, "srvr", notServing)

			launch(t, second)
			connect(t, first).do(create("/early", "before the third"))
			leader := leaderOf(t, c)
			launch(t, third)
			connect(t, third).wantData("/early", "before the third")
			if now := leaderOf(t, c); now != leader {
				t.Errorf("a latecomer moved the lead from %v to %v", leader, now)
			}
			wantIdentical(t, c.Servers...)
		})
	}
}

func TestEnsembleDescribesItself(t *testing.T) {
	t.Parallel()
	c := start(t, testbed.Options{Voters: 3, Observers: 1})
	leader := leaderOf(t, c)
	written := connect(t, leader).do(create("/a", ""))
	var want string
	for _, s := range c.Servers {
		want += s.MemberLine() + "\n"
	}
	for _, s := range c.Servers {
		client := connect(t, s)
		client.wantData(configNode, want+"version=0")
		if stat := client.do(exists(configNode)).Stat; stat.Version != -1 || stat.Aversion != -1 || stat.Czxid != 0 {
			t.Errorf("%v: the Stat of %s is %+v", s, configNode, stat)
		}
		client.refused(wire.ErrNoAuth, set(configNode, "mine"))

		mode, extra := "follower", ""
		if s == leader {
			mode, extra = "leader", `Proposal sizes last/min/max: -?\d+/-?\d+/-?\d+\n`
		} else if s.Observer {
			mode = "observer"
		}
		shape := regexp.MustCompile(`^Zookeeper version: 3\.\d+\.\d+\S*, built on .*\nLatency min/avg/max: \d+/[\d.]+/\d+\n` +
			`Received: \d+\nSent: \d+\nConnections: \d+\nOutstanding: \d+\nZxid: 0x[0-9a-f]+\nMode: ` + mode + `\nNode count: 6\n` + extra + `$`)
		if answer, err := s.Word("srvr"); !shape.MatchString(answer) {
			t.Errorf("%v answers srvr with %q, %v", s, answer, err)
		}
		if status, _ := s.Status(); status.Zxid < written.Zxid || status.Zxid.Epoch() == 0 {
			t.Errorf("%v is at %v, after a write at %v", s, status.Zxid, written.Zxid)
		}
	}
}

func TestObserversServeButDoNotVote(t *testing.T) {
	t.Parallel()
	c := start(t, testbed.Options{Voters: 3, Observers: 2})
	observer, watcher := c.Servers[3], connect(t, c.Servers[4])
	watcher.refused(wire.ErrNoNode, testbed.Read(wire.OpExists, "/a", true))
	connect(t, observer).do(create("/a", "through an observer"))
	watcher.wantEvents(testbed.Event{Type: wire.EventCreated, Path: "/a"})

	// Three of five are left, but only one of the three voters.
	leader := leaderOf(t, c)
	client, followers := connect(t, leader), c.Others(leader)[:2]
	for _, s := range followers {
		s.Kill()
	}
	wantNoCommit(client)
	awaitWord(t, observer, "srvr", notServing)

	// Two of five are enough, if both are voters.
	observer.Kill()
	c.Servers[4].Kill()
	launch(t, followers[0])
	connect(t, leader).do(set("/a", "without observers"))
	check(t, c.Start(t.Context()))
	wantIdentical(t, c.Servers...)
}

// wantNoCommit checks that a write ends with the connection, not with an answer.
func wantNoCommit(c session) {
	c.t.Helper()
	if c.Send(create("/without-a-quorum", "")) == nil {
		c.wantClosed()
	}
}

func TestWeightedGroups(t *testing.T) {
	t.Parallel()
	// A quorum is two groups, and the first group is whoever has server 1.
	c := plan(t, testbed.Options{Voters: 5, Settings: settings{
		"group.1": "1:2:3", "group.2": "4", "group.3": "5", "weight.1": "3",
	}})
	launch(t, c.Servers[0], c.Servers[3])
	connect(t, c.Servers[0]).do(create("/a", "by two of five"))
	launch(t, c.Servers[1], c.Servers[2])
	text := string(connect(t, c.Servers[1]).do(testbed.GetData(configNode)).Data)
	for _, line := range []string{"\ngroup.1=1:2:3\n", "\nweight.1=3\n", "\nweight.5=1\n"} {
		if !strings.Contains(text, line) {
			t.Errorf("%s lacks %q:\n%s", configNode, line, text)
		}
	}

	client := connect(t, c.Servers[3])
	c.Servers[0].Kill()
	wantNoCommit(client) // Three of five are left.
	launch(t, c.Servers[4])
	connect(t, c.Servers[4]).wantData("/a", "by two of five")
}

func TestLeaderThatServesNoClients(t *testing.T) {
	t.Parallel()
	c := plan(t, testbed.Options{Voters: 3, Settings: settings{"leaderServes": "no"}})
	for _, s := range c.Servers {
		check(t, s.Start())
	}
	var leader *testbed.Server
	await(t, func() error {
		rest := slices.DeleteFunc(slices.Clone(c.Servers), func(s *testbed.Server) bool { return s.Mode() == "follower" })
		if len(rest) != 1 {
			return fmt.Errorf("%v do not follow", rest)
		}
		leader = rest[0]
		return nil
	})
	awaitWord(t, leader, "ruok", "imok")
	wantTurnedAway(t, leader, wire.Handshake{})
	followers := c.Others(leader)
	connect(t, followers[0]).do(create("/a", "through a follower"))
	connect(t, followers[1]).wantData("/a", "through a follower")
}

func TestSessionMovesBetweenMembers(t *testing.T) {
	t.Parallel()
	c := start(t, testbed.Options{Voters: 3, Observers: 1})
	client := connect(t, c.Servers[0])
	id := client.Granted.Session
	if wire.ServerID(id>>56) != c.Servers[0].ID {
		t.Errorf("session %v does not name its server", id)
	}
	client.do(testbed.Create("/mine", nil, wire.ModeEphemeral))
	for _, s := range append(c.Others(c.Servers[0]), c.Servers[0]) {
		old := client
		client = old.resumeOn(s)
		// The old connection can neither write nor end the session.
		if old.Send(set("/mine", "stale"), testbed.Request{Op: wire.OpCloseSession}) == nil {
			old.wantClosed()
		}
		if node := client.do(testbed.Sync(), testbed.GetData("/mine")); node.Stat.EphemeralOwner != id || node.Stat.Version != 0 {
			t.Fatalf("on %v the node is %+v", s, node)
		}
	}
}

func TestClientFromTheFutureIsTurnedAway(t *testing.T) {
	t.Parallel()
	c := start(t, testbed.Options{Voters: 3})
	client := connect(t, c.Servers[0])
	client.do(create("/a", ""))
	hello := client.Resumption()
	hello.LastZxidSeen += 1000
	for _, s := range c.Servers {
		wantTurnedAway(t, s, hello)
		wantTurnedAway(t, s, wire.Handshake{LastZxidSeen: hello.LastZxidSeen})
	}
	client.do(set("/a", "undisturbed"))
}

func TestOnlySilentSessionsExpire(t *testing.T) {
	t.Parallel()
	c := start(t, testbed.Options{Voters: 3, Observers: 1, Settings: settings{"tickTime": "200", "initLimit": "100", "syncLimit": "50"}})
	follower := c.Others(leaderOf(t, c))[0]
	open := func(s *testbed.Server, path string) session {
		client := connectWithTimeout(t, s, 3*time.Second)
		client.do(testbed.Create(path, nil, wire.ModeEphemeral))
		return client
	}
	// These two are older, and only read, so the leader must be told that they live.
	readers := []session{open(follower, "/on-follower"), open(c.Servers[3], "/on-observer")}
	silent := open(follower, "/silent")
	readers[1].do(testbed.Sync(), exists("/silent"))
	await(t, func() error {
		readers[0].do(testbed.Request{Op: wire.OpPing})
		if _, err := readers[1].Do(exists("/silent")); !errors.Is(err, wire.ErrNoNode) {
			return errors.New("the silent session lives")
		}
		return nil
	})
	silent.wantClosed()
	readers[0].do(set("/on-follower", "alive"))
	readers[1].do(set("/on-observer", "alive"))
}
