package sockets

import (
	"net"
	"sync"
	"sync/atomic"
	"syscall"
)

// chunkSize is the unit in which a backlog is stored, sent and counted.
const chunkSize = 64 << 10

// Spool is a connection whose Write never waits. What the socket does not take
// at once is copied to a backlog, which a goroutine sends for as long as there
// is one. The caller bounds it by watching Queued.
//
// TLS layered over a Spool does not wait either.
type Spool struct {
	net.Conn
	writeNow func([]byte) int
	progress func(error)
	queued   atomic.Int64
	sender   sync.WaitGroup

	mu      sync.Mutex
	backlog [][]byte
	spare   []byte // a sent chunk, kept while the sender runs
	sending bool
	err     error
}

// NewSpool wraps conn, which may have a method WriteNow([]byte) int in place of
// a descriptor. The background sender calls progress, holding no lock, after
// each piece of backlog that it has sent or failed to send.
func NewSpool(conn net.Conn, progress func(error)) *Spool {
	return &Spool{Conn: conn, writeNow: immediateWriter(conn), progress: progress}
}

func immediateWriter(conn net.Conn) func([]byte) int {
	switch conn := conn.(type) {
	case interface{ WriteNow([]byte) int }:
		return conn.WriteNow
	case syscall.Conn:
		if raw, err := conn.SyscallConn(); err == nil {
			return rawWriter(raw)
		}
	}
	return func([]byte) int { return 0 }
}

// rawWriter builds its callback once, so that a write allocates nothing.
func rawWriter(raw syscall.RawConn) func([]byte) int {
	var pending []byte
	var written int
	attempt := func(fd uintptr) bool {
		written = writeNow(fd, pending)
		return true
	}
	return func(p []byte) int {
		pending, written = p, 0
		_ = raw.Write(attempt) // the sender meets the same error
		pending = nil
		return written
	}
}

// Write takes all of p, unless the connection has failed.
func (s *Spool) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err != nil {
		return 0, s.err
	}
	rest := p
	if s.queued.Load() == 0 && len(p) > 0 {
		rest = p[s.writeNow(p):]
	}
	if len(rest) > 0 {
		s.enqueue(rest)
	}
	return len(p), nil
}

// Queued is the number of bytes that the socket has not taken yet.
func (s *Spool) Queued() int { return int(s.queued.Load()) }

// Close closes the connection and drops the backlog.
func (s *Spool) Close() error {
	s.fail(net.ErrClosed)
	return s.Conn.Close()
}

// Wait returns, after Close, once progress will not be called again.
func (s *Spool) Wait() { s.sender.Wait() }

func (s *Spool) enqueue(p []byte) {
	s.queued.Add(int64(len(p)))
	for len(p) > 0 {
		if n := len(s.backlog); n == 0 || len(s.backlog[n-1]) == chunkSize {
			s.backlog, s.spare = append(s.backlog, s.spare), nil
		}
		last := &s.backlog[len(s.backlog)-1]
		n := min(len(p), chunkSize-len(*last))
		*last, p = append(*last, p[:n]...), p[n:]
	}
	if !s.sending {
		s.sending = true
		s.sender.Go(s.send)
	}
}

func (s *Spool) send() {
	for chunk := s.next(nil); chunk != nil; chunk = s.next(chunk) {
		_, err := s.Conn.Write(chunk)
		if err != nil {
			s.fail(err)
		} else {
			s.queued.Add(-int64(len(chunk)))
		}
		s.progress(err)
	}
}

// next takes the oldest chunk, or retires the sender if there is none.
func (s *Spool) next(sent []byte) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.backlog) == 0 {
		s.backlog, s.spare, s.sending = nil, nil, false
		return nil
	}
	chunk := s.backlog[0]
	s.backlog[0] = nil
	s.backlog, s.spare = s.backlog[1:], sent[:0]
	return chunk
}

func (s *Spool) fail(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err == nil {
		s.err, s.backlog = err, nil
	}
}
