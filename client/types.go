package client

import "github.com/zabra/zabra/wire"

// The protocol's vocabulary, repeated so that most programs need only this package.
type (
	// Stat is a node's metadata.
	Stat = wire.Stat
	// ACL is one entry of a node's access control list.
	ACL = wire.ACL
	// Zxid orders all changes.
	Zxid = wire.Zxid
	// Mode is the kind of node to create.
	Mode = wire.CreateMode
)

// AnyVersion, as an expected version, matches every node.
const AnyVersion = wire.AnyVersion

// The kinds of node.
const (
	Persistent          = wire.ModePersistent
	Ephemeral           = wire.ModeEphemeral
	Sequential          = wire.ModeSequential
	EphemeralSequential = wire.ModeEphemeralSequential
	Container           = wire.ModeContainer
)

// The changes that a watch reports.
const (
	EventCreated         = wire.EventCreated
	EventDeleted         = wire.EventDeleted
	EventDataChanged     = wire.EventDataChanged
	EventChildrenChanged = wire.EventChildrenChanged
)

// State is the condition of a client's session.
type State int

// The states. The last three are final, except for StateExpired under [Options.RenewSession].
const (
	// StateConnecting lasts until the first server accepts the session.
	StateConnecting State = iota
	// StateConnected means that requests are being served.
	StateConnected
	// StateReadOnly means connected to a server that has no quorum.
	StateReadOnly
	// StateDisconnected means that the session is in doubt while the client looks for a server.
	StateDisconnected
	// StateExpired means that the ensemble has ended the session.
	StateExpired
	// StateAuthFailed means that a server refused the credentials, or demanded some.
	StateAuthFailed
	// StateClosed follows Close.
	StateClosed
)

func (s State) String() string {
	if s < StateConnecting || s > StateClosed {
		return "unknown"
	}
	return [...]string{"connecting", "connected", "read-only", "disconnected", "expired", "auth failed", "closed"}[s]
}
