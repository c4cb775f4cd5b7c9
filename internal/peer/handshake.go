package peer

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/zabra/zabra/internal/auth/sasl"
	"github.com/zabra/zabra/wire"
)

const (
	maxToken    = 64 << 10 // a Kerberos ticket can list many groups
	maxUnlisted = 256
)

// The first byte of a handshake frame.
const (
	saysToken   = 't' // a SASL token follows
	saysWelcome = 'w' // a welcome follows
	saysLinked  = 'l' // our link is not this connection, or has no place for it
	saysRefused = 'r' // the reason follows
)

var errLinked = errors.New("already linked")

func (n *Network) hello(to wire.ServerID) hello {
	n.mu.Lock()
	defer n.mu.Unlock()
	h := hello{version: protocolVersion, from: n.options.ID, to: to, ensemble: n.ensemble.Load(), incarnation: n.incarnation}
	if len(n.ports.endpoints) > 0 {
		h.port = uint16(n.ports.endpoints[0].port)
	}
	return h
}

// greetCallee is the caller's half of the greeting.
func (n *Network) greetCallee(c *conn, t target) (err error) {
	auth := n.options.Auth
	ours := n.hello(t.id)
	ours.purpose, ours.sasl = t.purpose, auth != nil && auth.Prove != nil
	if _, err := c.Write(ours.append(nil)); err != nil {
		return err
	}
	if c.theirs, err = readHello(c); err != nil {
		return err
	}
	switch err := n.checkHello(c.theirs); {
	case err != nil:
		return c.refuse(err)
	case c.theirs.from != t.id:
		return c.refuse(fmt.Errorf("server %d answers at the address of server %d: check myid and the server lines", c.theirs.from, t.id))
	case t.purpose == forExpress && c.theirs.sender() != t.link.theirs.sender():
		// It may be the first release now, and would take this call for a link.
		return c.refuse(fmt.Errorf("server %d has restarted since server %d linked to it", t.id, ours.from))
	case ours.sasl && !c.theirs.sasl:
		return c.refuse(fmt.Errorf("server %d authenticates its peers, but quorum.auth.enableSasl is off on server %d", ours.from, t.id))
	case ours.sasl:
		return c.authenticate(auth.Prove(t.host, binding(ours, c.theirs)), true)
	}
	return nil
}

// greetCaller is the other half. It answers even a hello that it refuses, so
// that both sides can log why.
func (n *Network) greetCaller(c *conn) (err error) {
	if c.theirs, err = readHello(c); err != nil {
		return err
	}
	auth := n.options.Auth
	ours := n.hello(c.theirs.from)
	ours.sasl, c.purpose = auth != nil, c.theirs.purpose
	if _, err := c.Write(ours.append(nil)); err != nil {
		return err
	}
	switch err := n.checkHello(c.theirs); {
	case err != nil:
		return c.refuse(err)
	case auth != nil && c.theirs.sasl:
		return c.authenticate(auth.Challenge(n.memberHosts(), binding(c.theirs, ours)), false)
	case auth != nil && auth.Required:
		return c.refuse(fmt.Errorf("server %d does not authenticate, but quorum.auth.serverRequireSasl is on on server %d", c.theirs.from, ours.from))
	}
	return nil
}

func (n *Network) checkHello(theirs hello) error {
	switch id := n.options.ID; {
	case theirs.version != protocolVersion:
		return fmt.Errorf("it speaks peer protocol version %d, and server %d speaks version %d", theirs.version, id, protocolVersion)
	case theirs.incarnation == n.incarnation:
		return errors.New("the address leads back to this server: only a server's own line may say 0.0.0.0")
	case theirs.from == id:
		return fmt.Errorf("duplicate id: two servers have myid %d", id)
	case theirs.to != id:
		return fmt.Errorf("server %d calls server %d at the address of server %d: check myid and the server lines", theirs.from, theirs.to, id)
	}
	return n.checkEnsemble(theirs.ensemble)
}

func (n *Network) checkEnsemble(theirs uint64) error {
	if ours := n.ensemble.Load(); ours != 0 && theirs != 0 && ours != theirs {
		return fmt.Errorf("%w: server %d has the data of ensemble %016x, not %016x", errOtherEnsemble, n.options.ID, ours, theirs)
	}
	return nil
}

