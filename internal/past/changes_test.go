package past

import (
	"testing"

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
