package quorum

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"time"

	"github.com/zabra/zabra/internal/zookeeper/apache"
	"github.com/zabra/zabra/wire"
)

// Dial begins a link to a leader's quorum port, in place of any other. Send may
// follow at once. LeaderDown is the last that the handler hears of it.
func (n *Network) Dial(link Link, leader wire.ServerID) {
	n.HangUp()
	ctx, hangUp := context.WithCancel(n.ctx)
	out := newOutbox(hangUp)
	n.mu.Lock()
	n.leader = out
	n.mu.Unlock()
	n.running.Go(func() {
		c, err := n.reach(ctx, leader)
		if err == nil {
			n.running.Go(func() { out.drain(ctx, c) })
			err = n.listen(link, c)
		}
		hangUp()
		n.handler.LeaderDown(link, err)
	})
}

// Send queues a packet for the leader, and keeps none of it. The caller bounds
// the queue, by hanging up on a leader that does not answer.
func (n *Network) Send(p Packet) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.leader != nil {
		n.leader.add(p.Append)
	}
}

// HangUp ends the link to the leader, and loses what is queued.
func (n *Network) HangUp() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.leader != nil {
		n.leader.hangUp()
		n.leader = nil
	}
}

func (n *Network) reach(ctx context.Context, leader wire.ServerID) (c *conn, err error) {
	m, _ := n.options.Members.Find(leader)
	for _, p := range m.Peers {
		if c, err = n.dial(ctx, p.Host, p.QuorumAddr()); err != nil {
			continue
		}
		if err := n.prove(c, p.Host); err != nil {
			return nil, err
		}
		return c, c.SetDeadline(time.Time{})
	}
	return nil, err
}

// impatient fails a read that waits too long.
type impatient struct {
	*conn
	limit time.Duration
}

func (r impatient) Read(b []byte) (int, error) {
	if err := r.SetReadDeadline(time.Now().Add(r.limit)); err != nil {
		return 0, err
	}
	return r.in.Read(b)
}

func (n *Network) listen(link Link, c *conn) error {
	return readPackets(impatient{c, n.options.Silence}, n.options.Read, func(packets []Packet) { n.handler.FromLeader(link, packets) })
}

// readPackets delivers together those that arrive together, until there is an error.
func readPackets(source io.Reader, o apache.Options, deliver func([]Packet)) error {
	const bufferSize, maxTogether = 64 << 10, 256
	var packets []Packet
	for in := bufio.NewReaderSize(source, bufferSize); ; {
		p, err := ReadPacket(in)
		if err == nil && p.Type == Snap {
			var beyond []byte
			p.Tree, beyond, err = apache.ReadCopy(in, o)
			in = bufio.NewReaderSize(io.MultiReader(bytes.NewReader(beyond), in), bufferSize)
		}
		if err == nil {
			packets = append(packets, p)
		}
		if len(packets) > 0 && (err != nil || in.Buffered() == 0 || len(packets) == maxTogether) {
			deliver(packets)
			packets = nil
		}
		if err != nil {
			return err
		}
	}
}
