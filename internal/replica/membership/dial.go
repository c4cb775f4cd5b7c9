package membership

import (
	"cmp"
	"maps"
	"slices"

	"github.com/zabra/zabra/internal/zookeeper/member"
	"github.com/zabra/zabra/wire"
)

// Hear takes the membership that a peer has mentioned. Each peer's counts, since the newest may never be committed.
func (t *Tracker) Hear(from wire.ServerID, version wire.Zxid, text []byte) error {
	if !t.Dynamic() || version <= t.committed.config.Version || version == t.heardOf[from].Version {
		return nil
	}
	config, err := member.ParseText(string(text))
	if err != nil {
		return err
	}
	if t.heardOf == nil {
		t.heardOf = map[wire.ServerID]member.Config{}
	}
	t.heardOf[from] = config
	t.redial()
	return nil
}

// IsObserver reports whether a server's line says so, in every membership that may matter.
func (t *Tracker) IsObserver(id wire.ServerID) bool {
	m, _ := t.dialled.Find(id)
	return m.Observer
}

// Dialled returns everyone who may matter.
func (t *Tracker) Dialled() member.Config { return t.dialled }

func (t *Tracker) redial() {
	t.voters = t.VotersOf(t.committed.config)
	byID := map[wire.ServerID]member.Member{}
	for _, source := range t.sources() {
		if t.edit != nil {
			source = t.edit.addAndChange(source) // Those who are to leave are needed until they have.
		}
		for _, each := range source.Members {
			if local, listed := t.File.Find(each.ID); listed && t.prefersFile(local, each) {
				each.Peers = local.Peers
			}
			if earlier, listed := byID[each.ID]; listed && !earlier.Observer {
				each.Observer = false // it may still be needed for a quorum
			}
			byID[each.ID] = each
		}
	}
	t.dialled = member.Config{Members: slices.SortedFunc(maps.Values(byID), compareIDs)}
	t.Dial(t.dialled)
}

// sources lists the memberships whose servers may matter. Later ones win.
func (t *Tracker) sources() (sources []member.Config) {
	latest := t.Latest()
	if _, listed := latest.Find(t.ID); !listed || t.File.Version > latest.Version {
		sources = append(sources, t.File)
	}
	sources = append(sources, t.committed.config)
	for _, each := range t.pending {
		sources = append(sources, each.config)
	}
	byVersion := func(a, b member.Config) int { return cmp.Compare(a.Version, b.Version) }
	for _, heard := range slices.SortedFunc(maps.Values(t.heardOf), byVersion) {
		if heard.Version > latest.Version {
			sources = append(sources, heard)
		}
	}
	return sources
}

// prefersFile deals with files that write a server's own host as 0.0.0.0: that
// is the right address to listen on, and of no use to anyone else.
func (t *Tracker) prefersFile(local, replicated member.Member) bool {
	if local.Peers[0].QuorumPort != replicated.Peers[0].QuorumPort {
		return false
	}
	if local.ID == t.ID {
		return member.IsWildcard(local.Peers[0].Host)
	}
	return member.IsWildcard(replicated.Peers[0].Host)
}
