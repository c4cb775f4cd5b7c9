package peer

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"time"
)

var errHungUp = errors.New("the peer closed the link")

// lane is one of a link's connections, the main or the express one. Each has
// its own queue, keep-alives and measure of silence.
type lane struct {
	*conn
	outbox
	link    *link
	limit   int           // of one message, and of the queue
	timeout time.Duration // the silence that ends the link
}

// receive delivers messages, and returns why it stopped.
func (l *lane) receive() error {
	link, n := l.link, l.link.network
	_ = l.SetReadDeadline(time.Now().Add(n.options.Heartbeat))
	input := bufio.NewReaderSize((*liveReader)(l), 64<<10)
	for {
		message, ensemble, err := readFrame(input, uint32(l.limit))
		switch {
		case err != nil && (link.finishing.Load() || n.ctx.Err() != nil):
			return errClosed
		case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
			return errHungUp
		case err != nil:
			return err
		case link.ctx.Err() != nil:
			return link.ctx.Err()
		case message != nil:
			n.handler.Received(l.theirs.from, message)
		case l.purpose == forLink: // one source, so that an older id never replaces a newer
			link.ensemble.Store(ensemble)
			if err := n.checkEnsemble(ensemble); err != nil {
				return err
			}
		}
	}
}

// liveReader fails after too long a silence.
//
// It counts empty heartbeat periods instead of reading a clock. However long
// this process or its handler stalls, that is one period, and the socket is
// looked at again before the next.
type liveReader lane

func (r *liveReader) Read(p []byte) (int, error) {
	heartbeat := r.link.network.options.Heartbeat
	// The first period was begun earlier, and may be all but over.
	for range 1 + max(2, r.timeout/heartbeat) {
		n, err := r.Conn.Read(p)
		if n > 0 {
			return n, nil // an error with it comes again
		}
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return 0, err
		}
		_ = r.SetReadDeadline(time.Now().Add(heartbeat))
	}
	return 0, fmt.Errorf("the peer was silent for %v", r.timeout)
}

// keepAlive never waits for the handler or the socket.
func (l *lane) keepAlive() {
	n := l.link.network
	ticker := time.NewTicker(n.options.Heartbeat)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			l.sendKeepAlive(n.ensemble.Load())
		case <-l.link.ctx.Done():
			return
		}
	}
}
