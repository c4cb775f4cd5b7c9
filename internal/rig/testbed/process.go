package testbed

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

var errNotStarted = errors.New("the server was never started")

type process struct {
	*os.Process
	ended chan struct{}
	exit  error // set before ended is closed
}

// Start starts the process, without waiting for it to serve.
func (s *Server) Start() error {
	if s.Running() {
		return fmt.Errorf("%v is already running", s)
	}
	line, err := s.commandLine()
	if err != nil {
		return err
	}
	if err := s.WriteConfig(); err != nil {
		return err
	}
	log, err := os.OpenFile(s.logFile(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(line[0], line[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = s.Dir, log, log
	cmd.Env = append(os.Environ(), s.Options.Env...)
	DieWithParent(cmd)

	started := make(chan error)
	if delay := s.Options.FlushDelay; delay > 0 {
		go func() {
			if err := WithSlowFlushes(delay, func() { s.run(cmd, started) }); err != nil {
				started <- err
			}
		}()
	} else {
		go s.run(cmd, started)
	}
	return <-started
}

func (s *Server) run(cmd *exec.Cmd, started chan<- error) {
	// The parent whose death kills the child is a thread, so keep this one alive.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := cmd.Start(); err != nil {
		started <- err
		return
	}
	p := &process{Process: cmd.Process, ended: make(chan struct{})}
	s.paused.Store(false)
	s.process.Store(p)
	started <- nil
	p.exit = cmd.Wait()
	close(p.ended)
}

// Running reports whether the server has a process, paused or not.
func (s *Server) Running() bool {
	p := s.process.Load()
	if p == nil {
		return false
	}
	select {
	case <-p.ended:
		return false
	default:
		return true
	}
}

// Pid returns the id of the latest process, or 0.
func (s *Server) Pid() int {
	if p := s.process.Load(); p != nil {
		return p.Pid
	}
	return 0
}

// Wait waits for the process to end. It returns nil or an *exec.ExitError if it did.
func (s *Server) Wait(ctx context.Context) error {
	p := s.process.Load()
	if p == nil {
		return errNotStarted
	}
	select {
	case <-p.ended:
		return p.exit
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(Patience):
		return fmt.Errorf("%v is still running", s)
	}
}

// Signal sends a signal, and does not wait for its effect.
func (s *Server) Signal(signal os.Signal) error {
	p := s.process.Load()
	if p == nil {
		return errNotStarted
	}
	return p.Signal(signal)
}

// Kill ends the process, if there is one, with SIGKILL, and waits until it is gone.
func (s *Server) Kill() {
	if p := s.process.Load(); p != nil {
		_ = p.Kill() // It may have ended already.
		<-p.ended
	}
}

// Terminate sends SIGTERM and waits for the end. Zabra must exit with status 0.
func (s *Server) Terminate(ctx context.Context) error {
	if err := s.Signal(syscall.SIGTERM); err != nil {
		return err
	}
	err := s.Wait(ctx)
	if s.Options.Kind == ZooKeeper && !s.Running() {
		return nil // A JVM reports the signal in its status.
	}
	return err
}

// Restart kills the process, starts another, and waits until it is serving.
func (s *Server) Restart(ctx context.Context) error {
	s.Kill()
	if err := s.Start(); err != nil {
		return err
	}
	return s.WaitServing(ctx)
}

// Pause freezes the process with SIGSTOP.
func (s *Server) Pause() error {
	s.paused.Store(true)
	return s.Signal(pauseSignal)
}

// Resume undoes Pause.
func (s *Server) Resume() error {
	defer s.paused.Store(false)
	return s.Signal(resumeSignal)
}

// Usage is what a process has consumed.
type Usage struct {
	RSS int64         // resident bytes, now
	CPU time.Duration // user and system time, since the start
}

// Usage measures the running process. It needs Linux.
func (s *Server) Usage() (Usage, error) {
	proc, err := procfs.NewProc(s.Pid())
	if err != nil {
		return Usage{}, err
	}
	stat, err := proc.Stat()
	if err != nil {
		return Usage{}, err
	}
	return Usage{RSS: int64(stat.ResidentMemory()), CPU: time.Duration(stat.CPUTime() * float64(time.Second))}, nil
}
