package conn

import (
	"log/slog"
	"net/netip"
	"time"

	"github.com/zabra/zabra/internal/auth"
	"github.com/zabra/zabra/internal/auth/audit"
	"github.com/zabra/zabra/internal/auth/sasl"
	"github.com/zabra/zabra/internal/keeper"
	"github.com/zabra/zabra/internal/lease"
	"github.com/zabra/zabra/internal/session"
	"github.com/zabra/zabra/internal/zookeeper/config"
	"github.com/zabra/zabra/wire"
)

// Options configures a Hub. Functions may be nil unless their comment says otherwise.
type Options struct {
	Logger     *slog.Logger
	Auth       *auth.Registry
	SessionIDs *session.IDs
	Leases     *lease.Table // shared with the replica; its clock is the hub's
	Limits     config.Limits
	// Member is this server as a drain names it, or empty if it is standalone.
	Member string

	MinSessionTimeout, MaxSessionTimeout time.Duration
	// Password derives a new session's password. Without it, passwords are random.
	Password func(wire.SessionID) [wire.PasswordSize]byte
	// RefuseEphemerals makes sessions behave as ZooKeeper's local ones that may not upgrade.
	RefuseEphemerals bool

	// Keeper turns on ClickHouse Keeper's extensions, as far as KeeperFlags has them: see Hub.Keeper.
	Keeper      bool
	KeeperFlags keeper.Flags
	// Seated reports whether the member follows ZooKeeper's leader.
	Seated func() bool

	// Words answers a four-letter word, with nil for an unknown one. It is required, and may block.
	Words func(word string, argument []byte, caller netip.Addr) []byte
	// TakesSessions reports whether a serving member accepts clients now.
	TakesSessions func() bool
	// ReadOnly reports whether a member without a quorum may serve its last state.
	ReadOnly func() bool

	// CountAhead has the members count a subtree that is about to get a quota. It may block.
	CountAhead func(subject string)

	// SASL starts the server's side of one exchange.
	SASL func() sasl.ServerExchange
	// AllowFailedSASL keeps a connection whose exchange failed.
	AllowFailedSASL bool
	// RequiredSchemes, if any, closes a client that makes a request without an identity in one of them.
	RequiredSchemes []string

	// IsOurEnsemble turns on the "ensemble" scheme.
	IsOurEnsemble func(name string) bool

	// Audit is nil if writes are not recorded.
	Audit *audit.Log
}
