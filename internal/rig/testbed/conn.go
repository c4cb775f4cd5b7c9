package testbed

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/zabra/zabra/wire"
)

const maxReply = 256 << 20

// Conn is a client connection with no mind of its own: it never pings, retries
// or reconnects. One goroutine may send while another receives.
type Conn struct {
	// Conn takes raw bytes. Closing it leaves the session alive.
	net.Conn
	// Granted is the server's answer to the handshake.
	Granted wire.Handshake
	// LastZxid is the greatest zxid in a reply so far.
	LastZxid wire.Zxid
	// Events collects the watch events that Do and Pipeline pass over.
	Events []Event
	// Timeout bounds each send and receive. It starts as Patience.
	Timeout time.Duration

	reader *bufio.Reader
	xid    wire.Xid
}

// Reply is a frame from the server: an answer or a watch event.
type Reply struct {
	Xid  wire.Xid
	Zxid wire.Zxid
	Code wire.Code
	Body []byte
}

// Event is a watch event.
type Event struct {
	Type wire.EventType
	Path string
}

// Event decodes the reply as a watch event, if it is one.
func (r Reply) Event() (event Event, ok bool) {
	if r.Xid != wire.XidEvent {
		return event, false
	}
	d := wire.NewDecoder(r.Body)
	event.Type = wire.EventType(d.Int32())
	d.Int32() // The state is always "connected".
	event.Path = d.Text()
	return event, d.Err() == nil
}

// Dial opens a new session, with a timeout of 40 s or the server's maximum.
func Dial(addr string) (*Conn, error) {
	return DialWith(addr, wire.Handshake{Timeout: 40 * time.Second, HasReadOnly: true})
}

// DialWith connects with the given handshake. If the server refuses the session,
// the error is wire.ErrSessionExpired.
func DialWith(addr string, hello wire.Handshake) (*Conn, error) {
	c, err := Open(addr)
	if err != nil {
		return nil, err
	}
	if err := c.Handshake(hello); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Open connects, and sends nothing.
func Open(addr string) (*Conn, error) {
	socket, err := net.DialTimeout("tcp", addr, Patience)
	if err != nil {
		return nil, err
	}
	return NewConn(socket), nil
}

// NewConn wraps a connection of any kind, and sends nothing.
func NewConn(socket net.Conn) *Conn {
	return &Conn{Conn: socket, Timeout: Patience, reader: bufio.NewReaderSize(socket, 32<<10)}
}

// Handshake exchanges the first frames, and sets Granted.
func (c *Conn) Handshake(hello wire.Handshake) error {
	if err := c.write(wire.AppendConnectRequest(nil, &hello)); err != nil {
		return err
	}
	frame, err := c.ReadFrame()
	if err != nil {
		return err
	}
	d := wire.NewDecoder(frame)
	c.Granted, c.LastZxid = d.ConnectResponse(), hello.LastZxidSeen
	if d.Err() == nil && c.Granted.Session == 0 {
		return wire.ErrSessionExpired
	}
	return d.Err()
}

// Resumption returns the handshake that resumes this connection's session.
func (c *Conn) Resumption() wire.Handshake {
	hello := c.Granted
	hello.LastZxidSeen = c.LastZxid
	return hello
}

// Send sends requests in one write. Their xids count from 1 on each connection.
func (c *Conn) Send(requests ...Request) error {
	var b []byte
	for _, r := range requests {
		c.xid++
		frame, start := wire.BeginRequest(b, c.xid, r.Op)
		b = wire.EndFrame(append(frame, r.Body...), start)
	}
	return c.write(b)
}

func (c *Conn) write(b []byte) error {
	if err := c.SetWriteDeadline(time.Now().Add(c.Timeout)); err != nil {
		return err
	}
	_, err := c.Write(b)
	return err
}

// ReadFrame returns the next frame, without its prefix.
func (c *Conn) ReadFrame() ([]byte, error) {
	// On some transports this fails once the peer has closed, with frames still to read.
	_ = c.SetReadDeadline(time.Now().Add(c.Timeout))
	var prefix [wire.FramePrefixSize]byte
	if _, err := io.ReadFull(c.reader, prefix[:]); err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(prefix[:])
	if size > maxReply {
		return nil, fmt.Errorf("the server announces a frame of %d bytes", size)
	}
	frame := make([]byte, size)
	_, err := io.ReadFull(c.reader, frame)
	return frame, err
}

// Receive returns the next reply or event.
func (c *Conn) Receive() (Reply, error) {
	frame, err := c.ReadFrame()
	if err != nil {
		return Reply{}, err
	}
	d := wire.NewDecoder(frame)
	r := Reply{Xid: wire.Xid(d.Int32()), Zxid: wire.Zxid(d.Int64()), Code: wire.Code(d.Int32()), Body: d.Rest()}
	if r.Xid != wire.XidEvent {
		c.LastZxid = max(c.LastZxid, r.Zxid)
	}
	return r, d.Err()
}

// Do sends a request and waits for its result. The error is the connection's, or
// else the result's code.
func (c *Conn) Do(request Request) (Result, error) {
	results, err := c.Pipeline(request)
	if err != nil {
		return Result{}, err
	}
	return results[0], results[0].Err()
}

// Pipeline sends requests at once and returns their results, or those that came
// before the connection failed. It checks that replies are in order and well formed.
func (c *Conn) Pipeline(requests ...Request) (results []Result, err error) {
	first := c.xid + 1
	// Sending beside receiving keeps a long pipeline from filling both directions.
	sent := make(chan error, 1)
	go func() { sent <- c.Send(requests...) }()
	results, err = c.collect(first, requests)
	if err != nil {
		c.Close()
		<-sent
		return results, err
	}
	return results, <-sent
}

func (c *Conn) collect(first wire.Xid, requests []Request) (results []Result, err error) {
	for len(results) < len(requests) {
		reply, err := c.Receive()
		if err != nil {
			return results, err
		}
		if event, ok := reply.Event(); ok {
			c.Events = append(c.Events, event)
			continue
		}
		op, want := requests[len(results)].Op, first+wire.Xid(len(results))
		if op == wire.OpPing {
			want = wire.XidPing
		}
		if reply.Xid != want {
			return results, fmt.Errorf("%w: the reply to %v has xid %d, want %d", ErrProtocol, op, reply.Xid, want)
		}
		result, err := reply.Decode(op)
		if err != nil {
			return results, err
		}
		results = append(results, result)
	}
	return results, nil
}
