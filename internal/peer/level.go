package peer

import (
	"errors"
	"fmt"

	"github.com/zabra/zabra/wire"
)

// maxOutdated bounds how many processes we remember as too old. One that is
// forgotten is still turned away, but hears why only at the call after that.
const maxOutdated = 256

var errOutdated = errors.New("upgrade it, or raise zabra.maxFeatureLevel there")

// process is one run of a server, during which its level cannot change.
type process struct {
	id          wire.ServerID
	incarnation uint64
}

func (h hello) sender() process { return process{h.from, h.incarnation} }

// Level is the feature level that id announced for its link, or 0 without one.
// It holds from just before LinkUp until LinkDown is called, and takes no lock.
func (n *Network) Level(id wire.ServerID) wire.FeatureLevel {
	if l := n.link(id); l != nil {
		return l.theirWelcome.level
	}
	return 0
}

// RequireLevel turns away peers that announce less than level, and drops their
// links before it returns. Streams that are open stay so. The requirement never
// falls. It does not block, and may be called before Start.
func (n *Network) RequireLevel(level wire.FeatureLevel) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.required = max(n.required, level)
	for _, l := range n.links {
		if err := n.checkLevel(l.theirs.sender(), l.theirWelcome.level); err != nil {
			l.drop(err)
		}
	}
}

// ownLevel is never below the requirement, which comes from what this member holds.
func (n *Network) ownLevel() wire.FeatureLevel {
	n.mu.Lock()
	defer n.mu.Unlock()
	return max(n.options.Level, n.required)
}

// checkLevel remembers a process that it refuses. Where we speak first, we learn
// a level too late to object: the peer would take a refusal for a message. So it
// hears the reason on its next connection. The caller holds mu.
func (n *Network) checkLevel(p process, level wire.FeatureLevel) error {
	if level >= n.required {
		return nil
	}
	if len(n.outdated) >= maxOutdated {
		clear(n.outdated)
	}
	n.outdated[p] = level
	return fmt.Errorf("server %d is at feature level %d, and the ensemble at level %d: %w", p.id, level, n.required, errOutdated)
}

// checkRememberedLevel refuses a process that was too old before.
func (n *Network) checkRememberedLevel(p process) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if level, known := n.outdated[p]; known {
		return n.checkLevel(p, level)
	}
	return nil
}
