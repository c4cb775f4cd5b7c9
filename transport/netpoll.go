//go:build linux && (amd64 || arm64)

package transport

import (
	"errors"
	"net"
	"os"
	"runtime"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/zabra/zabra/internal/sockets"
)

// defaultKind is what Listen picks on this system.
const defaultKind = Netpoll

// listenNetpoll binds addr, and serves its connections from one poller for each
// core. An idle connection has no goroutine and no buffer. It cannot speak TLS.
func listenNetpoll(addr string, options Options) (Listener, error) {
	socket, err := sockets.Listen(addr, options.Backlog, options.KeepAlive)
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
	socket     net.Listener
	complaints *sockets.Complaints
	pollers    []*poller
	acceptor   sync.WaitGroup
	running    sync.WaitGroup
}

func (l *pollListener) Addr() net.Addr { return l.socket.Addr() }

func (l *pollListener) Serve(accept func(Conn) Handler) {
	l.acceptor.Go(func() {
		sockets.Accept(l.socket, l.complaints, func(socket net.Conn) error {
			remote := socket.RemoteAddr()
			fd, err := takeDescriptor(socket.(*net.TCPConn))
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

// takeDescriptor closes socket and returns a non-blocking duplicate of it, which
// the runtime's poller does not watch.
func takeDescriptor(socket *net.TCPConn) (fd int, err error) {
	defer socket.Close()
	raw, err := socket.SyscallConn()
	if err != nil {
		return 0, err
	}
	var failure error
	err = raw.Control(func(original uintptr) { fd, failure = unix.FcntlInt(original, unix.F_DUPFD_CLOEXEC, 0) })
	return fd, errors.Join(err, os.NewSyscallError("dup", failure))
}

func (l *pollListener) Close() error {
	err := l.socket.Close()
	l.acceptor.Wait()
	for _, p := range l.pollers {
		p.stop()
	}
	l.running.Wait()
	return err
}
