package transport

import (
	"crypto/tls"
	"fmt"
	"log/slog"
	"time"

	"github.com/zabra/zabra/internal/sockets"
)

// Kind names a way to serve TCP.
type Kind string

// The kinds that Listen knows.
const (
	Netpoll Kind = "netpoll" // a poller for each core; 64-bit Linux only
	Net     Kind = "net"     // a goroutine for each connection
)

// Options adjusts a TCP listener. The zero value is a plaintext listener with
// the system's defaults.
type Options struct {
	// Backlog is the length of the accept queue, if positive. Windows ignores it.
	Backlog int
	// KeepAlive turns on TCP keep-alive probes.
	KeepAlive bool
	// WildcardIsIPv4 keeps a listener on every address from taking IPv6 too.
	WildcardIsIPv4 bool
	// TLS makes the listener speak TLS.
	TLS *tls.Config
	// AllowPlaintext lets a TLS listener serve plaintext too, telling the two
	// apart by a connection's first bytes.
	AllowPlaintext bool
	// HandshakeTimeout limits the wait for those bytes and for the TLS
	// handshake. The default is 10 seconds.
	HandshakeTimeout time.Duration
	// Logger hears, at a limited rate, of failed accepts and handshakes. The
	// default discards them.
	Logger *slog.Logger
}

const (
	// readSize bounds one connection's turn, and so the wait of the others.
	readSize = 64 << 10
	// finishStall is how long Finish waits for a peer that takes no output.
	finishStall = 30 * time.Second
	// finishLinger is how long Finish then waits for the peer to hang up.
	// Closing a socket with unread input resets it, which can discard output.
	finishLinger = 2 * time.Second
)

// Listen binds addr. The empty kind picks netpoll where it can run and net
// elsewhere. TLS is always served through net.
func Listen(kind Kind, addr string, options Options) (Listener, error) {
	switch {
	case kind != "" && kind != Netpoll && kind != Net:
		return nil, fmt.Errorf("unknown transport %q: use %s or %s", kind, Netpoll, Net)
	case kind == Net || options.TLS != nil || kind == "" && defaultKind == Net:
		return listenNet(addr, options)
	default:
		return listenNetpoll(addr, options)
	}
}

func (o Options) complaints() *sockets.Complaints { return sockets.NewComplaints(o.Logger) }
