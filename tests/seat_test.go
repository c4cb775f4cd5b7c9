//go:build interop

package tests

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/zabra/zabra/internal/auth/tlsconf/tlstest"
	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/wire"
)

func TestInteropLiveMove(t *testing.T) {
	m := startMove(t, testbed.Options{Voters: *seatVoters})
	m.fill()
	release := m.holdLocks()
	rec, load := m.startRecorder(), startWriteLoad(t, m.Servers...)
	leader, followers := m.leader(), m.zooKeeperFollowers()
	for i, s := range followers {
		m.replace(s)
		rec.awaitProgress(100)
		load.awaitProgress(500)
		if i == 0 {
			m.awaitAdvice(s, "follower (seat)", leader.Addr, "is not armed", fmt.Sprint("Next: replace the follower ", followers[1].ID))
		}
	}
	m.awaitAdvice(followers[0], "is armed", fmt.Sprint("stop the leader ", leader.ID))
	wantSeated(t, m.Servers...)
	m.replace(leader)
	rec.awaitProgress(100)

	// The setting is harmless now, and so is its absence.
	check(t, followers[0].Restart(t.Context()))
	followers[1].Options.Settings["zabra.migration.follow"] = ""
	check(t, followers[1].Restart(t.Context()))
	rec.awaitProgress(100)
	release()
	rec.wantLinearizable()
	load.finish(m.Servers...)
}

func TestInteropTrialObserverAndTheWayBack(t *testing.T) {
	m := startMove(t, testbed.Options{Voters: 3, Settings: settings{"enforceQuota": "true", "maxSessionTimeout": "120000"}})
	m.fill()
	voters, leader, seat := m.Servers, m.leader(), m.zooKeeperFollowers()[0]
	load := startWriteLoad(t, voters...)

	observer := m.addTrialObserver()
	awaitMode(t, observer, "observer")
	watcher := connect(t, observer)
	watcher.refused(wire.ErrNoNode, testbed.Read(wire.OpExists, "/kinds", true))
	fillWithEveryKind(t, observer).do(testbed.Request{Op: wire.OpCloseSession})
	owner := connectWithTimeout(t, observer, 2*time.Minute)
	owner.do(ephemeral("/owned"))
	watcher.wantEvents(testbed.Event{Type: wire.EventCreated, Path: "/kinds"})

	m.replace(seat)
	owner = owner.resumeOn(seat)
	owner.refused(wire.ErrReconfigDisabled, testbed.Reconfig("", "1", "", -1))
	owner.refused(wire.ErrMarshalling, testbed.Request{Op: wire.OpCreate, Body: []byte{0, 0, 0, 9, '/'}})
	owner.do(create("/through-a-seat", ""))
	// The seat is not told that the session has moved, but no write of its takes effect.
	moved := owner.resumeOn(leader)
	if _, err := owner.Do(create("/too-late", "")); err == nil {
		t.Error("a session wrote through the seat that it had left")
	}
	moved.do(exists("/owned"))
	forged := moved.Resumption()
	forged.Password = make([]byte, wire.PasswordSize)
	if _, err := testbed.DialWith(seat.Addr, forged); err == nil {
		t.Error("a seat took a wrong password")
	}

	// Neither ZooKeeper nor a Zabra without the setting starts on a seat's directory.
	check(t, seat.Terminate(t.Context()))
	seat.Options.Settings["zabra.migration.follow"] = ""
	for _, kind := range []testbed.Kind{testbed.Zabra, testbed.ZooKeeper} {
		seat.Options.Kind = kind
		check(t, seat.Start())
		if err := seat.Wait(t.Context()); err == nil || seat.Running() {
			t.Fatalf("%v started on a seat's directory: %v", seat, err)
		}
	}
	awaitLog(t, seat, "has not seen the cut-over")

	back := filepath.Join(seat.Dir, "back")
	zabractl(t, "export", "--data-dir", seat.DataDir, "--to", back)
	if !filesHold(t, back, "/through-a-seat") || len(glob(t, back, "version-2", "*Epoch")) != 2 {
		t.Error("the export lacks a write, or an epoch")
	}
	seat.DataDir, seat.Options.Kind = back, testbed.ZooKeeper
	launch(t, seat)
	moved.resumeOn(seat).do(exists("/owned"), testbed.Request{Op: wire.OpCloseSession})

	// The observer joins ZooKeeper's next leader.
	check(t, leader.Restart(t.Context()))
	load.stopAndAudit(observer)
	wantSameData(t, m.Servers...)
	wantSeated(t, observer)

	// Without the setting, a Zabra says what it has met.
	seat.Kill()
	seat.Options.Kind = testbed.Zabra
	check(t, seat.Start())
	awaitLog(t, seat, "ZooKeeper seems to run on a peer")
}

func glob(t *testing.T, parts ...string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(parts...))
	check(t, err)
	return paths
}

func TestInteropLiveMoveWithTLSAndSASL(t *testing.T) {
	ca := tlstest.NewAuthority("members")
	jaas := secretFile(t, "jaas.conf", fmt.Sprintf("QuorumServer { %s user_member=%q; };\nQuorumLearner { %[1]s username=\"member\" password=%[2]q; };\n", digestModule, secretPassword))
	m := startMove(t, testbed.Options{
		Voters: 3, Observers: 1, Properties: settings{jaasProperty: jaas},
		Settings: merged(quorumAuth(), pemStores(t, "ssl.quorum.", ca.Issue("member", "127.0.0.1"), ca), settings{"sslQuorum": "true"}),
	})
	load, leader := startWriteLoad(t, m.Servers...), m.leader()
	for _, s := range m.Others(leader) {
		m.replace(s)
		connect(t, s).do(create(fmt.Sprint("/through", s.ID), ""))
	}
	wantSeated(t, m.Servers...)
	leader.Kill()
	m.replace(leader)
	load.finish(m.Servers...)
	awaitMode(t, m.Servers[3], "observer")
	for _, s := range m.Servers {
		wantNoSecret(t, s.Log())
	}
}
