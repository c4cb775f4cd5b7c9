package client

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"sync"
	"time"

	"github.com/zabra/zabra/wire"
)

const (
	minBackOff = 10 * time.Millisecond
	maxBackOff = time.Second
	// firstPatience is how long a server has to accept the session, at first.
	firstPatience = 2 * time.Second
	// probeInterval paces the search for a writable server from a read-only one.
	probeInterval = 500 * time.Millisecond
)

// session carries a session from one connection to the next. One goroutine owns
// it, and also reads the replies.
type session struct {
	client      *Client
	ring        *ring
	credentials []Credential
	// id and password stay unset while only read-only servers have been seen,
	// because the ensemble does not know the sessions that those give out.
	id       wire.SessionID
	password []byte
	// seen is the newest change that the client knows of. No server may be behind it.
	seen Zxid
	// notified is the zxid through which every event has arrived. It trails seen,
	// since one transaction's events can be cut off halfway.
	notified Zxid
	// fruitlessLaps counts the laps of the ring since a server was last of use.
	fruitlessLaps int
}

func (s *session) run() {
	c := s.client
	defer close(c.stopped)
	for c.Err() == nil {
		server, err := s.visit()
		if c.Err() != nil {
			break
		}
		c.mu.Lock()
		c.failures[server] = fmt.Sprintf("%v: %v", server, err)
		c.mu.Unlock()
		c.options.Logger.Warn("no connection", "server", server.String(), "error", err)
		if s.ring.lapped() {
			s.backOff()
		}
	}
	c.tenure.revoke(c.Err())
	c.watches.endAll(c.Err())
	c.setState(finalState(c.Err()))
}

func (s *session) backOff() {
	longest := min(minBackOff<<min(s.fruitlessLaps, 10), maxBackOff, s.client.SessionTimeout()/8)
	s.fruitlessLaps++
	sleep(s.client.life, longest/2+rand.N(longest/2+1))
}

// patience starts short, so that a silent server does not use up the session,
// and grows, so that a slow one is reached in the end.
func (s *session) patience() time.Duration {
	timeout := s.client.SessionTimeout()
	first := min(firstPatience, timeout/time.Duration(3*len(s.ring.servers)))
	return min(first<<min(s.fruitlessLaps, 5), timeout*2/3)
}

// visit uses the next server for as long as it works, and says why it stopped.
func (s *session) visit() (endpoint, error) {
	c := s.client
	ctx, cancel := context.WithTimeout(c.life, s.patience())
	defer cancel()
	server, socket, err := s.dialNext(ctx)
	if err != nil {
		return server, err
	}
	cn := newConn(s, server, socket)
	defer context.AfterFunc(c.life, cn.hangUp)()
	var helpers sync.WaitGroup
	defer helpers.Wait()
	if err = s.handshake(ctx, cn); err == nil {
		helpers.Go(cn.writeLoop)
		err = s.restore(cn)
	}
	if err == nil {
		if cn.readOnly {
			helpers.Go(func() { s.seekWritable(cn) })
		}
		err = s.serve(cn)
	}
	renews := c.renews(err)
	if !renews && (errors.Is(err, ErrSessionExpired) || errors.Is(err, ErrAuthFailed) || errors.Is(err, ErrClosed)) {
		c.end(err)
	}
	cn.abandon(err)
	if c.current.Swap(nil) != nil && c.Err() == nil {
		c.setState(StateDisconnected)
	}
	if renews {
		s.renew()
	}
	return server, err
}

func (s *session) dialNext(ctx context.Context) (endpoint, net.Conn, error) {
	server, err := s.ring.next(ctx)
	if err != nil {
		return server, nil, err
	}
	options := &s.client.options
	var socket net.Conn
	if address := net.JoinHostPort(server.ip, server.port); options.Dial != nil {
		socket, err = options.Dial(ctx, address)
	} else {
		socket, err = new(net.Dialer).DialContext(ctx, "tcp", address)
	}
	if err != nil || options.TLS == nil {
		return server, socket, err
	}
	config := options.TLS.Clone()
	if config.ServerName == "" {
		config.ServerName = server.host
	}
	return server, tls.Client(socket, config), nil
}

func (s *session) handshake(ctx context.Context, cn *conn) error {
	c := s.client
	hello := wire.Handshake{
		LastZxidSeen: s.seen, Timeout: c.options.SessionTimeout, Session: s.id, Password: s.password,
		ReadOnly: c.options.AllowReadOnly, HasReadOnly: true,
	}
	if s.id == 0 {
		hello.Password = make([]byte, wire.PasswordSize)
	}
	deadline, _ := ctx.Deadline()
	answer, err := cn.greet(&hello, deadline)
	switch {
	case err != nil:
		return err
	case answer.Timeout <= 0 && s.id != 0:
		return ErrSessionExpired
	case answer.Timeout <= 0:
		return errors.New("the server refused a new session")
	case answer.ReadOnly && !hello.ReadOnly:
		return fmt.Errorf("%w: a read-only session was not asked for", ErrMalformedReply)
	case s.id != 0 && answer.Session != s.id:
		return fmt.Errorf("%w: session %v in place of %v", ErrMalformedReply, answer.Session, s.id)
	case !answer.ReadOnly:
		s.id, s.password = answer.Session, bytes.Clone(answer.Password)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.id, c.timeout = answer.Session, answer.Timeout
	return nil
}

// restore gives a new connection what the last one had: identities, then watches.
func (s *session) restore(cn *conn) error {
	if login := s.client.options.SASL; login != nil {
		if err := logIn(cn, login); err != nil {
			return err
		}
	}
	for _, credential := range s.credentials {
		if _, err := cn.exchange(authRequest(credential)); err != nil {
			return err
		}
	}
	close(cn.identified)
	for _, r := range s.client.watches.moveTo(cn, s.notified) {
		if _, err := cn.exchange(r); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) serve(cn *conn) error {
	c := s.client
	c.options.Logger.Info("connected", "server", cn.server.String(), "session", c.SessionID(), "readOnly", cn.readOnly)
	cn.vouch()
	c.current.Store(cn)
	if cn.readOnly {
		c.setState(StateReadOnly)
	} else {
		c.setState(StateConnected)
	}
	for {
		if err := cn.receive(); err != nil {
			return err
		}
		s.fruitlessLaps = 0
	}
}

// seekWritable ends a read-only connection once some server has a quorum. It
// has the ring to itself until cn ends.
func (s *session) seekWritable(cn *conn) {
	for sleep(cn.trust, probeInterval) {
		if server, ok := s.probeNext(cn.trust); ok {
			s.ring.prefer(server)
			cn.hangUp()
			return
		}
	}
}

func (s *session) probeNext(ctx context.Context) (server endpoint, writable bool) {
	ctx, cancel := context.WithTimeout(ctx, firstPatience)
	defer cancel()
	server, socket, err := s.dialNext(ctx)
	if err != nil {
		return server, false
	}
	defer closeSocket(socket)
	defer context.AfterFunc(ctx, func() { closeSocket(socket) })()
	var answer [2]byte
	if _, err = io.WriteString(socket, "isro"); err == nil {
		_, err = io.ReadFull(socket, answer[:])
	}
	return server, err == nil && string(answer[:]) == "rw"
}
