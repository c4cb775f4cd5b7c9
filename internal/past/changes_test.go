package past

import (
	"slices"
	"testing"

	"github.com/zabra/zabra/internal/moment"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

func creation(path string) tree.Effect {
	return tree.Effect{Kind: tree.Create, Path: path, ACL: wire.AppendACLs(nil, nil), ParentCreated: 1}
}

// A session that only deletes would otherwise be remembered below every parent that there ever was.
func TestDeletesAreLetGoWhenAnotherSessionDeletesTheirParent(t *testing.T) {
	m := openMember(t, t.TempDir())
	clean := func(path string) {
		m.commit(tree.Txn{Session: 8, Conn: 1, Seq: 1, Effects: []tree.Effect{{Kind: tree.Delete, Path: path}}})
	}
	m.write(creation("/a"))
	m.write(creation("/a/lock"))
	clean("/a/lock")
	m.write(tree.Effect{Kind: tree.Delete, Path: "/a"})
	m.write(creation("/a"))
	clean("/a")
	found, err := m.NewReader(m.store, m.tree).Changes(t.Context(), Query{Path: "/a", Recursive: true, Limit: 10, May: anyACL})
	if check(t, err); len(found.Changes) != 6 || found.Changes[5].Operation != "delete" {
		t.Errorf("the changes are %+v", found.Changes)
	}
}

func TestChangesStayHiddenByTheACLsOfASnapshot(t *testing.T) {
	m := openMember(t, t.TempDir())
	closed := wire.AppendACLs(nil, []wire.ACL{{Perms: wire.PermAll, Scheme: "digest", ID: "ann:HASH"}})
	for _, path := range []string{"/open", "/closed", "/closed/below", "/reused"} {
		m.write(creation(path))
	}
	m.write(tree.Effect{Kind: tree.SetACL, Path: "/closed", ACL: closed})
	m.write(tree.Effect{Kind: tree.SetACL, Path: "/reused", ACL: closed})
	since := moment.Moment{Zxid: m.tree.Applied()}
	m.snapshotAndPurge()
	m.write(tree.Effect{Kind: tree.Delete, Path: "/reused"})
	m.write(creation("/reused"))
	for _, path := range []string{"/open", "/closed", "/closed/below"} {
		m.write(tree.Effect{Kind: tree.SetData, Path: path})
	}
	m.write(tree.Effect{Kind: tree.SetACL, Path: "/closed", ACL: creation("").ACL})

	stranger := func(acl []wire.ACL) bool { return len(acl) == 0 || acl[0].Scheme == "world" }
	found, err := m.NewReader(m.store, m.tree).Changes(t.Context(), Query{Path: "/", Recursive: true, Since: &since, Limit: 10, May: stranger})
	check(t, err)
	var got []string
	for _, c := range found.Changes {
		got = append(got, c.Operation+" "+c.Path)
	}
	if want := []string{"create /reused", "setData /open"}; !slices.Equal(got, want) {
		t.Errorf("a stranger sees %q", got)
	}
}
