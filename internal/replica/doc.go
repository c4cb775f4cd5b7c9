// Package replica is one member of an ensemble. A standalone server is an ensemble of one.
//
// A member has three parts, each a package with state of its own:
//
//	disk      the log: every disk call, as work that runs outside the core lock
//	machine   the tree, and the order of replies and events
//	leader    the writes in flight and the expiry of sessions, while the member leads
//
// A [Core] joins them to zab and to the peers. It starts no goroutine, opens no
// socket, touches no disk and is told the time, so the simulator runs it just as
// a server does. A [Replica] runs a Core in real time.
//
// # A write
//
// [Core.Step] has the stages in order:
//
//	forward    the origin keeps the request, and passes it to the leader
//	Propose    the leader prepares a batch; zab has it appended, and sends it
//	Advance    zab commits what a quorum has flushed
//	apply      every member applies it, and the origin answers
//
// The origin forgets a request only when it has applied as far as the leader
// had come on taking it. After an election it sends what is left again, and the
// new leader drops the repeats by their sequence numbers.
//
// # Bounds
//
//	requests submitted here       by the connections, which stop reading
//	requests passed to a leader   forwardWindow for each origin; the rest wait at the origin
//	batches in a leader's memory  its backlog; it then proposes no more
//	batches sent to a learner     zab's window; the rest are read from the log later
//	reports not yet confirmed     maxUnconfirmed; the oldest is then sent again
package replica
