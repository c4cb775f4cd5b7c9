// Package sockets holds what the client port and the peer port both need:
// binding, accepting, telling TLS from plaintext, and writing without waiting.
package sockets

import (
	"context"
	"errors"
	"net"
	"time"
)

// Network is what to listen with. Go takes either wildcard address for both families, unless it is told not to.
func Network(addr string, wildcardIsIPv4 bool) string {
	host, _, _ := net.SplitHostPort(addr)
	if wildcardIsIPv4 && (host == "" || net.ParseIP(host).IsUnspecified()) {
		return "tcp4"
	}
	return "tcp"
}

// Listen binds a TCP address. A backlog below 1 leaves the system's.
func Listen(addr string, backlog int, keepAlive, wildcardIsIPv4 bool) (net.Listener, error) {
	config := net.ListenConfig{KeepAlive: -1}
	if keepAlive {
		config.KeepAlive = 0
	}
	config.SetMultipathTCP(false)
	listener, err := config.Listen(context.Background(), Network(addr, wildcardIsIPv4), addr)
	if err != nil || backlog < 1 {
		return listener, err
	}
	if err := setBacklog(listener.(*net.TCPListener), backlog); err != nil {
		listener.Close()
		return nil, err
	}
	return listener, nil
}

// Accept passes each new connection to adopt until the listener is closed.
func Accept(listener net.Listener, complaints *Complaints, adopt func(net.Conn) error) {
	AcceptWith(listener.Addr(), complaints, func() error {
		conn, err := listener.Accept()
		if err == nil {
			err = adopt(conn)
		}
		return err
	})
}

// AcceptWith calls acceptOne until it returns net.ErrClosed. Any other failure,
// typically for want of descriptors, is logged and makes the next attempt wait.
func AcceptWith(addr net.Addr, complaints *Complaints, acceptOne func() error) {
	var wait time.Duration
	for {
		err := acceptOne()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err == nil {
			wait = 0
			continue
		}
		complaints.Warn("", "cannot accept a connection", "listen", addr.String(), "error", err)
		wait = min(2*wait+time.Millisecond, 100*time.Millisecond)
		time.Sleep(wait)
	}
}
