package peer

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/zabra/zabra/internal/sockets"
	"github.com/zabra/zabra/internal/zookeeper/member"
)

// endpoint is a quorum port as the membership names it.
type endpoint struct {
	host string
	port int
}

func (e endpoint) String() string { return net.JoinHostPort(e.host, strconv.Itoa(e.port)) }

func endpoints(m member.Member) (all []endpoint) {
	for _, p := range m.Peers {
		all = append(all, endpoint{p.Host, p.QuorumPort})
	}
	return all
}

// ports is where we listen. Network.mu guards it.
type ports struct {
	endpoints []endpoint
	bound     map[endpoint]net.Listener // by Listen, ahead of Start
	ctx       context.Context
	close     context.CancelFunc
}

func (n *Network) newPorts(self member.Member) ports {
	p := ports{endpoints: n.options.listenOn(self), bound: map[endpoint]net.Listener{}}
	p.ctx, p.close = context.WithCancel(n.ctx)
	return p
}

func (o *Options) listenOn(self member.Member) (all []endpoint) {
	for _, e := range endpoints(self) {
		if o.ListenOnAllIPs {
			e.host = "::" // which Go takes for every address of either family
		}
		if !slices.Contains(all, e) {
			all = append(all, e)
		}
	}
	return all
}

// Plan adds the addresses without which Listen would fail. A host name that is not ours yet stops nothing.
func Plan(options Options, plan *sockets.Plan) error {
	self, _ := options.Members.Find(options.ID)
	for _, e := range options.listenOn(self) {
		_, notLiteral := netip.ParseAddr(e.host)
		if err := plan.Add(e.String()); err != nil && (notLiteral == nil || errors.Is(err, sockets.ErrPlannedTwice)) {
			return fmt.Errorf("server.%d: cannot listen for peers: %w", options.ID, err)
		}
	}
	return nil
}

// bindNow reports the failures that waiting will not cure.
func (n *Network) bindNow() error {
	for _, e := range n.ports.endpoints {
		listener, err := n.bind(n.ports.ctx, e)
		_, notLiteral := netip.ParseAddr(e.host)
		switch {
		case err == nil:
			n.ports.bound[e] = listener
		case notLiteral != nil && (errors.Is(err, errUnresolved) || errors.Is(err, syscall.EADDRNOTAVAIL)):
		default:
			n.ports.close()
			n.running.Wait()
			return fmt.Errorf("server.%d: cannot listen for peers on %s: %w", n.options.ID, e, err)
		}
	}
	return nil
}

// bind listens on the first address of e that it can, until ctx ends.
func (n *Network) bind(ctx context.Context, e endpoint) (net.Listener, error) {
	addrs, err := n.resolve(ctx, e.host)
	for _, addr := range addrs {
		var listener net.Listener
		if listener, err = sockets.Listen(endpoint{addr, e.port}.String(), 0, false, n.options.WildcardIsIPv4); err == nil {
			n.running.Go(func() {
				<-ctx.Done()
				listener.Close()
			})
			return listener, nil
		}
		if errors.Is(err, syscall.EADDRINUSE) {
			break
		}
	}
	return nil, err
}

// movePorts follows a change of our ports. A change of name alone is ignored:
// our own file may say 0.0.0.0 where the ensemble's membership has a host.
func (n *Network) movePorts(self member.Member) {
	numbers := func(all []endpoint) (ports []int) {
		for _, e := range all {
			ports = append(ports, e.port)
		}
		slices.Sort(ports)
		return slices.Compact(ports)
	}
	if slices.Equal(numbers(n.ports.endpoints), numbers(endpoints(self))) {
		return
	}
	n.ports.close()
	n.ports = n.newPorts(self)
	if n.handler != nil {
		n.servePorts()
	}
}

func (n *Network) servePorts() {
	for _, e := range n.ports.endpoints {
		ctx, listener := n.ports.ctx, n.ports.bound[e]
		n.running.Go(func() { n.servePort(ctx, e, listener) })
	}
}

func (n *Network) servePort(ctx context.Context, e endpoint, listener net.Listener) {
	for listener == nil {
		var err error
		if listener, err = n.bind(ctx, e); err != nil && ctx.Err() == nil {
			n.complaints.Warn(e.String(), "cannot listen for peers yet", "listen", e.String(), "error", err)
		}
		if err != nil && !sleep(ctx, maxRedial) {
			return
		}
	}
	sockets.Accept(listener, n.complaints, func(socket net.Conn) error {
		select {
		case n.handshakes <- struct{}{}:
			n.running.Go(func() { n.answer(socket) })
		default: // An error would slow accepting, and leave a member queued behind the strangers.
			socket.Close()
			n.complaints.Warn(e.String(), "refusing a caller: too many peer handshakes are under way", "listen", e.String())
		}
		return nil
	})
}

// answer serves one caller.
func (n *Network) answer(socket net.Conn) {
	c := n.newConn(socket)
	err := n.secureAnswer(c)
	if err == nil {
		err = n.greetCaller(c)
	}
	if err == nil {
		err = n.admit(c)
	}
	<-n.handshakes
	switch {
	case err != nil:
		c.close()
		host, _, _ := net.SplitHostPort(socket.RemoteAddr().String())
		if !errors.Is(err, errNoGreeting) { // a port probe
			n.complain(host, "turned away a peer", err, "address", socket.RemoteAddr().String())
		}
	case c.purpose == forStream:
		n.handler.Stream(c.theirs.from, n.newStream(c))
	}
}

func (n *Network) secureAnswer(c *conn) error {
	rewound, isTLS, err := sockets.Sniff(c.Conn)
	if err != nil {
		return errNoGreeting
	}
	c.Conn = rewound
	switch {
	case isTLS && n.options.TLS == nil:
		return errors.New("it speaks TLS, but sslQuorum and portUnification are off here")
	case isTLS:
		return c.secure(tls.Server(c.Conn, n.options.TLS.Server()))
	case n.options.TLS != nil && !n.options.AcceptPlaintext:
		return errors.New("it speaks plaintext, but sslQuorum is on here")
	}
	return nil
}

// complain logs each reason for which a subject is not linked, now and then.
func (n *Network) complain(subject, message string, err error, attrs ...any) {
	if errors.Is(err, errLinked) || errors.Is(err, errClosed) || errors.Is(err, context.Canceled) || n.ctx.Err() != nil {
		return
	}
	reason := err
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		reason = failure.Err // without the port, which differs every time
	}
	n.complaints.Warn(subject+reason.Error(), message, append(attrs, "reason", err)...)
}

// handshakeTimeout leaves room for TLS, for SASL, and for waiting out an old link.
func (n *Network) handshakeTimeout() time.Duration { return 2*n.options.Timeout + 3*time.Second }
