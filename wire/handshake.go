package wire

import "time"

// Handshake is the first frame in either direction. A response has no
// LastZxidSeen, and refuses a session with a zero Timeout and Session.
type Handshake struct {
	LastZxidSeen Zxid
	Timeout      time.Duration
	Session      SessionID
	Password     []byte
	// ReadOnly means "I accept a read-only server" in a request, and "I am one"
	// in a response. Older clients lack the field, and must not be sent it.
	ReadOnly, HasReadOnly bool
}

const protocolVersion int32 = 0

// AppendConnectRequest appends a client's whole first frame.
func AppendConnectRequest(b []byte, h *Handshake) []byte {
	b, start := BeginFrame(b)
	return EndFrame(h.appendSession(AppendInt64(AppendInt32(b, protocolVersion), h.LastZxidSeen)), start)
}

// AppendConnectResponse appends a server's whole first frame.
func AppendConnectResponse(b []byte, h *Handshake) []byte {
	b, start := BeginFrame(b)
	return EndFrame(h.appendSession(AppendInt32(b, protocolVersion)), start)
}

func (h *Handshake) appendSession(b []byte) []byte {
	b = AppendInt32(b, int32(h.Timeout.Milliseconds()))
	b = AppendBuffer(AppendInt64(b, h.Session), h.Password)
	if h.HasReadOnly {
		b = AppendBool(b, h.ReadOnly)
	}
	return b
}

// ConnectRequest reads a client's first frame. The password is borrowed.
func (d *Decoder) ConnectRequest() Handshake {
	d.Int32() // ZooKeeper does not examine the protocol version either.
	return d.session(Handshake{LastZxidSeen: Zxid(d.Int64())})
}

// ConnectResponse reads a server's first frame. The password is borrowed.
func (d *Decoder) ConnectResponse() Handshake {
	d.Int32()
	return d.session(Handshake{})
}

func (d *Decoder) session(h Handshake) Handshake {
	h.Timeout = time.Duration(d.Int32()) * time.Millisecond
	h.Session = SessionID(d.Int64())
	h.Password = d.Buffer()
	if h.HasReadOnly = len(d.rest) > 0; h.HasReadOnly {
		h.ReadOnly = d.Bool()
	}
	return h
}
