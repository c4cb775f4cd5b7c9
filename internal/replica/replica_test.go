package replica

import (
	"context"
	"errors"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/zabra/zabra/internal/store"
	"github.com/zabra/zabra/internal/vfs"
	"github.com/zabra/zabra/wire"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	persistent wire.CreateMode = 0
	ephemeral  wire.CreateMode = 1
	sequential wire.CreateMode = 2
	container  wire.CreateMode = 4
)

func (w *writer) createItems(n int) {
	for range n {
		w.create("/items/", sequential)
	}
}

func TestStandaloneKeepsWritesAcrossRestarts(t *testing.T) {
	s := startServer(t, Options{SnapCount: 100})
	if status := s.Status(); !status.Serving || status.Role != Standalone {
		t.Fatalf("after Start: %+v", status)
	}
	w := s.openSession(1, time.Minute)
	w.create("/items", persistent)
	w.createItems(500)
	w.await()
	info, err := s.Snapshot(t.Context())
	if err != nil || info.Zxid != s.Status().Applied {
		t.Fatalf("snapshot %+v, %v; applied %v", info, err, s.Status().Applied)
	}
	w.createItems(10)
	w.await()
	s.stop()
	s.start()
	if got := s.children("/items"); got != 510 {
		t.Fatalf("%d items after a restart, want 510", got)
	}
}

func TestFlushDelayGroupsWritesUpToTheBatchLimit(t *testing.T) {
	s := startServer(t, Options{FlushDelay: 20 * time.Millisecond})
	s.openSession(1, time.Minute) // only the timer can flush this
	s.stop()

	s.options.FlushDelay, s.options.MaxBatch = time.Hour, 3
	s.start()
	w := &writer{server: s}
	w.request.Session, w.request.Conn = 1, 1
	w.create("/a", persistent)
	w.create("/b", persistent)
	s.sync() // taken after the writes
	if status := s.Status(); status.Outstanding != 2 {
		t.Fatalf("two writes should wait for a third: %+v", status)
	}
	w.create("/c", persistent)
	w.awaitAllBut(1) // this process saw no handshake
}

func TestLeaderExpiresSessionsAndReapsContainers(t *testing.T) {
	s := startServer(t, Options{Tick: 10 * time.Millisecond, SyncTimeout: patience, ReapInterval: time.Millisecond})
	const raisedLevel = 1 // the first of the leader's own transactions
	w := s.openSession(1, time.Hour)
	w.Submit(w.append(nil, wire.OpCreateContainer, createBody("/box", container)))
	w.create("/box/lock", ephemeral)
	w.await()
	s.openSession(2, 20*time.Millisecond)
	s.until("expiry", func(r *recorder) bool { return r.answers[0] == raisedLevel+1 })
	if buckets := s.Expiries(); len(buckets) != 1 || buckets[0].Sessions[0] != 1 {
		t.Fatalf("left to expire: %+v", buckets)
	}
	if err := s.ExpireSession(t.Context(), 1); err != nil {
		t.Fatal(err)
	}
	s.until("reaping", func(r *recorder) bool { return r.answers[0] == raisedLevel+3 })
	if got := s.children("/"); got != 1 {
		t.Fatalf("the root has %d children, want only /zookeeper", got)
	}
}

func TestStorageFailureStopsAcknowledgements(t *testing.T) {
	disk := vfs.NewMem(1)
	s := startServer(t, Options{Store: store.Options{FS: disk, DataDir: "/data", SegmentSize: 4096}})
	w := s.openSession(1, time.Minute)
	disk.HaltAfter(0)
	w.create("/lost", persistent)
	if err := <-s.Failed(); !errors.Is(err, vfs.ErrHalted) {
		t.Fatalf("failed with %v", err)
	}
	if _, err := s.Snapshot(t.Context()); err == nil {
		t.Error("a stopped server took a snapshot")
	}
	s.seen.update(func() {
		if s.seen.serving || s.seen.answers[1] != 1 {
			t.Errorf("serving %v, with %d answers", s.seen.serving, s.seen.answers[1])
		}
	})
}

func TestStartReportsAFullDisk(t *testing.T) {
	disk := vfs.NewMem(1)
	disk.FailAfter(0, syscall.ENOSPC)
	if _, err := Start(Options{Store: store.Options{FS: disk, DataDir: "/data"}}); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("Start: %v", err)
	}
}

func TestWritesSurviveTheLeaderStoppingExactlyOnce(t *testing.T) {
	servers := startEnsemble(t, Options{}, append(threeVoters, "observer")...)
	leader, followers := byRole(servers)
	observer := servers[3]
	if role := observer.Status().Role; role != Observer {
		t.Fatalf("server 4 is a %s", role)
	}
	a, b := followers[0].openSession(1, time.Minute), observer.openSession(2, time.Minute)
	a.create("/items", persistent)
	a.await()
	a.createItems(1000)
	b.createItems(1000)
	leader.stop()
	a.createItems(100)
	a.await()
	b.await()
	leader.start()
	for _, s := range servers {
		s.sync()
		if got := s.children("/items"); got != 2100 {
			t.Errorf("server %d has %d items, want 2100", s.options.ID, got)
		}
	}
	elections := followers[0].Status().Elections
	if cause := elections[len(elections)-1].Cause; !strings.Contains(cause, "handed over") {
		t.Errorf("the last election was because %s", cause)
	}
}

func TestTransferLeadershipFromAnyMember(t *testing.T) {
	servers := startEnsemble(t, Options{}, threeVoters...)
	for _, to := range []wire.ServerID{1, 2, 3, 3} {
		for _, s := range servers {
			s.sync()
		}
		if err := servers[0].TransferLeadership(t.Context(), to); err != nil {
			t.Fatalf("to %d: %v", to, err)
		}
	}
	if err := servers[0].TransferLeadership(t.Context(), 9); err == nil || !strings.Contains(err.Error(), "no vote") {
		t.Errorf("to a stranger: %v", err)
	}
}

func TestWipedMemberIsRepairedOverAStream(t *testing.T) {
	servers := startEnsemble(t, Options{}, threeVoters...)
	leader, followers := byRole(servers)
	w := leader.openSession(1, time.Minute)
	w.create("/items", persistent)
	for leader.Store().Log().Base() == 0 {
		w.createItems(500)
		w.await()
		if _, err := leader.Snapshot(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	wiped := followers[0]
	wiped.stop()
	if err := os.RemoveAll(wiped.options.Store.DataDir); err != nil {
		t.Fatal(err)
	}
	wiped.start()
	w.createItems(500)
	w.await()
	wiped.sync()
	if got, want := wiped.seen.tree.Digest(), leader.seen.tree.Digest(); got != want || leader.Status().Counters.Snaps == 0 {
		t.Fatalf("digest %x, want %x; leader: %+v", got, want, leader.Status().Counters)
	}
	if err := wiped.ExpireSession(t.Context(), 1); err != nil {
		t.Fatal(err)
	}
}

func TestLoneMemberSaysWhatItWaitsFor(t *testing.T) {
	s := startServer(t, Options{ID: 1, Members: loopbackMembers(t, threeVoters...)})
	want := "a quorum of voters (server 2 is unreachable, server 3 is unreachable); start the unreachable servers, or mend the network to them"
	if status := s.Status(); status.Role != Looking || status.Waiting != want {
		t.Fatalf("%s, waiting for %q", status.Role, status.Waiting)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := s.TransferLeadership(ctx, 2); err == nil {
		t.Error("transferred a leadership that nobody has")
	}
}
