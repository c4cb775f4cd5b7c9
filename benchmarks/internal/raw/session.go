// Package raw is the thinnest ZooKeeper client that a benchmark can use: frames
// on a socket, with no goroutine, retry or ping of its own, so that what is
// measured is the server.
//
// One goroutine may send on a Session while another receives. A cancelled
// context stops new requests but lets those in flight finish, so that a caller
// knows what it has to clean up.
package raw

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/zabra/zabra/wire"
)

// Patience is how long a server may stay silent while it owes a reply.
const Patience = time.Minute

// Timeout is the session timeout asked for. It is long because nothing here pings.
const Timeout = 10 * time.Minute

// Servers says where and how to connect.
type Servers struct {
	Addresses []string
	TLS       *tls.Config // Nil for plain TCP.
}

// At returns plain TCP servers.
func At(addresses ...string) Servers { return Servers{Addresses: addresses} }

// Session is one session on one connection.
type Session struct {
	net.Conn
	Frames *Frames

	handshake wire.Handshake
	lastXid   wire.Xid
	out       []byte
}

// Open opens a session on the nth server, counting round and round.
func (s Servers) Open(ctx context.Context, nth int) (*Session, error) {
	return s.connect(ctx, nth, wire.Handshake{Timeout: Timeout, Password: make([]byte, wire.PasswordSize)})
}

// Resume takes up a session whose connection has failed, on the nth server.
func (s Servers) Resume(ctx context.Context, nth int, old *Session) (*Session, error) {
	return s.connect(ctx, nth, old.handshake)
}

