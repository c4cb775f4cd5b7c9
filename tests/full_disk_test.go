//go:build interop

package tests

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/wire"
)

// onVolumes plans one server on a volume of each size. An empty size is the disk of the test.
func onVolumes(t *testing.T, keys settings, sizes ...string) *testbed.Cluster {
	t.Helper()
	disks := map[int]string{} // They must outlast the servers.
	for i, size := range sizes {
		if size != "" {
			disks[i] = smallDisk(t, size)
		}
	}
	c := plan(t, testbed.Options{Voters: len(sizes), Settings: keys, Env: []string{"GOMEMLIMIT=512MiB"}})
	for i, disk := range disks {
		c.Servers[i].DataDir = filepath.Join(disk, "data")
	}
	return c
}

// overwriteBigNode returns how many writes were acknowledged before the first that was not.
func overwriteBigNode(c session, times int, between func()) (acked int, err error) {
	const inFlight = 4
	request := set("/big", noise(1_000_000))
	for acked < times {
		results, err := c.Pipeline(request, request, request, request)
		for _, r := range results {
			if r.Err() == nil {
				acked++
			}
			err = errors.Join(err, r.Err())
		}
		if err != nil {
			return acked, err
		}
		if acked%(10*inFlight) == 0 {
			between()
		}
	}
	return acked, nil
}

func (c session) wantVersion(path string, want int) {
	c.t.Helper()
	if got := c.do(testbed.Sync(), exists(path)).Stat.Version; int(got) != want {
		c.t.Errorf("%s has version %d, and %d writes were acknowledged", path, got, want)
	}
}

func bytesIn(dir string) (size int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil {
			if info, err := entry.Info(); err == nil { // or it has been purged meanwhile
				size += info.Size()
			}
		}
		return nil
	})
	return size
}

func TestInteropOverwritesStayWithinTheVolume(t *testing.T) {
	volume, writes := "48m", 100
	if *fullSize {
		volume, writes = "200m", 2000
	}
	for name, test := range map[string]struct {
		keys  settings
		sizes []string
	}{
		"all alike":                   {nil, []string{volume, volume, volume}},
		"a follower with less":        {nil, []string{"48m", "2g", "2g"}},
		"the settings of most people": {settings{"autopurge.snapRetainCount": "3", "preAllocSize": "65536"}, []string{volume}},
	} {
		t.Run(name, func(t *testing.T) {
			c := onVolumes(t, test.keys, test.sizes...)
			check(t, c.Start(t.Context()))
			if len(c.Servers) > 1 && leaderOf(t, c) == c.Servers[0] {
				check(t, c.Servers[0].Restart(t.Context()))
			}
			writer, bystander := connect(t, leaderOf(t, c)), connect(t, c.Servers[0])
			bystander.do(ephemeral("/lock"), create("/big", ""))
			l := newLedger(bystander, "/ledger")
			acked, err := overwriteBigNode(writer, writes, func() { check(t, l.extend(bystander.Pipeline)) })
			check(t, err)
			bystander.do(exists("/lock"))
			for _, s := range c.Servers {
				if !s.Running() {
					t.Fatalf("%v has stopped", s)
				}
				check(t, s.Restart(t.Context()))
				reader := connect(t, s)
				reader.wantVersion("/big", acked)
				check(t, l.audit(reader.Pipeline))
			}
		})
	}
}

// A member that is away is the worst case, since the leader keeps log for it.
func TestInteropOverwritesTakeNoGigabytesOfALargeDisk(t *testing.T) {
	if !*fullSize {
		t.Skip("it writes 1.4 GB, so it needs -full")
	}
	c := onVolumes(t, settings{"initLimit": "100", "zabra.history.maxSize": "128MiB"}, "16g", "16g", "16g")
	check(t, c.Start(t.Context()))
	leader := leaderOf(t, c)
	away := c.Others(leader)[0]
	away.Kill()
	writer := connect(t, leader)
	writer.do(create("/big", ""))
	acked, err := overwriteBigNode(writer, 1400, func() {
		if size := bytesIn(leader.DataDir); size > 1<<30 {
			t.Fatalf("one node takes %d MiB", size>>20)
		}
	})
	check(t, err)
	launch(t, away)
	connect(t, away).wantVersion("/big", acked)
}

