package store

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/zabra/zabra/internal/feature"
	"github.com/zabra/zabra/internal/lineage"
	"github.com/zabra/zabra/internal/rig/golden"
	"github.com/zabra/zabra/internal/vfs"
	"github.com/zabra/zabra/snapshot"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/txnlog"
	"github.com/zabra/zabra/wire"
)

var update = flag.Bool("update", false, "rewrite the newest format's testdata, which is wrong once that has been released")

func TestTheBytesAreAsDrawn(t *testing.T) {
	const id = 0x1122334455667788
	r := stateRecord{State: State{4, 3, 99, true, false, []byte("members"), "origin"}, history: historyID{id, 2}, seeded: true}
	golden.Expect(t, "state.hex", r.encode())

	disk, base := vfs.NewMem(1), wire.NewZxid(1, 4)
	log := must(txnlog.Create(txnlog.Options{FS: disk, Dir: "/log", ID: id, SegmentSize: 512}, base))
	check(log.Append(txnlog.Batch{First: base + 1, Last: base + 2, Payload: []byte("hello")}, base))
	must(log.Sync())
	check(log.Mark(base + 2))
	check(log.Close())
	golden.Expect(t, "segment.hex", must(vfs.ReadFile(disk, "/log/log.0000000100000005.1"))[:152])

	var stream bytes.Buffer
	w := must(snapshot.NewWriter(&stream, codec, 5))
	check(w.WritePiece([]byte("hello")))
	must(w.Finish(9))
	golden.Expect(t, "snapshot.hex", stream.Bytes())
}

func TestTheBytesOfVersion2AreAsDrawn(t *testing.T) {
	id, last, committed := historyID{0x1122334455667788, 2}, wire.NewZxid(3, 7), wire.NewZxid(3, 5)
	r := stateRecord{history: id, level: 2, State: State{
		AcceptedEpoch: 4, CurrentEpoch: 3, Ensemble: lineage.Inherited, Doubtful: true, Replica: []byte("members"),
	}}
	golden.BothWays(t, "state-v2.hex", r, r.encode(), func(b []byte) (stateRecord, error) { return decodeState("state", b) })

	e := &Excerpt{Ensemble: 99, After: committed, Lag: time.Millisecond, Complete: -1}
	e.Add(txnlog.Batch{First: committed + 1, Last: last, Payload: []byte("hello")})
	golden.BothWays(t, "excerpt.hex", e, e.Encode(), DecodeExcerpt)

	disk := vfs.NewMem(1)
	h := (&directories{Options: tiny(disk).withDefaults()}).history(id)
	check(disk.MkdirAll(h.dir))
	w := witness{durable: last, committed: committed, epoch: 3}
	golden.BothWays(t, "witness.hex", w, h.encodeWitness(w), func(b []byte) (witness, error) {
		check(vfs.ReplaceFile(disk, h.witnessPath(), b))
		return h.readWitness(), nil
	})
	for name, m := range map[string]marker{
		"ranked":   {ranked: true, seeded: true},
		"pinned":   {pinned: true, doubtful: true},
		"doubtful": {ranked: true, doubtful: true},
	} {
		m.accepted, m.current, m.ensemble, m.last, m.cause = 4, 3, 99, last, "rot"
		golden.BothWays(t, "quarantine.hex:"+name, m, h.encodeMarker(m), func(b []byte) (marker, error) {
			check(vfs.ReplaceFile(disk, filepath.Join(h.dir, "quarantine"), b))
			read, _ := h.readMarker()
			return read, nil
		})
	}
}

// contents leaves out the digest, which is no part of the format.
func contents(t *tree.Tree) string {
	var text bytes.Buffer
	fmt.Fprintln(&text, "zxid", t.Applied())
	for _, s := range t.Sessions() {
		fmt.Fprintln(&text, "session", s.ID, s.Timeout, s.Owner, s.Seq)
	}
	for n := range t.Walk() {
		fmt.Fprintf(&text, "%s %q ", n.Path, n.Data)
		fmt.Fprintln(&text, n.Czxid, n.Mzxid, n.Pzxid, n.Ctime, n.Mtime, n.Version, n.Aversion, n.Created, n.Owner, int(n.ACL[0].Perms))
	}
	return text.String()
}

func writeGolden(dir string) {
	check(os.RemoveAll(dir))
	o := tiny(nil)
	o.DataDir, o.LogDir, o.KeepSnapshots = dir, "", 1
	script := newScript(3)
	script.level = feature.Highest
	s := must(start(o, script))
	check(s.RaiseLevel(script.level))
	check(s.SetState(State{AcceptedEpoch: 2, CurrentEpoch: 2, Ensemble: 99}))
	s.commit(30)
	check(s.amidWrites(rand.New(rand.NewPCG(1, 1)), s.BeginSnapshot(s.tree).Step))
	check(s.Purge())
	s.commit(3)
	var backup bytes.Buffer
	sender := s.NewBackup(s.tree, &backup)
	s.commit(3)
	check(sender.Run(context.Background()))
	s.stop()
	check(os.WriteFile(filepath.Join(dir, "backup"), backup.Bytes(), 0o600))
	check(os.WriteFile(filepath.Join(dir, "tree.txt"), []byte(contents(s.tree)), 0o600))
}

func TestDataOfEveryFormatStillOpens(t *testing.T) {
	for level := feature.Base; level <= feature.Highest; level++ {
		dir := filepath.Join("testdata", fmt.Sprint("v", level))
		if *update && level == feature.Highest {
			writeGolden(dir)
		}
		t.Run(dir, func(t *testing.T) { expectGolden(t, dir, level) })
	}
}

func expectGolden(t *testing.T, dir string, level wire.FeatureLevel) {
	want := string(must(os.ReadFile(filepath.Join(dir, "tree.txt"))))
	o := Options{DataDir: t.TempDir()}
	check(os.CopyFS(o.DataDir, os.DirFS(dir)))
	s := must(start(o, nil))
	defer s.Close()
	if got := contents(s.tree); got != want || s.State().Ensemble != 99 || s.Level() != level || s.tree.FeatureLevel() != level {
		t.Errorf("the data directory holds\n%swant\n%s", got, want)
	}
	backup := must(os.ReadFile(filepath.Join(dir, "backup")))
	if got := contents(must(LoadBackup(bytes.NewReader(backup), "backup", o))); got != want {
		t.Errorf("the backup holds\n%swant\n%s", got, want)
	}
}