// OpenMany opens n sessions, spread evenly over the servers.
func (s Servers) OpenMany(ctx context.Context, n int) ([]*Session, error) {
	sessions := make([]*Session, n)
	group, ctx := errgroup.WithContext(ctx)
	// ZooKeeper listens with a backlog of 50, and a dropped SYN costs a second.
	group.SetLimit(48)
	for i := range sessions {
		group.Go(func() (err error) {
			sessions[i], err = s.Open(ctx, i)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		EndAll(sessions)
		return nil, err
	}
	return sessions, nil
}

func (s Servers) connect(ctx context.Context, nth int, request wire.Handshake) (*Session, error) {
	address := s.Addresses[nth%len(s.Addresses)]
	dialer := &net.Dialer{Timeout: Patience}
	dial := dialer.DialContext
	if s.TLS != nil {
		dial = (&tls.Dialer{NetDialer: dialer, Config: s.TLS}).DialContext
	}
	conn, err := dial(ctx, "tcp", address)
	if err != nil && s.TLS != nil {
		return nil, fmt.Errorf("no TLS connection to %s: %w", address, err)
	} else if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	session := &Session{Conn: conn, Frames: NewFrames(conn)}
	if err := session.shakeHands(request); err != nil {
		conn.Close()
		return nil, fmt.Errorf("no session from %s (is it serving, with this TLS setting, and below maxClientCnxns?): %w", address, err)
	}
	return session, nil
}

func (s *Session) shakeHands(request wire.Handshake) error {
	s.Wait(0)
	if _, err := s.Write(wire.AppendConnectRequest(nil, &request)); err != nil {
		return err
	}
	frame, err := s.Frames.Next()
	if err != nil {
		return err
	}
	d := wire.NewDecoder(frame)
	s.handshake = d.ConnectResponse()
	s.handshake.Password = append([]byte(nil), s.handshake.Password...)
	if d.Err() == nil && s.handshake.Timeout <= 0 {
		return wire.ErrSessionExpired
	}
	return d.Err()
}

// Wait allows the connection d, and Patience on top, from now.
func (s *Session) Wait(d time.Duration) {
	_ = s.SetDeadline(time.Now().Add(d + Patience)) // A closed connection fails at its next use.
}

// Reply is a reply or a watch event. Body is valid until the session's next read.
type Reply struct {
	Xid  wire.Xid
	Zxid wire.Zxid
	Code wire.Code
	Body wire.Decoder
}

// Parse reads a frame's header. A frame too short for one has the code ErrMarshalling.
func (r *Reply) Parse(frame []byte) {
	r.Body = wire.NewDecoder(frame)
	r.Xid, r.Zxid, r.Code = wire.Xid(r.Body.Int32()), wire.Zxid(r.Body.Int64()), wire.Code(r.Body.Int32())
	if r.Body.Err() != nil {
		r.Code = wire.ErrMarshalling
	}
}

// Err returns the reply's code, unless it is OK.
func (r *Reply) Err() error {
	if r.Code != wire.OK {
		return r.Code
	}
	return nil
}

// Call sends one request and waits for its reply. A code other than OK is an error.
func (s *Session) Call(request Request) (Reply, error) {
	s.Wait(0)
	s.lastXid++
	s.out = request.Append(s.out[:0], s.lastXid)
	if _, err := s.Write(s.out); err != nil {
		return Reply{}, err
	}
	reply, err := s.Receive(s.lastXid)
	if err != nil {
		return reply, err
	}
	return reply, reply.Err()
}

// Receive waits for the next frame, which must have the given xid.
func (s *Session) Receive(xid wire.Xid) (Reply, error) {
	frame, err := s.Frames.Next()
	if err != nil {
		return Reply{}, err
	}
	var reply Reply
	reply.Parse(frame)
	if reply.Xid != xid {
		return reply, fmt.Errorf("got a reply with xid %d, want %d", reply.Xid, xid)
	}
	return reply, nil
}

// Event waits for the next frame, which must be a watch event of the given
// kind, and returns its path.
func (s *Session) Event(want wire.EventType) (string, error) {
	s.Wait(0)
	reply, err := s.Receive(wire.XidEvent)
	if err != nil {
		return "", err
	}
	kind := wire.EventType(reply.Body.Int32())
	reply.Body.Int32() // The connection's state.
	path := reply.Body.Text()
	if kind != want {
		return "", fmt.Errorf("got %v for %q, want %v", kind, path, want)
	}
	return path, reply.Body.Err()
}

// Pipeline sends n requests as fast as the server takes them, and passes each
// reply to check. A nil check demands OK. After any error but the context's,
// the connection is closed.
func (s *Session) Pipeline(ctx context.Context, n int, request func(i int) Request, check func(i int, reply *Reply) error) error {
	if check == nil {
		check = func(_ int, reply *Reply) error { return reply.Err() }
	}
	first := s.lastXid + 1
	s.lastXid += wire.Xid(n)
	s.Wait(0)
	// How many have been sent, after each write. Its size bounds the bytes in flight.
	marks := make(chan int, 4)
	var sendErr error
	go func() {
		defer close(marks)
		for i := 0; i < n && sendErr == nil; {
			for s.out = s.out[:0]; i < n && len(s.out) < largeBuffer; i++ {
				s.out = request(i).Append(s.out, first+wire.Xid(i))
			}
			marks <- i
			if _, sendErr = s.Write(s.out); sendErr == nil && i < n {
				sendErr = ctx.Err()
			}
		}
	}()
	var reply Reply
	var err error
	received := 0
	for sent := range marks {
		for s.Wait(0); received < sent && err == nil; received++ {
			if reply, err = s.Receive(first + wire.Xid(received)); err == nil {
				err = check(received, &reply)
			}
		}
		if err != nil {
			s.Close()
		}
	}
	if err != nil {
		return err
	}
	return sendErr
}

// End closes the session and then its connection. If the server does not
// answer, the session is left to expire.
func (s *Session) End() { EndAll([]*Session{s}) }

// EndAll ends sessions together, skipping nil ones.
func EndAll(sessions []*Session) {
	deadline := time.Now().Add(10 * time.Second)
	request := Request{Op: wire.OpCloseSession}.Append(nil, 0)
	errs := make([]error, len(sessions))
	for i, s := range sessions {
		if s != nil {
			_ = s.SetDeadline(deadline) // The write reports a closed connection.
			_, errs[i] = s.Write(request)
		}
	}
	for i, s := range sessions {
		if s == nil {
			continue
		}
		for reply := (Reply{Xid: wire.XidEvent}); errs[i] == nil && reply.Xid != 0; {
			var frame []byte
			frame, errs[i] = s.Frames.Next()
			reply.Parse(frame)
		}
		if socket, ok := s.Conn.(*net.TCPConn); ok {
			// Ports left in TIME_WAIT would slow the next 10,000 connections.
			_ = socket.SetLinger(0)
		}
		s.Close()
	}
}

// Ignoring returns a check for Pipeline that accepts one code beside OK.
func Ignoring(code wire.Code) func(int, *Reply) error {
	return func(_ int, reply *Reply) error {
		if err := reply.Err(); !errors.Is(err, code) {
			return err
		}
		return nil
	}
}
