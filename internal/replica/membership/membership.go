// Package membership follows who belongs to the ensemble, and whom to dial.
//
// The membership has one source. With reconfig off, that is the config file. With
// it on, it is /zookeeper/config and the log after it, as soon as they hold a
// membership with a version. A file then counts only for what was edited in it
// since the last start: see [Files] and [Edit].
package membership

import (
	"fmt"
	"slices"

	"github.com/zabra/zabra/internal/zookeeper/member"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
	"github.com/zabra/zabra/zab"
)

// Tracker holds the committed membership and those later in the log. Set the
// exported fields, then call Recall and Load. Its methods must not overlap.
type Tracker struct {
	ID       wire.ServerID
	File     member.Config // empty for a standalone server
	Reconfig bool
	// Dial is told, after every change, of everyone who may matter.
	Dial func(member.Config)

	committed change
	voters    zab.Voters // of committed
	pending   []change   // appended and not yet applied
	// heardOf is the last that each peer has mentioned. It only says whom to
	// dial, so that a member that was away finds the others.
	heardOf map[wire.ServerID]member.Config
	dialled member.Config

	files Files
	edit  *Edit // nil unless one is pending
}

type change struct {
	since  wire.Zxid
	config member.Config
}

// Standalone reports whether the server has no server lines.
func (t *Tracker) Standalone() bool { return len(t.File.Members) == 0 }

// Dynamic reports whether the membership lives in the data.
func (t *Tracker) Dynamic() bool { return t.Reconfig && !t.Standalone() }

// Committed returns the membership at the applied zxid.
func (t *Tracker) Committed() member.Config { return t.committed.config }

// InData reports whether the committed membership comes from the tree, and not from the file.
func (t *Tracker) InData() bool { return t.committed.since != 0 && t.committed.config.Version != 0 }

// Voters returns the voters of Committed.
func (t *Tracker) Voters() zab.Voters { return t.voters }

// Changing reports whether the log holds a change that is not yet applied.
func (t *Tracker) Changing() bool { return len(t.pending) > 0 }

// Latest returns the membership at the end of the log.
func (t *Tracker) Latest() member.Config {
	if n := len(t.pending); n > 0 {
		return t.pending[n-1].config
	}
	return t.committed.config
}

// VotersOf takes a standalone server for an ensemble of one.
func (t *Tracker) VotersOf(config member.Config) (voters zab.Voters) {
	if len(config.Members) == 0 {
		return zab.Voters{{ID: t.ID, Weight: 1}}
	}
	for _, m := range config.Voters() {
		voters = append(voters, zab.Voter{ID: m.ID, Group: m.Group, Weight: m.Weight})
	}
	return voters
}

// Memberships returns the committed voters, and then those later in the log.
func (t *Tracker) Memberships() (list []zab.Membership) {
	for _, each := range append([]change{t.committed}, t.pending...) {
		list = append(list, zab.Membership{Since: each.since, Voters: t.VotersOf(each.config)})
	}
	return list
}

// Load starts afresh from a recovered or fetched tree.
func (t *Tracker) Load(from *tree.Tree) error {
	t.committed, t.pending = change{config: t.File}, nil
	if t.Dynamic() {
		node := from.Peek(tree.ConfigPath)
		config, err := member.ParseText(string(node.Data()))
		if err != nil {
			return fmt.Errorf("cannot read %s: %w", tree.ConfigPath, err)
		}
		if config.Version != 0 {
			t.committed = change{since: node.Stat().Mzxid, config: config}
		}
	}
	t.redial()
	return nil
}

// Appended returns the voters that a transaction sets, if it sets any.
func (t *Tracker) Appended(txn *tree.Txn) (zab.Voters, error) {
	text, ok := txn.Config()
	if !ok || !t.Dynamic() {
		return nil, nil
	}
	config, err := member.ParseText(string(text))
	if err != nil {
		return nil, err
	}
	if config.Version == 0 {
		config = t.File // from a leader with reconfig off
	}
	t.pending = append(t.pending, change{since: txn.Zxid, config: config})
	t.redial()
	return t.VotersOf(config), nil
}

// Truncated forgets the changes after last.
func (t *Tracker) Truncated(last wire.Zxid) {
	t.pending = slices.DeleteFunc(t.pending, func(each change) bool { return each.since > last })
	t.redial()
}

// Applied commits the changes through z, and reports whether there were any.
func (t *Tracker) Applied(z wire.Zxid) (changed bool) {
	for len(t.pending) > 0 && t.pending[0].since <= z {
		t.committed, t.pending, changed = t.pending[0], t.pending[1:], true
	}
	if changed {
		t.redial()
	}
	return changed
}
