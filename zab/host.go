package zab

import (
	"hash/crc32"
	"time"

	"github.com/zabra/zabra/wire"
)

// Batch is a run of transactions of one epoch. It is the same on every member,
// and is never split.
type Batch struct {
	First, Last wire.Zxid
	Payload     []byte
}

// Fingerprint tells apart two batches with one zxid, which a forced vote of an
// earlier release could make. 0 is unknown.
type Fingerprint uint32

// Fingerprint looks at the length and the first bytes, which hold a time and who wrote.
func (b Batch) Fingerprint() Fingerprint {
	const sample = 64
	return Fingerprint(crc32.Update(uint32(len(b.Payload)), castagnoli, b.Payload[:min(len(b.Payload), sample)]))
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// BatchEnd is a place in the log, with the batch before it.
type BatchEnd struct {
	Zxid        wire.Zxid
	Fingerprint Fingerprint
}

// State is what a member keeps durable beside its log.
type State struct {
	// AcceptedEpoch is the highest epoch promised. It fences older leaders.
	AcceptedEpoch wire.Epoch
	// CurrentEpoch is that of the last leader whose history the member adopted
	// in full. It ranks histories.
	CurrentEpoch wire.Epoch
	// Ensemble names the history, and is 0 for a blank or imported one. Until
	// Founded, a later leader may still replace it.
	Ensemble uint64
	Founded  bool
	// Repairing marks a member that may have lost what it acknowledged. It has
	// no vote until it has synchronized.
	Repairing bool
	// Doubtful marks a member whose log had a torn end, until it adopts an epoch.
	// It may have acknowledged what was torn, so it waits for all voters, for InitTimeout at most.
	Doubtful bool
	// Roster lists the members known to have promised an epoch, in order. A
	// blank member that finds itself in a voter's roster was wiped.
	Roster []wire.ServerID
}

// Config starts a Node.
type Config struct {
	ID    wire.ServerID
	State State
	// Last is the end of the log, all of it durable. Committed is how much of
	// it is known to be committed.
	Last, Committed wire.Zxid
	// Fingerprint is that of the batch which ends at Last.
	Fingerprint Fingerprint
	// Memberships holds the one in force at Committed, then any later in the log.
	Memberships []Membership
	// Seed is a random number, different at each start.
	Seed uint64
	// ForceVote lets a member vote although it has lost its data, though never for an empty history.
	ForceVote bool
	// InitTimeout bounds discovery, and how long imported members wait for each
	// other, which is 20 s at most. SyncTimeout bounds a stalled disk or a stuck peer.
	InitTimeout, SyncTimeout time.Duration
	// EpochLength is the most transactions in one epoch. Zero means as many as
	// a zxid can count.
	EpochLength uint32
}

// BaseHost is what a [Host] and an [AsyncHost] have in common. None of it waits.
type BaseHost interface {
	// Send queues header and payload as one message. It keeps neither. The
	// first byte is below 0x80, so the host may put its own messages on the link.
	Send(to wire.ServerID, header, payload []byte)
	// Drop closes a link. The node already counts it as down.
	Drop(peer wire.ServerID, cause error)

	// Append adds a batch to the log without waiting for a flush, and may keep
	// its payload. It returns the new voters if the batch changes them.
	Append(b Batch, committed wire.Zxid) Voters
	// Fetch starts copying the leader's snapshot. Unless Looking comes first,
	// the host then calls Node.Restored, or Node.Resign if it failed.
	Fetch(leader wire.ServerID)

	// Looking says that the member has no leader, and why.
	Looking(cause string)
	// Established says that the member leads or follows an established epoch.
	// All that it ever sent to a leader is now committed or will never be.
	Established(leader wire.ServerID, epoch wire.Epoch)
	// Joined tells a leader how it has begun to synchronize a learner.
	Joined(learner wire.ServerID, how Method)
	// Left tells a leader that a learner is gone.
	Left(learner wire.ServerID)
	// Confirmed answers Node.Sync: whatever was committed anywhere before that
	// ticket was asked for is at or below z.
	Confirmed(ticket uint64, z wire.Zxid)
}

// AsyncHost does a Node's input and output, and never makes it wait for a disk.
// Appends, saves and truncations reach the disk in the order asked for. A done
// function is called like any method of the Node, and not at all after a failure.
type AsyncHost interface {
	BaseHost
	// SendExpress is Send for a heartbeat, which should overtake what is queued.
	SendExpress(to wire.ServerID, message []byte)

	// BeginSave makes the state durable.
	BeginSave(s State, done func())
	// BeginTruncate durably cuts the log back to a batch's end, and voids any
	// flush in flight.
	BeginTruncate(last wire.Zxid, done func())
	// FindFloor looks for the greatest zxid, at most z, that ends a batch or that
	// the log starts after. From Node.Committed on, the answer is never Reading.
	FindFloor(learner wire.ServerID, z wire.Zxid) (BatchEnd, Lookup)
	// FindNext looks for the batch after a zxid. Its payload is valid until the next call.
	FindNext(learner wire.ServerID, after wire.Zxid) (Batch, Lookup)
}

// Lookup is the outcome of a search of the log.
type Lookup int

// The outcomes.
const (
	Found   Lookup = iota
	Purged         // the log does not reach back that far
	Reading        // the host has begun to read, and is asked again in each Advance
)

// Host is a simpler [AsyncHost], whose methods wait for the disk.
type Host interface {
	BaseHost
	// Save returns once the state is durable.
	Save(State)
	// Truncate durably cuts the log back to a batch's end, and voids any flush
	// in flight.
	Truncate(last wire.Zxid)
	// Floor returns the greatest zxid, at most z, that ends a batch or that the
	// log starts after. It fails if the log does not reach back to z.
	Floor(z wire.Zxid) (wire.Zxid, bool)
	// Next returns the batch after a zxid, on behalf of a learner. The payload
	// is valid until the next call. It fails if the log does not reach back.
	Next(learner wire.ServerID, after wire.Zxid) (Batch, bool)
}

// Method is a way to synchronize a learner.
type Method string

// The methods.
const (
	Diff      Method = "DIFF"
	Trunc     Method = "TRUNC"
	TruncDiff Method = "TRUNC+DIFF"
	Snap      Method = "SNAP"
)

// Phase is how far a member has come with its leader.
type Phase string

// The phases, in order.
const (
	Election        Phase = "election"
	Discovery       Phase = "discovery"
	Synchronization Phase = "synchronization"
	Broadcast       Phase = "broadcast"
)
