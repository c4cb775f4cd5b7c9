// Package zab is ZooKeeper Atomic Broadcast as a state machine. It orders
// opaque batches of transactions across an ensemble, and knows nothing of
// sockets, files, goroutines, clocks or znodes, so any run can be replayed.
//
// # The caller's duties
//
//  1. Keep one ordered, reliable link to each peer, detect its failure, and
//     report [Node.LinkUp], [Node.Receive] and [Node.LinkDown].
//  2. Call [Node.Tick] about every 50 ms.
//  3. Flush what [BaseHost.Append] was given, in the background, and report
//     [Node.Flushed]. Report the end of the other work that an [AsyncHost] begins.
//  4. After any group of those calls, call [Node.Advance], and then apply the
//     log as far as [Node.Committed].
//  5. After a storage error, send and apply nothing more, and discard the Node.
//
// A Node is not safe for concurrent use, and a host must not call back into it,
// except for [Node.Committed] and [Node.AwaitDisk].
//
// # The phases
//
// Election only nominates. Every member tells its peers what it is doing and
// how much history it has. One that sees a quorum of leaderless voters, none
// ahead of it, stands; the others follow it. There are no rounds to time out.
//
// Discovery makes it safe: a quorum promises a new epoch, which fences every
// earlier leader. The candidate's whole log is the epoch's initial history.
//
// Synchronization brings each learner to that history, by DIFF, TRUNC,
// TRUNC+DIFF or SNAP. A learner makes the history durable, then the epoch, and
// only then acknowledges. A quorum of those establishes the leader.
//
// Broadcast streams batches without waiting for earlier ones. Acknowledgements
// and commits are cumulative. Every learner is fed from the log, so a slow one
// costs the leader no memory. A member without a vote gets committed batches only.
//
// A batch may change the voters. From when it is appended until it is known to
// be committed, every decision needs a quorum of both the old and the new.
package zab
