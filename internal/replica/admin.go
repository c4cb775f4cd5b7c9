package replica

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/zabra/zabra/internal/replica/disk"
	"github.com/zabra/zabra/internal/replica/leader"
	"github.com/zabra/zabra/wire"
)

// transferTimeout bounds a transfer of leadership: the hand-over, then the election.
const transferTimeout = 5 * time.Second

// Status describes the member.
func (r *Replica) Status() Status {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.core.Status()
}

// Expiries lists the sessions by time of expiry. Only a leader has any.
func (r *Replica) Expiries() []leader.ExpiryBucket {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.core.Expiries()
}

// ExpireSession has the leader expire a session now, and waits until this
// member's tree no longer holds it.
func (r *Replica) ExpireSession(ctx context.Context, id wire.SessionID) error {
	if err := r.refuseIfSeated(); err != nil {
		return err
	}
	var askedIn uint64 // an election loses the request
	return r.await(ctx, func() bool {
		_, open := r.core.machine.Tree().Session(id)
		if open && r.core.standing.inStep && askedIn != r.core.elections.count {
			askedIn = r.core.elections.count
			r.core.Expire(id)
			r.signal()
		}
		return !open
	})
}

// TransferLeadership makes a voter the leader, and waits until this member,
// which may be any, serves under it.
func (r *Replica) TransferLeadership(ctx context.Context, to wire.ServerID) error {
	if r.network == nil {
		return errors.New("a standalone server has nobody to hand over to")
	}
	if err := r.RequestHandOver(to); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, transferTimeout, fmt.Errorf("server %d did not become the leader: is it up and in step?", to))
	defer cancel()
	return r.await(ctx, func() bool { return r.core.standing.serving && r.core.standing.leader == to })
}

// RequestHandOver is TransferLeadership without the wait.
func (r *Replica) RequestHandOver(to wire.ServerID) error {
	err := ErrClosed
	r.do(func() { err = r.core.HandOver(to) })
	return err
}

// RequestSnapshot has a snapshot taken soon, which will hold at least the zxid that it returns.
func (r *Replica) RequestSnapshot() (applied wire.Zxid, err error) {
	err = ErrClosed
	r.do(func() {
		r.core.log.RequestSnapshot()
		applied, err = r.core.machine.Applied(), nil
	})
	return applied, err
}

// Snapshot takes a snapshot now, and waits until it is durable.
func (r *Replica) Snapshot(ctx context.Context) (info disk.SnapshotInfo, err error) {
	var result func() (disk.SnapshotInfo, bool, error)
	r.do(func() { result = r.core.log.RequestSnapshot() })
	if result == nil {
		return info, ErrClosed
	}
	stopped := r.await(ctx, func() (ended bool) {
		info, ended, err = result()
		return ended
	})
	if err = cmp.Or(stopped, err); err != nil {
		return disk.SnapshotInfo{}, err
	}
	return info, nil
}

// await checks a condition after each step, under the core lock.
func (r *Replica) await(ctx context.Context, done func() bool) error {
	for {
		r.mu.Lock()
		if err := r.core.Err(); err != nil || done() {
			r.mu.Unlock()
			return err
		}
		if r.stepped == nil {
			r.stepped = make(chan struct{})
		}
		stepped := r.stepped
		r.mu.Unlock()
		select {
		case <-stepped:
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-r.ctx.Done():
			return ErrClosed
		}
	}
}
