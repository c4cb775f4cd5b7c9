// Package feature lists the feature levels: what a member may send to another,
// and what it may store.
//
// A new message may cross a link when both ends have announced its level. A new
// effect or snapshot record may be stored once a transaction has raised the
// ensemble's level, which the leader proposes when every member has announced it.
package feature

import "github.com/zabra/zabra/wire"

const (
	// Base is all that the first release understands. It announces no level.
	Base wire.FeatureLevel = 1
	// Leases adds a link's express connection, and confirmed reports of sessions.
	Leases wire.FeatureLevel = 2
	// SteppedClose adds sessions that end over several transactions.
	SteppedClose wire.FeatureLevel = 2
	// StateCopy adds a second copy of the state record.
	StateCopy wire.FeatureLevel = 2
	// EditedFiles adds the message by which a member asks the leader to commit its edited server lines.
	EditedFiles wire.FeatureLevel = 2
	// Room adds the messages by which the leader learns how much disk and memory each member has left.
	Room wire.FeatureLevel = 2
	// Questions adds the messages by which members answer an operator for each other.
	Questions wire.FeatureLevel = 2
	// Rules adds the node of limits, bans and drains, which an earlier release would let clients write.
	Rules wire.FeatureLevel = 2
	// Amendments adds the effect that sets a node's sequence counter.
	Amendments wire.FeatureLevel = 2
	// Clients adds each writer's address and identities to transactions and snapshots.
	Clients wire.FeatureLevel = 2
	// Keeper adds the writes of ClickHouse Keeper's protocol.
	Keeper wire.FeatureLevel = 2

	// Highest is the most that this release understands.
	Highest wire.FeatureLevel = 2
)
