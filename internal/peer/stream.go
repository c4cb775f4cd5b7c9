package peer

import (
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/zabra/zabra/wire"
)

// OpenStream makes a connection of its own to id, so that a bulk transfer does
// not hold up the link. The context bounds only the dialling.
//
// A Write returns once the socket has its bytes. Close may be called at any time
// from any goroutine, and interrupts Read and Write. A stream outlives its link,
// and its end is not authenticated: the content must show that it is complete.
func (n *Network) OpenStream(ctx context.Context, id wire.ServerID) (io.ReadWriteCloser, error) {
	err := fmt.Errorf("server %d has no known address", id)
	for _, e := range n.streamEndpoints(id) {
		var c *conn
		if c, err = n.dial(ctx, route{id, e}, forStream); err == nil {
			return n.newStream(c), nil
		}
	}
	return nil, fmt.Errorf("open a stream to server %d: %w", id, err)
}

// streamEndpoints ends with the address that the link shows, which is all that
// we know of an unlisted server.
func (n *Network) streamEndpoints(id wire.ServerID) []endpoint {
	m, _ := n.membership().Find(id)
	all := endpoints(m)
	if l := n.newest(id); l != nil {
		all = append(all, endpoint{l.remoteIP().String(), int(l.theirs.port)})
	}
	return all
}

func (n *Network) admitStream(c *conn, decides bool) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	err := n.checkLevel(c.theirs.sender(), c.theirWelcome.level)
	if err == nil && decides {
		c.sayWelcome()
	}
	return err
}

type stream struct {
	conn    *conn
	timeout time.Duration
}

func (n *Network) newStream(c *conn) *stream {
	return &stream{conn: c, timeout: n.options.StreamTimeout}
}

func (s *stream) Read(p []byte) (int, error) {
	_ = s.conn.SetReadDeadline(time.Now().Add(s.timeout))
	return s.conn.Read(p)
}

func (s *stream) Write(p []byte) (written int, err error) {
	const piece = 256 << 10 // bounds the copy that the spool makes
	for written < len(p) && err == nil {
		var n int
		if n, err = s.conn.Write(p[written:min(len(p), written+piece)]); err == nil {
			err = s.awaitSent()
		}
		written += n
	}
	return written, err
}

func (s *stream) awaitSent() error {
	for s.conn.spool.Queued() > 0 {
		select {
		case <-s.conn.progress:
			if _, err := s.conn.spool.Write(nil); err != nil {
				return err
			}
		case <-time.After(s.timeout):
			s.Close()
			return fmt.Errorf("the peer takes no more of the stream: %w", os.ErrDeadlineExceeded)
		}
	}
	return nil
}

func (s *stream) Close() error {
	s.conn.close()
	return nil
}
