// Package tree holds the replicated state: znodes and sessions, the
// transactions that change them, and their form in a snapshot.
//
// # Writing
//
// A Txn is a list of absolute effects, with its zxid and time already fixed.
// Apply decides nothing, so every member reaches the same state. It takes the
// apply lock, locks every shard that the transaction touches, makes the changes,
// tells the Observer, publishes the zxid, and only then unlocks.
//
// # Reading
//
// View holds one shard's read lock and allocates nothing. Freeze holds the apply
// lock, for reads that span nodes. The lock order is apply, shard, and then
// whatever the Observer takes. The Peek methods take no lock, and are for the
// caller of Apply, between two calls. A Moment serves a read that is too long for Freeze.
//
// A node's data and ACL are replaced and never changed, so a reader may keep them.
//
// # Snapshots
//
// A Copier encodes the tree in pieces while transactions go on. If Applied was S
// before NewCopier and E after the last piece, then a Loader that is given the
// pieces and the transactions in (S, E] builds exactly the tree at E. Child
// indexes, the owners' lists of ephemerals, quota usage and the digest are
// derived, and rebuilt by the Loader.
package tree
