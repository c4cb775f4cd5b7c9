package store

import (
	"bytes"
	"context"
	"encoding/hex"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/zabra/zabra/internal/feature"
	"github.com/zabra/zabra/internal/vfs"
	"github.com/zabra/zabra/snapshot"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/txnlog"
	"github.com/zabra/zabra/wire"
)

var update = flag.Bool("update", false, "rewrite the newest format's testdata, which is wrong once that has been released")

// expectBytes compares with a file of commented hexadecimal.
func expectBytes(t *testing.T, name string, got []byte) {
	t.Helper()
	digits := regexp.MustCompile(`#.*|\s`).ReplaceAll(must(os.ReadFile(filepath.Join("testdata", name))), nil)
	if want := must(hex.DecodeString(string(digits))); !bytes.Equal(got, want) {
		t.Errorf("%s:\n got %x\nwant %x", name, got, want)
	}
}

func TestTheBytesAreAsDrawn(t *testing.T) {
	const id = 0x1122334455667788
	r := stateRecord{State: State{4, 3, 99, true, false, []byte("members"), "origin"}, history: historyID{id, 2}, seeded: true}
	expectBytes(t, "state.hex", r.encode())

	disk, base := vfs.NewMem(1), wire.NewZxid(1, 4)
	log := must(txnlog.Create(txnlog.Options{FS: disk, Dir: "/log", ID: id, SegmentSize: 512}, base))
	check(log.Append(txnlog.Batch{First: base + 1, Last: base + 2, Payload: []byte("hello")}, base))
	must(log.Sync())
	check(log.Mark(base + 2))
	check(log.Close())
	expectBytes(t, "segment.hex", must(vfs.ReadFile(disk, "/log/log.0000000100000005.1"))[:152])

	var stream bytes.Buffer
	w := must(snapshot.NewWriter(&stream, codec, 5))
	check(w.WritePiece([]byte("hello")))
	must(w.Finish(9))
	expectBytes(t, "snapshot.hex", stream.Bytes())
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
		golden := filepath.Join("testdata", fmt.Sprint("v", level))
		if *update && level == feature.Highest {
			writeGolden(golden)
		}
		t.Run(golden, func(t *testing.T) { expectGolden(t, golden, level) })
	}
}

func expectGolden(t *testing.T, golden string, level wire.FeatureLevel) {
	want := string(must(os.ReadFile(filepath.Join(golden, "tree.txt"))))
	o := Options{DataDir: t.TempDir()}
	check(os.CopyFS(o.DataDir, os.DirFS(golden)))
	s := must(start(o, nil))
	defer s.Close()
	if got := contents(s.tree); got != want || s.State().Ensemble != 99 || s.Level() != level || s.tree.FeatureLevel() != level {
		t.Errorf("the data directory holds\n%swant\n%s", got, want)
	}
	backup := must(os.ReadFile(filepath.Join(golden, "backup")))
	if got := contents(must(LoadBackup(bytes.NewReader(backup), "backup", o))); got != want {
		t.Errorf("the backup holds\n%swant\n%s", got, want)
	}
}
