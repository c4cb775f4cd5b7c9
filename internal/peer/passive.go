package peer

import "github.com/zabra/zabra/wire"

// Activate ends Options.Passive.
func (n *Network) Activate() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.active = true; n.handler != nil {
		n.updateDialers()
	}
}

// Founded reports whether a linked peer belongs to an ensemble that has had a leader.
func (n *Network) Founded(id wire.ServerID) bool {
	l := n.link(id)
	return l != nil && l.ensemble.Load() != 0
}
