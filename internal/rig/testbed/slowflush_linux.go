package testbed

import (
	"fmt"
	"os"
	"runtime"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// WithSlowFlushes runs work on a thread of its own. Each fsync, fdatasync and
// msync of that thread, and of the processes that it starts, takes delay longer.
// It needs Linux 5.19.
//
// A seccomp filter hands just those calls to this program. Unlike a tracer, it
// costs other calls and signals nothing, so it treats Go and the JVM alike.
func WithSlowFlushes(delay time.Duration, work func()) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // Never unlocked: a filter cannot be removed, so the thread must end.
		done <- filterThread(delay, work)
	}()
	return <-done
}

func filterThread(delay time.Duration, work func()) error {
	line, err := newDelayLine(delay)
	if err != nil {
		return err
	}
	defer line.close()
	listener, err := interceptFlushes()
	if err != nil {
		return fmt.Errorf("slowing flushes with seccomp: %w", err)
	}
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		holdFlushes(listener, line)
	}()
	work()
	listener.Close()
	<-stopped
	return nil
}

func interceptFlushes() (*os.File, error) {
	const load, jumpIfEqual, answer = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, unix.BPF_RET | unix.BPF_K
	filter := []unix.SockFilter{
		{Code: load}, // The number of the call.
		{Code: jumpIfEqual, K: unix.SYS_FSYNC, Jt: 3},
		{Code: jumpIfEqual, K: unix.SYS_FDATASYNC, Jt: 2},
		{Code: jumpIfEqual, K: unix.SYS_MSYNC, Jt: 1},
		{Code: answer, K: unix.SECCOMP_RET_ALLOW},
		{Code: answer, K: unix.SECCOMP_RET_USER_NOTIF},
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return nil, err
	}
	// Without WAIT_KILLABLE_RECV, each of a runtime's signals would start the delay again.
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return nil, errno
	}
	if err := unix.SetNonblock(int(fd), true); err != nil {
		unix.Close(int(fd))
		return nil, err
	}
	return os.NewFile(fd, "seccomp"), nil
}

// The kernel's seccomp_notif and seccomp_notif_resp.
type (
	heldCall struct {
		id uint64
		_  [72]byte
	}
	callVerdict struct {
		id    uint64
		_     [12]byte
		flags uint32
	}
)

// holdFlushes lets each call go on when it leaves the line, until the listener is closed.
func holdFlushes(listener *os.File, line *delayLine) {
	conn, _ := listener.SyscallConn() // It fails only for a nil file.
	release := func(id uint64) {
		// Either call fails only if the caller is gone.
		_ = conn.Control(func(fd uintptr) {
			verdict := callVerdict{id: id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
			_, _, _ = unix.Syscall(unix.SYS_IOCTL, fd, unix.SECCOMP_IOCTL_NOTIF_SEND, uintptr(unsafe.Pointer(&verdict)))
		})
	}
	_ = conn.Read(func(fd uintptr) bool {
		for callIsWaiting(fd) {
			var call heldCall
			if _, _, errno := unix.Syscall(unix.SYS_IOCTL, fd, unix.SECCOMP_IOCTL_NOTIF_RECV, uintptr(unsafe.Pointer(&call))); errno == 0 {
				line.add(func() { release(call.id) })
			}
		}
		return false
	})
}

// callIsWaiting is needed because receiving blocks, whatever the descriptor's mode.
func callIsWaiting(listener uintptr) bool {
	for {
		fds := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}
		// The kernel reports POLLERR if a signal interrupts it at the filter's lock.
		if _, err := unix.Poll(fds, 0); err == nil && fds[0].Revents&unix.POLLERR == 0 {
			return fds[0].Revents&unix.POLLIN != 0
		}
	}
}
