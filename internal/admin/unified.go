package admin

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/zabra/zabra/internal/sockets"
)

// unifiedListener takes HTTP and HTTPS on one port, told apart by a connection's first byte.
type unifiedListener struct {
	net.Listener
	tls     *tls.Config
	sorted  chan net.Conn
	open    context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
}

func unify(socket net.Listener, config *tls.Config, logger *slog.Logger) net.Listener {
	l := &unifiedListener{Listener: socket, tls: config, sorted: make(chan net.Conn)}
	l.open, l.stop = context.WithCancel(context.Background())
	l.running.Go(func() {
		sockets.Accept(socket, sockets.NewComplaints(logger), func(conn net.Conn) error {
			l.running.Go(func() { l.sort(conn) })
			return nil
		})
	})
	return l
}

func (l *unifiedListener) sort(conn net.Conn) {
	_ = conn.SetReadDeadline(time.Now().Add(headerTimeout)) // The HTTP server sets the next.
	spare := context.AfterFunc(l.open, func() { _ = conn.Close() })
	stream, isTLS, err := sockets.Sniff(conn)
	if spare(); err != nil {
		_ = conn.Close()
		return
	}
	if isTLS {
		stream = tls.Server(stream, l.tls)
	}
	select {
	case l.sorted <- stream:
	case <-l.open.Done():
		_ = conn.Close()
	}
}

func (l *unifiedListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.sorted:
		return conn, nil
	case <-l.open.Done():
		return nil, net.ErrClosed
	}
}

// Close also ends the connections that have not yet sent a byte.
func (l *unifiedListener) Close() error {
	l.stop()
	err := l.Listener.Close()
	l.running.Wait()
	return err
}
