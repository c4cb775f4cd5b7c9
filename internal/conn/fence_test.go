package conn

import (
	"testing"

	"github.com/zabra/zabra/wire"
)

func TestResumeFencesTheOldConnection(t *testing.T) {
	m, old := newMember(t)
	stranger := m.dial(wire.Handshake{Session: old.session.Session, Password: make([]byte, wire.PasswordSize)})
	m.commit()
	stranger.expect("expired")
	old.do(ping)

	resumed := m.connectAs(old.session)
	old.send(get("/a"))
	old.expectClosed()
	old.conn.Closed()
	resumed.do(ping)
	m.expire(resumed)
	resumed.expectClosed()
}

func TestExpiryFencesAtItsFirstTransaction(t *testing.T) {
	for name, owned := range map[string]int{"in one": 1, "in steps": 3} {
		t.Run(name, func(t *testing.T) {
			m, c := newMember(t)
			bystander := m.connect()
			c.do(ephemerals(owned)...)
			m.expire(c)
			c.expectClosed()
			bystander.do(ping)
		})
	}
}

func TestCloseInStepsIsAnsweredByTheLast(t *testing.T) {
	m, c := newMember(t)
	c.do(ephemerals(3)...)
	c.send(closeSession)
	m.commit()
	for range 3 {
		c.expect()
		m.continueEnding()
	}
	if c.expect("close"); !c.finished {
		t.Error("the connection stays open")
	}
}

func TestCloseThatAnExpiryOvertookIsFencedByTheLastStep(t *testing.T) {
	m, c := newMember(t)
	c.do(ephemerals(2)...)
	c.send(closeSession)
	m.expire(c)
	m.continueEnding()
	m.continueEnding()
	c.expectClosed()
}

func TestDismissClosesEverySession(t *testing.T) {
	m, c := newMember(t)
	c.send(syncRoot)
	opening, yetToGreet := m.dial(wire.Handshake{}), &testClient{member: m}
	m.hub.Accept(yetToGreet)
	m.hub.Dismiss()
	m.hub.Synced(m.ticket)
	m.commit()
	c.expectClosed()
	opening.expectClosed()
	yetToGreet.expect()
	m.connectAs(c.session)
}
