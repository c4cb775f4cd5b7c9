package testbed

import (
	"slices"

	"github.com/zabra/zabra/internal/rig/ports"
)

// route is the direction in which one member dials another.
type route struct{ from, to *Server }

// interpose puts proxies for the quorum and election ports between s and every other server.
func (c *Cluster) interpose(s *Server) error {
	for _, other := range c.Others(s) {
		for _, r := range []route{{s, other}, {other, s}} {
			for _, port := range []int{r.to.QuorumPort, r.to.ElectionPort} {
				p, err := newProxy(ports.Address(port), c.options.Latency, between(&r.from.Link, &r.to.Link), between(&r.to.Link, &r.from.Link))
				if err != nil {
					return err
				}
				c.proxies[r] = append(c.proxies[r], p)
			}
		}
	}
	return nil
}

// Partition silently stops all traffic between the given servers and the rest,
// until Heal. Clients still reach both sides. The cluster must be Proxied.
func (c *Cluster) Partition(side ...*Server) {
	if !c.options.Proxied {
		panic("testbed: Partition needs Options.Proxied")
	}
	c.eachProxy(func(r route, p *Proxy) {
		if slices.Contains(side, r.from) != slices.Contains(side, r.to) {
			p.Blackhole()
		}
	})
}

// CutLinks closes the connections between s and its peers, which may dial again.
func (c *Cluster) CutLinks(s *Server) {
	c.eachProxy(func(r route, p *Proxy) {
		if r.from == s || r.to == s {
			p.Cut()
		}
	})
}

// Heal ends every partition.
func (c *Cluster) Heal() { c.eachProxy(func(_ route, p *Proxy) { p.Heal() }) }

func (c *Cluster) eachProxy(visit func(route, *Proxy)) {
	for r, proxies := range c.proxies {
		for _, p := range proxies {
			visit(r, p)
		}
	}
}
