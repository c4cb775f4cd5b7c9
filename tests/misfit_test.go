package tests

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/internal/store"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/txnlog"
	"github.com/zabra/zabra/wire"
)

// editData changes a stopped server's files as a bug would: with valid checksums.
func editData(t *testing.T, s *testbed.Server, edit func(*store.Store, *tree.Tree) error) {
	t.Helper()
	data, recovered, err := store.Open(store.Options{DataDir: s.DataDir})
	check(t, err)
	check(t, errors.Join(edit(data, recovered.Tree), data.Close()))
}

// alterTree gives a server a snapshot that no transaction accounts for.
func alterTree(t *testing.T, s *testbed.Server, effect tree.Effect) {
	t.Helper()
	editData(t, s, func(data *store.Store, nodes *tree.Tree) error {
		nodes.Apply(&tree.Txn{Zxid: nodes.Applied(), Effects: []tree.Effect{effect}})
		return data.BeginSnapshot(nodes).Run(t.Context())
	})
}

func TestFollowersOutliveALeaderWithAnotherTree(t *testing.T) {
	t.Parallel()
	extra := tree.Effect{Kind: tree.Create, Path: "/extra", ACL: wire.AppendACLs(nil, testbed.OpenACL()), ParentCreated: 100}
	missing := tree.Effect{Kind: tree.Delete, Path: "/common"}
	together(t, map[string]func(*testing.T){
		"extra node":   func(t *testing.T) { followOddLeader(t, extra, set("/extra", "misfit")) },
		"missing node": func(t *testing.T) { followOddLeader(t, missing, create("/common", "misfit")) },
	})
}

func followOddLeader(t *testing.T, oddity tree.Effect, misfit testbed.Request) {
	c := startSettled(t, 3, nil)
	early, late, odd := c.Servers[0], c.Servers[1], c.Servers[2]
	connect(t, odd).do(create("/common", "healthy"))
	stopCleanly(t, early)
	client := connect(t, odd)
	client.writeNodes("/node", 10) // These put it ahead, so that it is elected.
	want := client.userNodes()
	stopCleanly(t, late, odd)
	alterTree(t, odd, oddity)

	// One healthy member alone cannot outvote it, so the write races with nothing.
	healthy, repair := []transcript{transcribe(t, early), transcribe(t, late)}, transcribe(t, odd)
	launch(t, odd, early)
	awaitMode(t, odd, "leader")
	check(t, connect(t, odd).Send(misfit))
	healthy[0].await("msg=.*does not fit")
	begin(t, late).await("msg=.*does not fit")
	for _, s := range c.Others(odd) {
		check(t, s.WaitServing(t.Context()))
	}
	repair.await("adopted the leader's snapshot")
	wantNodes(t, want, c.Servers...)

	killAll(c.Servers...)
	launch(t, early, late)
	launch(t, odd)
	wantNodes(t, want, c.Servers...)
	for _, printed := range healthy {
		printed.wantOwnData()
	}
}

func TestInspectGoesBackBeforeABadTransaction(t *testing.T) {
	t.Parallel()
	together(t, map[string]func(*testing.T){
		"committed":         func(t *testing.T) { startBeforeBadTransaction(t, true) },
		"not yet committed": func(t *testing.T) { startBeforeBadTransaction(t, false) },
	})
}

func startBeforeBadTransaction(t *testing.T, committed bool) {
	s := startSettled(t, 1, nil).Servers[0]
	client := connect(t, s)
	client.writeNodes("/node", 10)
	want := client.userNodes()
	stopCleanly(t, s)
	var good, bad wire.Zxid
	editData(t, s, func(data *store.Store, _ *tree.Tree) error {
		good = data.Log().Last()
		bad = good + 1
		commitPoint := good
		if committed {
			commitPoint = bad
		}
		txn := tree.Txn{Op: wire.OpSetData, Effects: []tree.Effect{{Kind: tree.SetData, Path: "/nowhere", Version: 1}}}
		return data.Log().Append(txnlog.Batch{First: bad, Last: bad, Payload: tree.AppendTxn(nil, &txn)}, commitPoint)
	})
	files := dataFiles(t, s.DataDir, "")

	begin(t, s).wantRefusal(bad.String() + ".*zabractl inspect")
	for _, file := range files {
		if _, err := os.Stat(file); err != nil && !strings.HasPrefix(filepath.Base(file), "spare.") {
			t.Error(err)
		}
	}
	rewound := plan(t, testbed.Options{}).Servers[0]
	zabractl(t, "inspect", "--data-dir", s.DataDir, "--at", good.String(), "--to", rewound.DataDir)
	launch(t, rewound)
	wantNodes(t, want, rewound)
	connect(t, rewound).do(create("/after", ""))
}
