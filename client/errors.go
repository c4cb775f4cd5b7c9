package client

import (
	"errors"
	"fmt"

	"github.com/zabra/zabra/wire"
)

// The server's most common refusals. Each is a [wire.Code], where the rest are.
const (
	ErrNoNode         = wire.ErrNoNode
	ErrNodeExists     = wire.ErrNodeExists
	ErrNotEmpty       = wire.ErrNotEmpty
	ErrBadVersion     = wire.ErrBadVersion
	ErrBadArguments   = wire.ErrBadArguments
	ErrNoAuth         = wire.ErrNoAuth
	ErrAuthFailed     = wire.ErrAuthFailed
	ErrReadOnly       = wire.ErrNotReadOnly
	ErrSessionExpired = wire.ErrSessionExpired
)

// ErrConnectionLost means that the connection failed before the answer came.
const ErrConnectionLost = wire.ErrConnectionLoss

var (
	// ErrOutcomeUnknown marks a write that was sent but not answered, whatever
	// the cause. It may have happened. Any other failed write has not.
	ErrOutcomeUnknown = errors.New("outcome unknown")
	// ErrNoServer means that no server could be reached. Nothing was sent.
	ErrNoServer = errors.New("no server is available")
	// ErrClosed means that the client, watch, lock, cache or registration was closed by its user.
	ErrClosed = errors.New("closed")
	// ErrMalformedReply means that the server broke the protocol.
	ErrMalformedReply = errors.New("malformed reply")
	// ErrEventsMissed marks a gap in a persistent watch, which carries on after it.
	ErrEventsMissed = errors.New("events may have been missed")
	// ErrLockLost means that somebody deleted the node of a lock.
	ErrLockLost = errors.New("the lock's node was deleted")
	// ErrLocked means that TryLock found another contender.
	ErrLocked = errors.New("the lock is taken")
)

var errBadPath = fmt.Errorf("%w: malformed path", ErrBadArguments)

// Error is the failure of one request.
type Error struct {
	Op   wire.Op
	Path string // empty if the request has none
	Err  error
}

func (e *Error) Error() string {
	if e.Path == "" {
		return fmt.Sprintf("%v: %v", e.Op, e.Err)
	}
	return fmt.Sprintf("%v %q: %v", e.Op, e.Path, e.Err)
}

func (e *Error) Unwrap() error { return e.Err }

// transient reports whether the same request could succeed on a later connection.
func transient(err error) bool {
	return errors.Is(err, ErrConnectionLost) || errors.Is(err, ErrNoServer)
}

// refusedForNow reports whether a server that refused a write may take it later.
func refusedForNow(err error) bool {
	return errors.Is(err, ErrReadOnly) || errors.Is(err, wire.ErrThrottled)
}

func ignore(err, expected error) error {
	if errors.Is(err, expected) {
		return nil
	}
	return err
}
