//go:build linux && (amd64 || arm64)

package transport

import (
	"errors"
	"net"
	"os"
	"slices"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/zabra/zabra/internal/sockets"
)

// rawListener accepts bare descriptors. Going through net.Conn would cost each
// connection six more system calls.
type rawListener struct {
	addr net.Addr
	file *os.File
	raw  syscall.RawConn
}

func listenRaw(addr string, options Options) (*rawListener, error) {
	socket, err := sockets.Listen(addr, options.Backlog, options.KeepAlive, options.WildcardIsIPv4)
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	l := &rawListener{addr: socket.Addr()}
	// A listener's own RawConn cannot wait for a connection; that of its duplicate can.
	if l.file, err = socket.(*net.TCPListener).File(); err != nil {
		return nil, err
	}
	if l.raw, err = l.file.SyscallConn(); err == nil {
		err = l.setInheritedOptions(options.KeepAlive)
	}
	if err != nil {
		l.file.Close()
		return nil, err
	}
	return l, nil
}

// setInheritedOptions gives every connection what package net would give it.
func (l *rawListener) setInheritedOptions(keepAlive bool) error {
	const keepAliveSeconds = 15
	var failure error
	err := l.raw.Control(func(fd uintptr) {
		set := func(level, option, value int) {
			failure = errors.Join(failure, unix.SetsockoptInt(int(fd), level, option, value))
		}
		set(unix.IPPROTO_TCP, unix.TCP_NODELAY, 1)
		if keepAlive {
			set(unix.SOL_SOCKET, unix.SO_KEEPALIVE, 1)
			set(unix.IPPROTO_TCP, unix.TCP_KEEPIDLE, keepAliveSeconds)
			set(unix.IPPROTO_TCP, unix.TCP_KEEPINTVL, keepAliveSeconds)
		}
	})
	return errors.Join(err, os.NewSyscallError("setsockopt", failure))
}

// accept waits for a connection, and returns its non-blocking descriptor.
func (l *rawListener) accept() (fd int, remote net.Addr, err error) {
	var peer unix.Sockaddr
	for {
		closed := l.raw.Read(func(listener uintptr) (done bool) {
			fd, peer, err = unix.Accept4(int(listener), unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC)
			return !errors.Is(err, unix.EAGAIN)
		})
		switch {
		case closed != nil:
			return 0, nil, net.ErrClosed
		case err == nil:
			return fd, tcpAddr(peer), nil
		case !errors.Is(err, unix.EINTR) && !errors.Is(err, unix.ECONNABORTED):
			return 0, nil, os.NewSyscallError("accept4", err)
		}
	}
}

func tcpAddr(peer unix.Sockaddr) *net.TCPAddr {
	addr := new(net.TCPAddr)
	switch peer := peer.(type) {
	case *unix.SockaddrInet4:
		addr.IP, addr.Port = slices.Clone(peer.Addr[:]), peer.Port
	case *unix.SockaddrInet6:
		addr.IP, addr.Port = slices.Clone(peer.Addr[:]), peer.Port
		if peer.ZoneId != 0 {
			addr.Zone = strconv.FormatUint(uint64(peer.ZoneId), 10)
		}
	}
	return addr
}
