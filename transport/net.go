package transport

import (
	"cmp"
	"net"
	"sync"
	"time"

	"github.com/zabra/zabra/internal/sockets"
)

// listenNet binds addr, and serves each connection from a goroutine of its own
// through the standard net package. It runs everywhere, and can speak TLS.
func listenNet(addr string, options Options) (Listener, error) {
	socket, err := sockets.Listen(addr, options.Backlog, options.KeepAlive, options.WildcardIsIPv4)
	if err != nil {
		return nil, err
	}
	return newNetListener(socket, options), nil
}

type netListener struct {
	socket     net.Listener
	options    Options
	complaints *sockets.Complaints
	buffers    buffers
	acceptor   sync.WaitGroup
	readers    sync.WaitGroup
	conns      sync.Map // the set of *netConn
}

func newNetListener(socket net.Listener, options Options) *netListener {
	options.HandshakeTimeout = cmp.Or(options.HandshakeTimeout, 10*time.Second)
	return &netListener{socket: socket, options: options, complaints: options.complaints()}
}

func (l *netListener) Addr() net.Addr { return l.socket.Addr() }

func (l *netListener) Serve(accept func(Conn) Handler) {
	l.acceptor.Go(func() {
		sockets.Accept(l.socket, l.complaints, func(socket net.Conn) error {
			l.adopt(newNetConn(socket, l), accept)
			return nil
		})
	})
}

func (l *netListener) adopt(c *netConn, accept func(Conn) Handler) {
	c.handler = accept(c)
	close(c.accepted)
	if c.handler == nil {
		c.Close()
		c.spool.Wait()
		return
	}
	l.conns.Store(c, nil)
	l.readers.Go(func() {
		c.serve()
		l.conns.Delete(c)
	})
}

func (l *netListener) Close() error {
	err := l.socket.Close()
	l.acceptor.Wait()
	for c := range l.conns.Range {
		c.(*netConn).Close()
	}
	l.readers.Wait()
	return err
}
