package engine

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"

	"github.com/zabra/zabra/internal/auth/tlsconf"
	"github.com/zabra/zabra/internal/zookeeper/config"
	"github.com/zabra/zabra/transport"
)

// clientPorts holds the listeners for clients. Either may be nil.
type clientPorts struct {
	mu            sync.Mutex
	plain, secure transport.Listener
	// listenPlain is set if a reconfig may move the plaintext listener, now on plainAddr.
	listenPlain func(addr string) (transport.Listener, error)
	plainAddr   string
	accept      func(transport.Conn) transport.Handler
}

func (p *clientPorts) bind(c *config.Config, tls *tlsconf.Source, logger *slog.Logger) (err error) {
	listen := func(addr string, secure bool) (transport.Listener, error) {
		options := transport.Options{
			Backlog: c.Clients.Backlog, KeepAlive: c.Clients.KeepAlive, WildcardIsIPv4: c.WildcardIsIPv4,
			HandshakeTimeout: c.Limits.Handshake.Value, Logger: logger,
		}
		if secure || c.Clients.PortUnification {
			options.TLS, options.AllowPlaintext = tls.Server(), !secure
		}
		kind := transport.Kind(c.Clients.Transport)
		if kind == transport.Netpoll {
			kind = "" // The default, which gives way to net where netpoll cannot run.
		}
		listener, err := transport.Listen(kind, addr, options)
		if err != nil {
			return nil, fmt.Errorf("cannot serve clients: %w", err)
		}
		return listener, nil
	}
	if p.plain == nil {
		if c.Clients.AddrFromMembers || c.Clients.Addr == "" {
			p.listenPlain = func(addr string) (transport.Listener, error) { return listen(addr, false) }
		}
		if p.plainAddr = c.Clients.Addr; p.plainAddr != "" {
			if p.plain, err = listen(p.plainAddr, false); err != nil {
				return err
			}
		}
	}
	if c.Clients.SecureAddr != "" {
		p.secure, err = listen(c.Clients.SecureAddr, true)
	}
	return err
}

func (p *clientPorts) serve(accept func(transport.Conn) transport.Handler) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.accept = accept
	for _, listener := range []transport.Listener{p.plain, p.secure} {
		if listener != nil {
			listener.Serve(accept)
		}
	}
}

// move follows a reconfig that changed this member's client address.
func (p *clientPorts) move(addr string) (moved bool, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.listenPlain == nil || addr == "" || addr == p.plainAddr {
		return false, nil
	}
	// The old listener goes first, since only the host may have changed.
	if p.plain != nil {
		err = p.plain.Close()
	}
	listener, listenErr := p.listenPlain(addr)
	if listenErr != nil {
		if listener, addr = nil, p.plainAddr; addr != "" {
			listener, err = p.listenPlain(addr)
		}
	}
	if p.plain, p.plainAddr = listener, addr; listener != nil && p.accept != nil {
		listener.Serve(p.accept)
	}
	return listenErr == nil, errors.Join(listenErr, err)
}

func addrOf(listener transport.Listener) net.Addr {
	if listener == nil {
		return nil
	}
	return listener.Addr()
}

func (p *clientPorts) addrs() (plain, secure net.Addr) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return addrOf(p.plain), addrOf(p.secure)
}

// useSockets is false if clients come only through an embedder's listener that needs no descriptors.
func (p *clientPorts) useSockets() bool {
	plain, secure := p.addrs()
	_, overTCP := plain.(*net.TCPAddr)
	return overTCP || plain == nil || secure != nil
}

func (p *clientPorts) addr() net.Addr {
	plain, secure := p.addrs()
	if plain == nil {
		return secure
	}
	return plain
}

func (p *clientPorts) secureAddr() net.Addr {
	_, secure := p.addrs()
	return secure
}

func (p *clientPorts) close() (err error) {
	p.mu.Lock()
	p.listenPlain = nil
	listeners := []transport.Listener{p.plain, p.secure}
	p.mu.Unlock()
	for _, listener := range listeners {
		if listener != nil {
			err = errors.Join(err, listener.Close())
		}
	}
	return err
}
