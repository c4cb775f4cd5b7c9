package past

import (
	"context"
	"slices"
	"sync"
	"testing"

	"github.com/zabra/zabra/internal/moment"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// interruption runs a function once a replay is under way, which is when it first looks at its context.
type interruption struct {
	context.Context
	once func()
}

func (i interruption) Err() error {
	i.once()
	return i.Context.Err()
}

func TestUndoSparesAnACLThatIsSetWhileItPlans(t *testing.T) {
	m := openMember(t, t.TempDir())
	m.write(creation("/a"))
	now := m.tree.Applied()
	ctx := interruption{t.Context(), sync.OnceFunc(func() {
		m.write(tree.Effect{Kind: tree.SetACL, Path: "/a", Version: 1, ACL: wire.AppendACLs(nil, []wire.ACL{{Perms: wire.PermRead, Scheme: "ip", ID: "10.0.0.7"}})})
	})}
	plan, err := m.NewReader(m.store, m.tree).PlanUndo(ctx, Undo{Path: "/a", At: moment.Moment{Zxid: now}, Force: true, Reviewed: now})
	if check(t, err); len(plan.Steps) > 0 || !slices.Equal(plan.Left, []Difference{{"/a", Meanwhile}}) {
		t.Errorf("it takes %+v, and leaves %v", plan.Steps, plan.Left)
	}
}
