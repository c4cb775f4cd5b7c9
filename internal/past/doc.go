// Package past is the kept history: the log and the snapshots that the store has
// purged, and the questions that they answer together with what it still has.
//
// Keeping costs a write nothing. The store shows a [Keeper] each file that it is
// about to remove, and the Keeper makes a hard link. Later, at a small share of a
// core, it compresses segments, thins out snapshots and drops the oldest. The
// directories are its only state, so a crash at any point loses at most some files,
// and that shows as a gap. No failure here reaches the store.
//
// A span is a snapshot and the unbroken log after it. A [Reader] replays the part
// of a span that concerns one path or subtree, and holds nothing else in memory.
package past
