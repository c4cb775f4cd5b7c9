package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zabra/zabra/internal/store"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/txnlog"
	"github.com/zabra/zabra/wire"
)

func (u user) check(err error) {
	u.Helper()
	if err != nil {
		u.Fatal(err)
	}
}

func creation(path string) []byte {
	acl := wire.AppendACLs(nil, []wire.ACL{{Perms: 31, Scheme: "world", ID: "anyone"}})
	return tree.AppendTxn(nil, &tree.Txn{Op: wire.OpCreate, Effects: []tree.Effect{{Kind: tree.Create, Path: path, ACL: acl}}})
}

// stoppedMember has logged the given batches of transactions, from zxid 0x100000001 on.
func (u user) stoppedMember(batches ...[][]byte) store.Options {
	o := store.Options{DataDir: u.TempDir(), LogDir: u.TempDir(), SegmentSize: 4096}
	s, _, err := store.Open(o)
	u.check(err)
	u.check(s.SetState(store.State{AcceptedEpoch: 1, CurrentEpoch: 1, Ensemble: 7}))
	last := wire.NewZxid(1, 0)
	for _, txns := range batches {
		b := txnlog.Batch{First: last + 1, Last: last + wire.Zxid(len(txns)), Payload: bytes.Join(txns, nil)}
		u.check(s.Log().Append(b, b.Last))
		last = b.Last
	}
	u.check(s.Close())
	return o
}

// damagedMember has created four nodes, and lost the record of one.
func (u user) damagedMember(lost string) store.Options {
	o := u.stoppedMember([][]byte{creation("/one")}, [][]byte{creation("/two")}, [][]byte{creation("/three")}, [][]byte{creation("/four")})
	files, _ := filepath.Glob(filepath.Join(o.LogDir, "zabra", "log", "*", "log.*"))
	b, err := os.ReadFile(files[0])
	u.check(err)
	b[bytes.Index(b, []byte(lost))]++
	u.check(os.WriteFile(files[0], b, 0o600))
	return o
}

func inspecting(o store.Options) string {
	return fmt.Sprintf("inspect --data-dir %s --log-dir %s ", o.DataDir, o.LogDir)
}

func TestMend(t *testing.T) {
	u := user{T: t, server: "unused"}
	a, b := u.damagedMember("/two"), u.damagedMember("/three")
	u.check(store.Discard(a, "rot"))
	u.fails("mend "+a.DataDir, exitFailure, "dataLogDir")
	first := "mend " + a.DataDir + "," + a.LogDir
	if stdout, _ := u.run(first, exitFailure); !strings.Contains(stdout, "after 0x100000001 through 0x100000002") {
		t.Errorf("alone: %s", stdout)
	}
	u.prints(first+" "+b.DataDir+","+b.LogDir, a.DataDir+": mended, through zxid 0x100000004\n"+b.DataDir+": mended, through zxid 0x100000004\n")
	u.mentions(inspecting(a)+"--tree", "/two")
	u.mentions(inspecting(b), "quarantined: history")
}

func TestInspectSalvages(t *testing.T) {
	u := user{T: t, server: "unused"}
	o := u.damagedMember("/three")
	u.fails(inspecting(o), exitFailure, "damaged: history")
	u.mentions(inspecting(o)+"--salvage", "at zxid 0x100000002")
	u.check(store.Discard(o, "rot"))
	u.mentions(inspecting(o), "through zxid 0x100000004")
	u.fails(inspecting(o)+"--tree", exitFailure, "--salvage")
	u.fails(inspecting(o)+"--salvage --history other", exitFailure, "choose with --history")
	u.mentions(inspecting(o)+"--salvage --txns", "/two persistent null\ngap: the zxids after 0x100000002 through 0x100000003 cannot be read\n0x100000004")
	u.mentions(inspecting(o)+"--salvage --at 0x100000001", "at zxid 0x100000001")
	copied := t.TempDir()
	if _, stderr := u.run(inspecting(o)+"--salvage --to "+copied, exitOK); !strings.Contains(stderr, "left out") {
		t.Errorf("warned %q", stderr)
	}
	u.mentions("inspect --tree --data-dir "+copied, "/two")
}

func TestStartingFromBeforeABadTransaction(t *testing.T) {
	u, good := user{T: t, server: "unused"}, creation("/good")
	ensembles := map[uint64]bool{}
	for _, bad := range [][]byte{{1}, good} { // undecodable, and impossible to apply
		for _, o := range []store.Options{u.stoppedMember([][]byte{good, bad}), u.stoppedMember([][]byte{good}, [][]byte{bad})} {
			copied := t.TempDir()
			u.fails(inspecting(o), exitFailure, "0x100000002")
			u.mentions(inspecting(o)+"--at 0x100000001 --txns", "/good")
			u.do(inspecting(o) + "--at 0x100000001 --to " + copied)
			u.mentions("inspect --tree --data-dir "+copied, "/good")
			state, err := store.ReadState(store.Options{DataDir: copied})
			u.check(err)
			ensembles[state.Ensemble] = true
		}
	}
	if len(ensembles) != 1 || ensembles[0] || ensembles[7] {
		t.Errorf("the copies are of the ensembles %v, want one new one", ensembles)
	}
}

func TestRestoreRefusesDirectoriesThatDoNotBelongTogether(t *testing.T) {
	u := user{T: t, server: "unused"}
	o, empty := u.stoppedMember([][]byte{creation("/kept")}), t.TempDir()
	s, recovered, err := store.Open(o)
	u.check(err)
	var backup bytes.Buffer
	sender := s.NewBackup(recovered.Tree, &backup)
	u.check(store.RunSteps(t.Context(), sender.Step))
	sender.Close()
	u.check(s.Close())

	restore := "restore --force --from " + save(t, "backup", backup.String()) + " --data-dir "
	u.fails(restore+o.DataDir, exitFailure, "--log-dir")
	u.fails(restore+empty+" --log-dir "+o.LogDir, exitFailure, "--data-dir")
	for _, path := range []string{filepath.Join(o.DataDir, "zabra", "log"), filepath.Join(empty, "zabra")} {
		if _, err := os.Stat(path); err == nil {
			t.Errorf("%s was created", path)
		}
	}
	u.do(restore + o.DataDir + " --log-dir " + o.LogDir)
	u.mentions(inspecting(o)+"--tree", "/kept")
}
