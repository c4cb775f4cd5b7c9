package membership

import (
	"cmp"
	"slices"

	"github.com/zabra/zabra/internal/zookeeper/member"
)

// Files is what a member remembers of its config files, to tell an edit from a stale file.
type Files struct {
	Given     member.Config // the operator's, as last settled; empty if none is known
	Rewritten member.Config // what this server last wrote
}

// EditIn returns what the operator has changed in the file, or nil.
func (f Files) EditIn(file member.Config) *Edit {
	base := f.Given
	if file.Version != 0 && file.Version == f.Rewritten.Version {
		base = f.Rewritten
	}
	unknownVersion := file.Version != 0 && file.Version != base.Version
	if len(base.Members) == 0 || unknownVersion || file.Text() == f.Given.Text() || sameLines(file, base) {
		return nil
	}
	return &Edit{Before: base, After: file}
}

// Edit is the difference between two states of a file.
type Edit struct{ Before, After member.Config }

// ApplyTo makes the same changes to another membership, and keeps its version.
// What the operator did not touch stays, so a stale file undoes no reconfig.
func (e Edit) ApplyTo(current member.Config) member.Config {
	if e.Before.Grouped || e.After.Grouped || current.Grouped {
		// Half of a change of groups may define no quorum at all.
		whole := withKnownHosts(e.After, current)
		whole.Version = current.Version
		return whole
	}
	next := e.addAndChange(current)
	next.Members = slices.DeleteFunc(next.Members, func(m member.Member) bool { return lists(e.Before, m) && !lists(e.After, m) })
	return next
}

// addAndChange is the edit without its removals.
func (e Edit) addAndChange(current member.Config) member.Config {
	next := current
	next.Members = slices.Clone(current.Members)
	for _, after := range e.After.Members {
		before, existed := e.Before.Find(after.ID)
		at, listed := slices.BinarySearchFunc(next.Members, after, compareIDs)
		switch {
		case existed && listed:
			next.Members[at] = changeLine(next.Members[at], before, after)
		case listed:
			next.Members[at] = after
		case !existed:
			next.Members = slices.Insert(next.Members, at, after)
		}
	}
	return withKnownHosts(next, current)
}

// changeLine takes only those parts of a line that were edited.
func changeLine(m, before, after member.Member) member.Member {
	if !slices.Equal(before.Peers, after.Peers) {
		m.Peers = after.Peers
	}
	if before.Observer != after.Observer {
		m.Observer, m.Weight = after.Observer, after.Weight
	}
	if before.ClientAddr() != after.ClientAddr() {
		m.ClientHost, m.ClientPort = after.ClientHost, after.ClientPort
	}
	return m
}

// withKnownHosts replaces wildcards, at which nobody can be dialled, by the hosts in known.
func withKnownHosts(config, known member.Config) member.Config {
	config.Members = slices.Clone(config.Members)
	for i, m := range config.Members {
		other, listed := known.Find(m.ID)
		if !listed {
			continue
		}
		peers := slices.Clone(m.Peers)
		for j := range peers {
			if member.IsWildcard(peers[j].Host) {
				peers[j].Host = other.Peers[min(j, len(other.Peers)-1)].Host
			}
		}
		slices.SortStableFunc(peers, func(a, b member.Peer) int { return cmp.Compare(a.Host, b.Host) })
		config.Members[i].Peers = peers
	}
	return config
}

func lists(config member.Config, m member.Member) bool {
	_, listed := config.Find(m.ID)
	return listed
}

func sameLines(a, b member.Config) bool { return slices.Equal(a.Lines(), b.Lines()) }

func compareIDs(a, b member.Member) int { return cmp.Compare(a.ID, b.ID) }
