package store

import (
	"bytes"
	"context"
	"log/slog"
	"strings"
	"syscall"
	"testing"

	"github.com/zabra/zabra/internal/era"
	"github.com/zabra/zabra/internal/vfs"
	"github.com/zabra/zabra/wire"
)

func failWithEIO(disk *vfs.Mem, call int) { disk.FailAfter(call, syscall.EIO) }

func TestOnlyARepairEndsAQuarantine(t *testing.T) {
	vote := func(o Options, epoch wire.Epoch) {
		s := must(start(o, nil))
		check(s.SetState(State{AcceptedEpoch: epoch, CurrentEpoch: epoch, Ensemble: 99}))
		s.stop()
	}
	for name, c := range map[string]struct {
		then func(o Options, disk *vfs.Mem, marker string)
		kept bool
	}{
		"a repair":      {func(o Options, _ *vfs.Mem, _ string) { vote(o, 5) }, false},
		"no repair yet": {func(Options, *vfs.Mem, string) {}, true},
		"a forced vote": {func(o Options, _ *vfs.Mem, _ string) { vote(o, era.Next(4)) }, true},
		"a damaged marker": {func(o Options, disk *vfs.Mem, marker string) {
			disk.Flip(marker, 45)
			vote(o, 5)
		}, true},
		"no marker, and a forced vote": {func(o Options, disk *vfs.Mem, marker string) {
			check(disk.Remove(marker))
			vote(o, era.Next(4))
		}, true},
		"a restore within the era": {func(o Options, _ *vfs.Mem, _ string) {
			check(Create(context.Background(), o, Seed{Tree: newScript(1).tree, Zxid: wire.NewZxid(9, 0), Replace: true}))
		}, true},
	} {
		t.Run(name, func(t *testing.T) {
			disk, old := populated(1, false)
			o := tiny(disk)
			check(Discard(o, "rot"))
			c.then(o, disk, filesNamed(disk, markerName)[0])
			var log bytes.Buffer
			o.Logger = slog.New(slog.NewTextHandler(&log, nil))
			s := must(start(o, nil))
			check(s.SetState(s.State()))
			found := must(s.Quarantined())
			if !c.kept && len(found) == 0 && len(filesNamed(disk, "snapshot.")) == 0 {
				return
			}
			if !c.kept || len(found) != 1 || found[0].Last != old.acked || strings.Count(log.String(), found[0].LogDir) != 1 {
				t.Errorf("in quarantine: %+v\n%s", found, &log)
			}
		})
	}
}

func TestAHistoryOfAnEarlierEraStaysInQuarantine(t *testing.T) {
	disk, _ := populated(1, false)
	s, promised := must(start(tiny(disk), nil)), State{AcceptedEpoch: era.Next(4), CurrentEpoch: 3}
	check(s.SetState(promised))
	_, _, stream := transfer(7)
	must(s.Adopt(must(s.Stage(bytes.NewReader(stream), LoadOnAdopt)), promised))
	if found := must(Quarantined(tiny(disk))); len(found) != 1 || found[0].Cause != givenUpByForce {
		t.Errorf("in quarantine: %+v", found)
	}
}
