//go:build linux && (amd64 || arm64)

package transport

import (
	"os"
	"reflect"
	"syscall"
	"unsafe"

	"github.com/cloudwego/netpoll"
	"golang.org/x/sys/unix"
)

// This file holds all that is tied to netpoll 0.7.2's internals.
//
// netpoll's Connection buffers input without bound, so we build on Poll, which
// nothing exported returns.
//
//go:linkname openPoll github.com/cloudwego/netpoll.openPoll
func openPoll() (netpoll.Poll, error)

// poll is a netpoll.Poll that waits inside Go's scheduler.
//
// Poll.Wait sleeps in epoll_wait as a blocking system call, and so keeps its P
// until the runtime's monitor takes it away. With a poller for each core, that
// delays timers, the peer links and every goroutine that a handler wakes. Here
// the runtime watches the epoll descriptor, and the poller parks like any reader.
type poll struct {
	netpoll.Poll
	dispatch func([]unix.EpollEvent) (closed bool) // calls the operators
	file     *os.File                              // the epoll descriptor
	raw      syscall.RawConn
	trigger  int // netpoll's eventfd, which only Wait needs
	events   [256]unix.EpollEvent
}

func newPoll() (*poll, error) {
	inner, err := openPoll()
	if err != nil {
		return nil, os.NewSyscallError("epoll_create", err)
	}
	fields := reflect.ValueOf(inner).Elem()
	fd := int(fields.FieldByName("fd").Int())
	p := &poll{
		Poll: inner,
		// Handler's own event type is private, and has the kernel's layout too.
		dispatch: *(*func([]unix.EpollEvent) bool)(fields.FieldByName("Handler").Addr().UnsafePointer()),
		trigger:  int(fields.FieldByName("wop").Elem().FieldByName("FD").Int()),
	}
	unix.CloseOnExec(fd)
	unix.CloseOnExec(p.trigger)
	err = unix.SetNonblock(fd, true) // makes NewFile register it
	p.file = os.NewFile(uintptr(fd), "epoll")
	if err == nil {
		p.raw, err = p.file.SyscallConn()
	}
	if err != nil {
		p.release()
		return nil, err
	}
	return p, nil
}

// run dispatches a batch of events and calls round, until round returns true.
// It parks between batches, which lets other goroutines and sockets have their
// turn even under a flood. Only a new event ends the park: if unfinished is set,
// or input was left unread, round must cause one.
func (p *poll) run(round func(unfinished bool) (stop bool)) error {
	return p.raw.Read(func(fd uintptr) bool {
		n, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, fd, uintptr(unsafe.Pointer(&p.events)), uintptr(len(p.events)), 0, 0, 0)
		if errno != 0 {
			return round(true)
		}
		batch := p.events[:n]
		unfinished := len(batch) == len(p.events)
		for i := range batch {
			// netpoll would detach a descriptor that hangs up, with input unread
			// and output unsent. Let read and write find out instead.
			if batch[i].Events&^(unix.EPOLLIN|unix.EPOLLOUT) != 0 {
				batch[i].Events = unix.EPOLLIN | unix.EPOLLOUT
				unfinished = true // the end of input may follow what one read returns
			}
		}
		p.dispatch(batch)
		return round(unfinished)
	})
}

func (p *poll) release() {
	p.file.Close()
	unix.Close(p.trigger)
}

// transfer reads or writes a descriptor that never blocks, so the scheduler need
// not be told. It returns -1 if the descriptor is not ready.
func transfer(call uintptr, fd int, p []byte) (int, error) {
	for {
		n, _, errno := unix.RawSyscall(call, uintptr(fd), uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)))
		switch errno {
		case 0:
			return int(n), nil
		case unix.EAGAIN:
			return -1, nil
		case unix.EINTR:
		default:
			return -1, errno
		}
	}
}