func TestInteropRetentionRefusesWritesBeforeTheDiskFills(t *testing.T) {
	t.Parallel()
	c := onVolumes(t, settings{"autopurge.purgeInterval": "0", "tickTime": "500", "maxSessionTimeout": "60000"}, "64m", "200m", "200m")
	check(t, c.Start(t.Context()))
	leader := leaderOf(t, c)
	writer, bystander, leaver := connect(t, c.Others(leader)[0]), connect(t, c.Servers[0]), connect(t, leader)
	bystander.do(ephemeral("/lock"), create("/big", ""), create("/old", ""))
	leaver.do(ephemeral("/leaver"))
	acked, err := overwriteBigNode(writer, 100, func() {})
	if !errors.Is(err, wire.ErrSystem) || acked < 40 {
		t.Fatalf("after %d writes: %v", acked, err)
	}
	awaitLog(t, leader, "autopurge.purgeInterval=0")

	before := bystander.do(testbed.Sync(), exists("/lock")).Zxid
	for range 100 {
		writer.refused(wire.ErrSystem, set("/big", ""))
	}
	if after := bystander.do(testbed.Sync(), exists("/lock")).Zxid; after != before {
		t.Errorf("refusals took the log from %v to %v", before, after)
	}
	bystander.do(testbed.Delete("/old", wire.AnyVersion))
	leaver.do(testbed.Request{Op: wire.OpCloseSession})
	bystander.do(testbed.Sync())
	bystander.refused(wire.ErrNoNode, exists("/leaver"))
	connect(t, leader).wantVersion("/big", acked)
	sessions := func() (count string) {
		metrics, err := leader.Word("mntr")
		check(t, err)
		_, count, _ = strings.Cut(metrics, "zk_global_sessions\t")
		return strings.Fields(count)[0]
	}
	others := sessions()
	connectWithTimeout(t, leader, time.Second).Close()
	await(t, func() error {
		if sessions() != others {
			return errors.New("the silent session has not expired")
		}
		return nil
	})

	for _, s := range c.Servers {
		delete(s.Options.Settings, "autopurge.purgeInterval")
		check(t, s.Restart(t.Context()))
	}
	bystander = bystander.resumeOn(c.Servers[0])
	awaitWrite(bystander)
	bystander.do(exists("/lock"))
	bystander.wantVersion("/big", acked)
}

func awaitWrite(c session) {
	c.t.Helper()
	await(c.t, func() error {
		_, err := c.Do(set("/", ""))
		return err
	})
}

// fillUp takes all that is left of a server's volume, as another program might.
func fillUp(t *testing.T, s *testbed.Server) (ballast string) {
	t.Helper()
	ballast = filepath.Join(s.DataDir, "..", "ballast")
	if err := os.WriteFile(ballast, make([]byte, 64<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("the volume does not fill: %v", err)
	}
	return ballast
}

func TestInteropEnsembleGoesOnWithoutAMemberWhoseDiskWasFilled(t *testing.T) {
	t.Parallel()
	c := onVolumes(t, settings{"autopurge.snapRetainCount": "3"}, "48m", "200m", "200m")
	check(t, c.Start(t.Context()))
	victim := c.Servers[0]
	writer := connect(t, c.Servers[1])
	writer.do(create("/big", ""))
	ballast := fillUp(t, victim)
	awaitLog(t, victim, "the disk is full")
	acked, err := overwriteBigNode(writer, 40, func() {})
	check(t, err)
	awaitLog(t, victim, "the log has no room")

	check(t, os.Remove(ballast))
	awaitLog(t, victim, "the disk has room again")
	connect(t, victim).wantVersion("/big", acked)
}

// releaseStoppedByAFullDisk has the last release write until it cannot allocate a segment ahead. Now and
// then it uses up its last one too. No tree would fit in what that could give back, so it starts over.
func releaseStoppedByAFullDisk(t *testing.T) (s *testbed.Server, writer session, acked int) {
	t.Helper()
	for range 20 {
		s = onVolumes(t, nil, "100m").Servers[0]
		s.Options.Binary = releasedBinary(t)
		launch(t, s)
		writer = connect(t, s)
		writer.do(create("/big", ""), ephemeral("/lock"))
		acked, _ = overwriteBigNode(writer, 200, func() {})
		if err := s.Wait(t.Context()); s.Running() || !strings.Contains(s.Log(), "no space left on device") {
			t.Fatalf("the release ends with %v", err)
		}
		if !strings.Contains(s.Log(), "cannot append to the log") {
			return s, writer, acked
		}
		t.Log("the release has used up its last segment")
	}
	t.Fatal("the release never stops with room in its last segment")
	return s, writer, acked
}

func TestInteropDiskThatTheReleaseLeftFullRecovers(t *testing.T) {
	t.Parallel()
	s, writer, acked := releaseStoppedByAFullDisk(t)
	fillUp(t, s)

	s.Options.Binary = ""
	if output, err := preflight(t, s); err != nil {
		t.Errorf("--check gives %v\n%s", err, output)
	}
	launch(t, s)
	writer = writer.resumeOn(s)
	found := int(writer.do(exists("/lock"), exists("/big")).Stat.Version)
	if found < acked {
		t.Fatalf("%d writes were acknowledged, and %d are left", acked, found)
	}
	awaitWrite(writer)
	more, err := overwriteBigNode(writer, 120, func() {})
	check(t, err)
	writer.wantVersion("/big", found+more)
}

func TestInteropCheckAgreesWithTheStartOnASmallVolume(t *testing.T) {
	t.Parallel()
	s := onVolumes(t, nil, "16m").Servers[0] // smaller than a segment
	launch(t, s)
	s.Kill()
	check(t, s.Wipe())
	if output, err := preflight(t, s); err != nil {
		t.Errorf("--check gives %v\n%s", err, output)
	}

	fillUp(t, s)
	if output, err := preflight(t, s); err == nil || !strings.Contains(output, "no space left on device") {
		t.Errorf("with nothing to purge, --check gives %v\n%s", err, output)
	}
}
