// Package peer keeps links between the servers of an ensemble. It moves opaque
// messages, and knows nothing of what they mean.
//
// Two members have one duplex link on the quorum port, unless both are
// observers. Both dial whenever there is none, so a restarted member is linked
// at once. Messages on one link arrive whole and in order; when it goes down,
// any suffix of them may be lost, and both ends hear LinkDown.
//
// The link detects failure itself. Keep-alives go out on their own goroutine,
// any byte received proves life, and silence ends the link.
//
// Each end announces a feature level in the handshake. A peer below the required
// level is turned away before it is sent any message, and both ends log why.
//
// From feature.Leases on, the end that dialled a link adds an express connection
// to it, so that small urgent messages never wait behind bulk data, in our
// buffers or in the network's. Those messages have no order. The link is up
// without it, but once it is attached, the loss of either ends the link.
package peer

import (
	"context"
	"crypto/tls"
	"io"
	"log/slog"
	"time"

	"github.com/zabra/zabra/internal/auth/sasl"
	"github.com/zabra/zabra/internal/zookeeper/member"
	"github.com/zabra/zabra/wire"
)

// MaxMessage bounds one message, and also a link's send queue: a link that
// would hold more is dropped.
const MaxMessage = 1 << 30

// Handler hears what happens on the links. Except for Stream and express
// messages, calls about one peer never overlap, and come in order. No method of
// Network makes one before it returns, so a handler may hold its own lock around
// any but Close.
type Handler interface {
	// LinkUp reports a new link. Send reaches it from just before this call,
	// and never before the previous link's LinkDown has returned.
	LinkUp(id wire.ServerID)
	// LinkDown is the last call about a link.
	LinkDown(id wire.ServerID, cause error)
	// Received hands over a message, which the handler may keep. It may block
	// to slow the sender; that time does not count as the peer's silence.
	//
	// Express messages come on another goroutine, so two calls may overlap. All
	// come after LinkUp has returned, and return before LinkDown is called.
	Received(id wire.ServerID, message []byte)
	// Stream hands over, on a goroutine of its own, the far end of an
	// OpenStream. The handler closes it.
	Stream(id wire.ServerID, s io.ReadWriteCloser)
}

// Resolver finds a host's addresses, as *net.Resolver does.
type Resolver interface {
	LookupHost(ctx context.Context, host string) ([]string, error)
}

// TLS supplies the configurations for encrypted links, as *tlsconf.Source does.
type TLS interface {
	Server() *tls.Config
	// Client accepts a server that goes by any of the names.
	Client(names ...string) *tls.Config
}

// Options configures a Network. Only ID and Members are needed.
type Options struct {
	ID wire.ServerID
	// Members must list ID, whose addresses are the ones to listen on.
	Members member.Config
	// Ensemble is this member's ensemble id, or 0 if it has none yet.
	Ensemble uint64
	// Level is the highest feature level that this member announces:
	// feature.Base by default.
	Level wire.FeatureLevel
	// ListenOnAllIPs binds our quorum ports on the wildcard address.
	ListenOnAllIPs bool
	// WildcardIsIPv4 keeps that address from taking IPv6 too.
	WildcardIsIPv4 bool
	// AcceptUnlisted links with callers whose id is not in the membership, such
	// as a server that is about to join.
	AcceptUnlisted bool
	// Passive dials nobody until Activate.
	Passive bool
	// MaxHandshakes bounds what strangers can make us hold: 256 by default. They
	// cannot keep a member out by taking every slot, because we dial it too.
	MaxHandshakes int

	// Heartbeat is the time between keep-alives: 100 ms by default.
	Heartbeat time.Duration
	// Timeout is the silence that ends a link: 1 s by default. An express
	// connection may be silent five times as long.
	Timeout time.Duration
	// StreamTimeout is how long a stream may stall: a minute by default.
	StreamTimeout time.Duration

	// TLS, if set, encrypts every connection and refuses plaintext (sslQuorum).
	TLS TLS
	// AcceptPlaintext takes plaintext callers as well (portUnification).
	AcceptPlaintext bool
	// DialPlaintext makes our own calls in plaintext (portUnification without
	// sslQuorum).
	DialPlaintext bool
	// Auth, if set, authenticates peers by SASL (quorum.auth.*).
	Auth *sasl.PeerAuth

	// Resolver is asked at every dial. The default is the system's.
	Resolver Resolver
	// Logger hears, at a limited rate, why a peer is not linked.
	Logger *slog.Logger
}
