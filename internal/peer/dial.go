package peer

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/zabra/zabra/wire"
)

const (
	minRedial      = 5 * time.Millisecond
	maxRedial      = 250 * time.Millisecond
	resolveTimeout = 10 * time.Second
)

var errUnresolved = errors.New("the name does not resolve")

// route is one way to reach a member.
type route struct {
	id wire.ServerID
	endpoint
}

// target is whom one call is to reach, and what for.
type target struct {
	route
	addr    string // what the route's host resolved to
	purpose purpose
	link    *link // the one that an express connection is for
}

// updateDialers keeps one dialer for each address of each member that we should
// be linked to, so that a dead address never delays a live one. The caller holds mu.
func (n *Network) updateDialers() {
	self, listed := n.members.Find(n.options.ID)
	votes := listed && !self.Observer
	wanted := map[route]bool{}
	for _, m := range n.members.Members {
		if n.active && !n.closing && m.ID != n.options.ID && (votes || !m.Observer) {
			for _, e := range endpoints(m) {
				wanted[route{m.ID, e}] = true
			}
		}
	}
	for r, stop := range n.dialers {
		if !wanted[r] {
			stop()
			delete(n.dialers, r)
			delete(n.refusals, r)
		}
	}
	for r := range wanted {
		if n.dialers[r] == nil {
			ctx, stop := context.WithCancel(n.ctx)
			n.dialers[r] = stop
			n.running.Go(func() { n.keepLinked(ctx, r) })
		}
	}
}

func (n *Network) keepLinked(ctx context.Context, r route) {
	for wait := minRedial; ; wait = min(2*wait, maxRedial) {
		if n.newest(r.id) == nil {
			_, err := n.dial(ctx, r, forLink)
			n.noteRefusal(r, refusalIn(err))
			if err != nil && n.newest(r.id) == nil {
				n.complain(r.String(), "cannot link to a peer", err, "peer", r.id, "address", r.String())
			}
		}
		if l := n.newest(r.id); l != nil {
			n.noteRefusal(r, NotRefused)
			select {
			case <-l.ctx.Done():
			case <-ctx.Done():
			}
			if time.Since(l.born) > maxRedial { // else it flaps: keep backing off
				wait = minRedial
			}
		}
		if !sleep(ctx, wait) {
			return
		}
	}
}

// dial tries each address that r's host has now, until one admits us.
func (n *Network) dial(ctx context.Context, r route, purpose purpose) (*conn, error) {
	addrs, err := n.resolve(ctx, r.host)
	for _, addr := range addrs {
		c, failure := n.call(ctx, target{route: r, addr: addr, purpose: purpose})
		if failure == nil || errors.Is(failure, errLinked) {
			return c, failure
		}
		if refusalIn(err) == NotRefused { // A refusal says more than a dead address.
			err = failure
		}
	}
	return nil, err
}

func (n *Network) call(ctx context.Context, t target) (*conn, error) {
	dialer := net.Dialer{Timeout: 2 * n.options.Timeout, KeepAlive: -1}
	socket, err := dialer.DialContext(ctx, "tcp", endpoint{t.addr, t.port}.String())
	if err != nil {
		return nil, err
	}
	c := n.newConn(socket)
	c.dialled, c.purpose = &t, t.purpose
	defer context.AfterFunc(ctx, func() { c.spool.Close() })()
	if n.options.TLS != nil && !n.options.DialPlaintext {
		err = c.secure(tls.Client(c.Conn, n.options.TLS.Client(t.host, t.addr)))
	}
	if err == nil {
		err = n.greetCallee(c, t)
	}
	if err == nil {
		err = n.admit(c)
	}
	if err != nil {
		c.close()
		if ctx.Err() != nil {
			err = ctx.Err()
		}
		return nil, err
	}
	return c, nil
}

// resolve returns at least one address, or an error. IPv4 comes first, as in
// Java, so that a name is bound where its callers try first.
func (n *Network) resolve(ctx context.Context, host string) ([]string, error) {
	if _, err := netip.ParseAddr(host); err == nil {
		return []string{host}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, resolveTimeout)
	defer cancel()
	addrs, err := n.options.Resolver.LookupHost(ctx, host)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errUnresolved, err)
	}
	if len(addrs) == 0 {
		return nil, errUnresolved
	}
	bits := func(text string) int {
		addr, _ := netip.ParseAddr(text)
		return addr.BitLen()
	}
	return slices.SortedStableFunc(slices.Values(addrs), func(a, b string) int { return bits(a) - bits(b) }), nil
}
