package testbed

import (
	"bytes"
	"net"
	"time"
)

// delayLine runs actions in order, each a fixed time after it was added. Their
// waits overlap, as those of packets on a long wire do.
type delayLine struct {
	delay   time.Duration
	pending chan delayed
	drained chan struct{}
}

type delayed struct {
	due    time.Time
	action func()
}

// lineCapacity bounds what a line holds when its actions block.
const lineCapacity = 256

func newDelayLine(delay time.Duration) (*delayLine, error) {
	clock, err := newAlarm()
	if err != nil {
		return nil, err
	}
	l := &delayLine{delay: delay, pending: make(chan delayed, lineCapacity), drained: make(chan struct{})}
	go func() {
		defer close(l.drained)
		defer clock.close()
		for next := range l.pending {
			clock.sleepUntil(next.due)
			next.action()
		}
	}()
	return l, nil
}

func (l *delayLine) add(action func()) { l.pending <- delayed{time.Now().Add(l.delay), action} }

// close waits for the actions that were added.
func (l *delayLine) close() {
	close(l.pending)
	<-l.drained
}

// distantConn is a connection whose writes arrive late.
type distantConn struct {
	net.Conn
	line *delayLine
}

func (c distantConn) Write(b []byte) (int, error) {
	piece := bytes.Clone(b)
	c.line.add(func() {
		if _, err := c.Conn.Write(piece); err != nil {
			c.Close() // Its reader then ends the other side.
		}
	})
	return len(b), nil
}
