package conn

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"

	"github.com/zabra/zabra/internal/keeper/dialect"
	"github.com/zabra/zabra/internal/prepare"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// maxHandshake is far above the 45 bytes that clients send, and far below any
// four letters read as a length.
const maxHandshake = 4 << 10

// greet handles a connection's first bytes: a four-letter word or a handshake.
func (c *Conn) greet(input []byte) (consumed int, stall bool) {
	if len(input) < wire.FramePrefixSize {
		return 0, false
	}
	size := binary.BigEndian.Uint32(input)
	if size > maxHandshake {
		return c.answerWord(input), false
	}
	end := wire.FramePrefixSize + int(size)
	if len(input) < end {
		return 0, false
	}
	record := input[wire.FramePrefixSize:end]
	var spoken dialect.Dialect
	version, translated := c.dialectAsked(input)
	if translated {
		if end += version.Uncounted(); len(input) < end {
			return 0, false
		}
		spoken, record = version.Read(input[:end])
	}
	d := wire.NewDecoder(record)
	hello := d.ConnectRequest()
	if d.Err() != nil {
		c.log().Warn("closing a client that sent a malformed handshake")
		c.closeLocked()
		return len(input), false
	}

	leaderless := c.awaitLeader()
	if leaderless && c.hub.expectsLeader() {
		return 0, true
	}
	c.hub.incidents.handshakes.Add(1)
	if translated {
		c.beginTranslation(spoken)
	}
	if leaderless {
		c.openWithoutQuorum(&hello)
	} else {
		c.openSession(&hello)
	}
	c.stats.received++
	return end, translated
}

func (c *Conn) answerWord(input []byte) (consumed int) {
	const wordSize, maskSize = 4, 8
	word, end := string(input[:wordSize]), wordSize
	if word == "stmk" {
		end += maskSize
	}
	if len(input) < end {
		return 0
	}
	argument := bytes.Clone(input[wordSize:end])
	c.stats.received++
	c.inBackground(func() next {
		if answer := c.hub.options.Words(word, argument, c.addr); answer != nil {
			c.out.end(append(c.out.begin(), answer...))
		} else {
			c.log().Warn("closing a client that sent neither a handshake nor a known four-letter word", "began", word)
		}
		return hangUp
	})
	return end
}

// negotiate settles the terms of a session, and reports whether this server may hold it.
func (c *Conn) negotiate(hello *wire.Handshake) bool {
	options := &c.hub.options
	c.tree = c.hub.tree.Load()
	if applied := c.tree.Applied(); hello.LastZxidSeen > applied {
		c.log().Warn("refusing a client that has seen a later zxid than this server", "seen", hello.LastZxidSeen, "applied", applied)
		c.closeLocked()
		return false
	}
	c.timeout = min(max(hello.Timeout, options.MinSessionTimeout), options.MaxSessionTimeout)
	c.hasReadOnly = hello.HasReadOnly
	c.session = hello.Session
	c.setIdentities(options.Auth.Initial(c.peer()))
	if c.isTurnedAway() {
		c.closeLocked()
		return false
	}
	return true
}

func (c *Conn) openSession(hello *wire.Handshake) {
	if c.hub.refusesSessions.Load() {
		c.closeLocked()
		return
	}
	if !c.negotiate(hello) {
		return
	}
	c.phase, c.submitted = opening, c.hub.now()
	if hello.Session != 0 {
		c.hub.incidents.resumes.Add(1)
		copy(c.password[:], hello.Password)
		c.forward(prepare.OpResumeSession, nil, prepare.ResumeBody(c.timeout, hello.Password))
		return
	}
	c.session = c.hub.options.SessionIDs.Next()
	if derive := c.hub.options.Password; derive != nil {
		c.password = derive(c.session)
	} else {
		rand.Read(c.password[:])
	}
	c.forward(wire.OpCreateSession, nil, prepare.OpenBody(c.timeout, c.password))
}

// sessionDecided answers the handshake when its transaction has been applied.
func (c *Conn) sessionDecided(txn *tree.Txn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.phase != opening {
		return
	}
	if txn.Code == wire.OK {
		c.beginLease()
		c.welcome()
		c.logArrival(txn.Op)
		c.surveyRequest(request{op: wire.OpCreateSession})
		c.link.Resume()
	} else {
		c.log().Info("telling a client that its session has expired, or that its password is wrong")
		c.respond(wire.Handshake{Password: make([]byte, wire.PasswordSize)})
		c.finishLocked()
	}
	c.recordLatency(c.arrived, 0, 1)
	c.logIfSlow(c.stats.lastLatency, request{op: wire.OpCreateSession}, nil)
	c.out.flushSoon()
}

func (c *Conn) welcome() {
	c.phase = open
	c.deadline.Store(0)
	c.showLife()
	c.hub.list(c)
	c.respond(wire.Handshake{Timeout: c.timeout, Session: c.session, Password: c.password[:], ReadOnly: c.readOnly})
}

func (c *Conn) respond(response wire.Handshake) {
	response.HasReadOnly = c.hasReadOnly
	c.out.end(wire.AppendConnectResponse(c.out.begin(), &response))
}
