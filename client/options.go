package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"math"
	"net"
	"slices"
	"time"

	"github.com/zabra/zabra/wire"
)

// Options adjusts a client. The zero value of every field is a good default.
type Options struct {
	// SessionTimeout is how long the session outlives its connection: 10 s by
	// default. The server may grant another value.
	SessionTimeout time.Duration
	// OnState is told of every change of state, in order, on a goroutine of its
	// own. It may use the client.
	OnState func(State)

	// TLS turns on TLS. An empty ServerName means each server's host name.
	TLS *tls.Config
	// SASL turns on DIGEST-MD5 authentication.
	SASL *Login
	// Credentials are presented on every connection, before any request.
	Credentials []Credential
	// DefaultACL protects the nodes that are created without an ACL, those of
	// the recipes included. By default anyone may do anything.
	DefaultACL []ACL
	// AllowReadOnly accepts a server that has no quorum, until one that has is found.
	AllowReadOnly bool

	// RenewSession starts a new session when one expires, where the client would
	// end. OnState is told StateExpired, and then of the new session. Watches,
	// caches, registrations and contenders carry on. Locks and other ephemeral
	// nodes are lost.
	RenewSession bool
	// RideOutReconnections keeps a lock's context alive between connections, for
	// as long as the session cannot have timed out: until two thirds of its
	// timeout after the last answered request was sent. [Lock.Context] has the limits.
	RideOutReconnections bool
	// RetryReads repeats a read that a lost connection has failed, for up to a
	// session timeout. It does not apply to [Client.Go], whose requests keep their order.
	RetryReads bool

	// MaxRequestSize is the servers' jute.maxbuffer: 1 MiB less a byte by
	// default. A longer request is refused here, since a server would hang up.
	MaxRequestSize int
	// WatchBacklog is how many unread events a persistent watch keeps: 65,536 by default.
	WatchBacklog int
	// Dial replaces TCP. It is given each host:port as the connect string has it.
	Dial func(ctx context.Context, address string) (net.Conn, error)
	// Logger is told of connections made and lost. By default nothing is logged.
	Logger *slog.Logger
}

// Login is a user's name and password.
type Login struct{ User, Password string }

// Credential proves an identity under a scheme, such as "digest" with "user:password".
type Credential struct{ Scheme, Secret string }

func (o *Options) withDefaults() (Options, error) {
	var filled Options
	if o != nil {
		filled = *o
	}
	filled.SessionTimeout = cmp.Or(filled.SessionTimeout, 10*time.Second)
	filled.MaxRequestSize = cmp.Or(filled.MaxRequestSize, wire.DefaultMaxFrame)
	filled.WatchBacklog = cmp.Or(filled.WatchBacklog, 1<<16)
	filled.Logger = cmp.Or(filled.Logger, slog.New(slog.DiscardHandler))
	filled.Credentials = slices.Clone(filled.Credentials)
	filled.DefaultACL = slices.Clone(filled.DefaultACL)
	if len(filled.DefaultACL) == 0 {
		filled.DefaultACL = []ACL{{Perms: wire.PermAll, Scheme: "world", ID: "anyone"}}
	}
	if ms := filled.SessionTimeout.Milliseconds(); ms < 1 || ms > math.MaxInt32 {
		return filled, fmt.Errorf("%w: session timeout %v is not between 1 ms and 24 days", ErrBadArguments, filled.SessionTimeout)
	}
	if filled.MaxRequestSize < 0 || filled.WatchBacklog < 0 {
		return filled, fmt.Errorf("%w: MaxRequestSize and WatchBacklog cannot be negative", ErrBadArguments)
	}
	return filled, nil
}
