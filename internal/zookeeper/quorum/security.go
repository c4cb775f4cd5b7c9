package quorum

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/zabra/zabra/internal/auth/sasl"
	"github.com/zabra/zabra/wire"
)

// conn is a connection to a peer, past TLS.
type conn struct {
	net.Conn
	in *bufio.Reader
}

func newConn(socket net.Conn) *conn { return &conn{socket, bufio.NewReader(socket)} }

// peeked is a socket whose first bytes have been looked at.
type peeked struct{ *conn }

func (p peeked) Read(b []byte) (int, error) { return p.in.Read(b) }

// dial returns a connection that ends with ctx, and whose deadline is that of a handshake.
func (n *Network) dial(ctx context.Context, host, address string) (*conn, error) {
	socket, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	n.limit(ctx, socket)
	if o := &n.options; o.TLS != nil && !o.DialPlaintext {
		reached, _, _ := net.SplitHostPort(socket.RemoteAddr().String())
		return newConn(tls.Client(socket, o.TLS.Client(host, reached))), nil
	}
	return newConn(socket), nil
}

func (n *Network) limit(ctx context.Context, socket net.Conn) {
	context.AfterFunc(ctx, func() { socket.Close() })
	_ = socket.SetDeadline(time.Now().Add(n.options.HandshakeTimeout)) // A failure shows at the next read.
}

// secure is the answering side of TLS.
func (n *Network) secure(socket net.Conn) *conn {
	const tlsHandshake = 0x16
	c := newConn(socket)
	if n.options.TLS == nil {
		return c
	}
	if first, err := c.in.Peek(1); n.options.AcceptPlaintext && err == nil && first[0] != tlsHandshake {
		return c
	}
	return newConn(tls.Server(peeked{c}, n.options.TLS.Server()))
}

// A SASL packet is the magic, a status and a token.
const (
	saslMagic = "\x5f\x24\x35\x01\x35\x01\xed\xcc"
	maxToken  = 64 << 10
)

type saslStatus int32

const (
	saslFailed saslStatus = iota - 1
	saslGoesOn
	saslSucceeded
)

var errNoSASL = errors.New("it does not authenticate: check quorum.auth.* on both servers")

func (c *conn) sendToken(status saslStatus, token []byte) error {
	_, err := c.Write(wire.AppendBuffer(wire.AppendInt32([]byte(saslMagic), int32(status)), token))
	return err
}

func readToken(r io.Reader) ([]byte, error) {
	var header [len(saslMagic) + 4]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return nil, err
	}
	rest, isSASL := bytes.CutPrefix(header[:], []byte(saslMagic))
	if !isSASL {
		return nil, errNoSASL
	}
	if d := wire.NewDecoder(rest); saslStatus(d.Int32()) == saslFailed {
		return nil, errors.New("it refuses this server's credentials")
	}
	return readBuffer(r, maxToken)
}

// prove is the caller's side of SASL.
func (n *Network) prove(c *conn, host string) error {
	if n.options.Auth == nil || n.options.Auth.Prove == nil {
		return nil
	}
	exchange := n.options.Auth.Prove(host, sasl.Unbound)
	for token := []byte(nil); ; {
		reply, done, err := exchange.Step(token)
		if err == nil && !done {
			if err = c.sendToken(saslGoesOn, reply); err == nil {
				token, err = readToken(c.in)
			}
		}
		if err != nil {
			return fmt.Errorf("authentication failed: %w", err)
		}
		if done {
			return nil
		}
	}
}

// challenge is the answering side.
func (n *Network) challenge(c *conn) error {
	auth := n.options.Auth
	if auth == nil || !auth.Required && !n.offersSASL(c) {
		return nil
	}
	for exchange := auth.Challenge(nil, sasl.Unbound); ; {
		token, err := readToken(c.in)
		if err != nil {
			return fmt.Errorf("authentication failed: %w", err)
		}
		reply, done, err := exchange.Step(token)
		switch {
		case err != nil:
			_ = c.sendToken(saslFailed, nil) // The detail is for our log alone.
			return fmt.Errorf("authentication failed: %w", err)
		case done:
			return c.sendToken(saslSucceeded, reply)
		}
		if err := c.sendToken(saslGoesOn, reply); err != nil {
			return err
		}
	}
}

// offersSASL cannot wait long, since a caller without SASL may have nothing to say.
func (n *Network) offersSASL(c *conn) bool {
	_ = c.SetReadDeadline(time.Now().Add(time.Second))
	first, _ := c.in.Peek(len(saslMagic))
	_ = c.SetReadDeadline(time.Now().Add(n.options.HandshakeTimeout))
	return string(first) == saslMagic
}
