//go:build linux && (amd64 || arm64)

package transport

import (
	"net"
	"runtime"
	"sync"

	"github.com/zabra/zabra/internal/sockets"
)

// defaultKind is what Listen picks on this system.
const defaultKind = Netpoll

// listenNetpoll binds addr, and serves its connections from one poller for each
// core. An idle connection has no goroutine and no buffer. It cannot speak TLS.
func listenNetpoll(addr string, options Options) (Listener, error) {
	socket, err := listenRaw(addr, options)
	if err != nil {
		return nil, err
	}
	l := &pollListener{socket: socket, complaints: options.complaints()}
	for range runtime.GOMAXPROCS(0) {
		p, err := newPoller()
		if err != nil {
			l.Close()
			return nil, err
		}
		l.pollers = append(l.pollers, p)
		l.running.Go(p.run)
	}
	return l, nil
}

type pollListener struct {
	socket     *rawListener
	complaints *sockets.Complaints
	pollers    []*poller
	acceptor   sync.WaitGroup
	running    sync.WaitGroup
}

func (l *pollListener) Addr() net.Addr { return l.socket.addr }

func (l *pollListener) Serve(accept func(Conn) Handler) {
	l.acceptor.Go(func() {
		sockets.AcceptWith(l.Addr(), l.complaints, func() error {
			fd, remote, err := l.socket.accept()
			if err == nil {
				l.leastBusy().adopt(fd, remote, accept)
			}
			return err
		})
	})
}

func (l *pollListener) leastBusy() *poller {
	best := l.pollers[0]
	for _, p := range l.pollers[1:] {
		if p.load.Load() < best.load.Load() {
			best = p
		}
	}
	return best
}

func (l *pollListener) Close() error {
	err := l.socket.file.Close()
	l.acceptor.Wait()
	for _, p := range l.pollers {
		p.stop()
	}
	l.running.Wait()
	return err
}