func (n *Network) memberHosts() (hosts []string) {
	for _, m := range n.membership().Members {
		for _, e := range endpoints(m) {
			hosts = append(hosts, e.host)
		}
	}
	return hosts
}

// binding names a connection by its two hellos. A stranger whom one member calls
// can then not relay that member's proof to pass for another, or with another.
func binding(caller, callee hello) []byte {
	sum := sha256.Sum256(callee.append(caller.append(nil)))
	return sum[:]
}

// authenticate runs a SASL exchange to its end, at which the peer has proved itself.
func (c *conn) authenticate(exchange sasl.Exchange, speaksFirst bool) (err error) {
	var token []byte
	for first := true; ; first = false {
		if !first || !speaksFirst {
			if token, err = hear(c, saysToken); err != nil {
				return fmt.Errorf("authentication failed: %w", err)
			}
		}
		reply, done, err := exchange.Step(token)
		if err != nil {
			_ = c.refuse(errors.New("wrong credentials")) // the detail is for our log alone
			return fmt.Errorf("authentication failed: %w", err)
		}
		if !done || len(reply) > 0 {
			c.say(saysToken, reply)
		}
		if done {
			return nil
		}
	}
}

// admit exchanges verdicts, and starts the link if that is what c is for.
func (n *Network) admit(c *conn) error {
	if c.purpose == forExpress {
		return n.admitExpress(c)
	}
	if err := n.checkRememberedLevel(c.theirs.sender()); err != nil {
		return c.refuse(err)
	}
	if err := n.checkPeer(c.theirs); err != nil {
		return c.refuse(err)
	}
	if err := n.checkBlankCaller(c); err != nil {
		return c.refuse(err)
	}
	if err := n.checkSeat(c); err != nil {
		return c.refuse(err)
	}
	// Both sides dial, so two connections may get here at once to be the link.
	// The server with the lower id has the last word, and keeps the first.
	start, decides := n.install, n.options.ID < c.theirs.from
	if c.purpose == forStream {
		start, decides = n.admitStream, c.dialled == nil
	}
	if !decides {
		c.sayWelcome()
	}
	if err := c.hearWelcome(); err != nil {
		return err
	}
	err := start(c, decides)
	if decides && errors.Is(err, errOutdated) {
		return c.refuse(err)
	}
	return err
}

func (n *Network) checkPeer(theirs hello) error {
	n.mu.Lock()
	_, listed := n.members.Find(theirs.from)
	crowded := len(n.links) >= len(n.members.Members)+maxUnlisted
	n.mu.Unlock()
	if !listed && (!n.options.AcceptUnlisted || crowded) {
		return fmt.Errorf("server %d is not in the membership of server %d", theirs.from, n.options.ID)
	}
	return nil
}

// say sends a handshake frame. A failure shows at the next read.
func (c *conn) say(what byte, detail []byte) { _, _ = c.Write(appendFrame(nil, []byte{what}, detail)) }

func (c *conn) sayWelcome() { c.say(saysWelcome, c.ourWelcome.append(nil)) }

func (c *conn) hearWelcome() error {
	detail, err := hear(c, saysWelcome)
	c.theirWelcome = parseWelcome(detail)
	return err
}

// refuse tells the peer why, and returns the same reason.
func (c *conn) refuse(reason error) error {
	c.say(saysRefused, []byte(reason.Error()))
	// Closing with its last frame unread would reset the connection under ours.
	_ = c.SetReadDeadline(time.Now().Add(100 * time.Millisecond))
	_, _ = hear(c, saysRefused)
	return reason
}

// hear reads a handshake frame, and fails unless it is the expected kind.
func hear(r io.Reader, expected byte) (detail []byte, err error) {
	var length uint32
	if err := binary.Read(r, binary.BigEndian, &length); err != nil {
		return nil, err
	}
	switch frame, err := readBody(r, length, maxToken); {
	case err != nil:
		return nil, err
	case len(frame) == 0:
		return nil, errGarbage
	case frame[0] == expected:
		return frame[1:], nil
	case frame[0] == saysLinked:
		return nil, errLinked
	case frame[0] == saysRefused:
		return nil, refusedError(frame[1:])
	}
	return nil, errGarbage
}
