package zabratest

import (
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/zabra/zabra/internal/rig/ports"
	"github.com/zabra/zabra/internal/rig/testbed"
)

var errNotProxied = errors.New("partitions and pauses need StartProxied, or Options.Proxied")

// Partition silently stops all traffic between side and the other members, in
// place of any earlier partition. Clients still reach both sides.
func (c *Cluster) Partition(side ...*Member) error {
	return c.network.change(func() { c.network.side = slices.Clone(side) })
}

// Heal ends the partition. Paused members stay paused.
func (c *Cluster) Heal() error { return c.Partition() }

// Pause makes the member look frozen to its clients and its peers: connections
// stay open, and nothing passes until Resume. Its own clock runs on.
func (m *Member) Pause() error { return m.network.change(func() { m.network.paused[m] = true }) }

// Resume ends a pause, and delivers what was sent meanwhile.
func (m *Member) Resume() error { return m.network.change(func() { delete(m.network.paused, m) }) }

// route is the way by which one member dials another. from is nil for clients.
type route struct{ from, to *Member }

// network is the proxies of a cluster. The zero value has none, and is never split.
type network struct {
	members []*Member
	proxies map[route]*testbed.Proxy

	mu     sync.Mutex // guards the rest
	side   []*Member
	paused map[*Member]bool
}

func (n *network) interpose(members []*Member, settings map[string]string) error {
	// Each member lists the others by its own proxies, which a shared membership would replace.
	if strings.EqualFold(strings.TrimSpace(settings["reconfigEnabled"]), "true") {
		return errors.New("a proxied cluster cannot have reconfigEnabled")
	}
	n.members, n.proxies, n.paused = members, map[route]*testbed.Proxy{}, map[*Member]bool{}
	for _, to := range members {
		for _, from := range members {
			port := quorumPort
			if from == to {
				from, port = nil, clientPort
			}
			proxy, err := testbed.NewProxy(ports.Address(to.ports.Port(port)))
			if err != nil {
				return err
			}
			n.proxies[route{from, to}] = proxy
		}
	}
	return nil
}

// address is that of the route's proxy, or without one, of the port itself.
func (n *network) address(r route, port int) string {
	if proxy := n.proxies[r]; proxy != nil {
		return proxy.Addr()
	}
	return ports.Address(r.to.ports.Port(port))
}

func (n *network) change(edit func()) error {
	if n.proxies == nil {
		return errNotProxied
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	edit()
	for r, proxy := range n.proxies {
		if n.isOpen(r) {
			proxy.Heal()
		} else {
			proxy.Blackhole()
		}
	}
	return nil
}

func (n *network) isOpen(r route) bool {
	sameSide := r.from == nil || slices.Contains(n.side, r.from) == slices.Contains(n.side, r.to)
	return sameSide && !n.paused[r.from] && !n.paused[r.to]
}

func (n *network) hasMajority(m *Member) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	reached := 0
	for _, other := range n.members {
		if n.isOpen(route{m, other}) {
			reached++
		}
	}
	return n.proxies == nil || 2*reached > len(n.members)
}

func (n *network) restore() {
	_ = n.change(func() { // Without proxies there is nothing to restore.
		n.side = nil
		clear(n.paused)
	})
}

func (n *network) close() {
	for _, proxy := range n.proxies {
		proxy.Close()
	}
}
