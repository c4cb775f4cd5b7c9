package tree

import "slices"

const (
	// viewAttempts is how often ViewAll gives way to a transaction before it makes the next one wait.
	viewAttempts = 4
	// mostViewedApart is the number of paths from which nearly every transaction would meet one of their shards.
	mostViewedApart = 1024
)

// ViewAll runs f with a view of each path, all of one moment. As a rule it holds
// only their shards, so that it and the transactions that touch none of them do not
// wait for each other. Of the tree's methods f may call only Applied, and it must not release the views.
func (t *Tree) ViewAll(paths []string, f func([]View)) {
	views := make([]View, 0, len(paths))
	if len(paths) <= mostViewedApart {
		for few := range slices.Chunk(paths, PrefetchWidth) {
			t.Prefetch(few)
		}
		for range viewAttempts {
			if t.tryViewAll(paths, views, f) {
				return
			}
		}
	}
	t.Freeze(func() {
		for _, path := range paths {
			views = append(views, t.View(path))
			views[len(views)-1].Release()
		}
		f(views)
	})
}

// tryViewAll never waits while it holds a shard, since the applier takes them in any order.
func (t *Tree) tryViewAll(paths []string, views []View, f func([]View)) (done bool) {
	for _, path := range paths {
		if path == "" {
			path = "/"
		}
		hash := t.hasher.hash(path)
		s := t.shard(hash)
		if !s.mu.TryRLock() {
			releaseAll(views)
			t.View(path).Release() // Waits for the transaction.
			return false
		}
		views = append(views, View{node: s.find(hash, path), shard: s})
	}
	defer releaseAll(views)
	f(views)
	return true
}

func releaseAll(views []View) {
	for _, v := range views {
		v.Release()
	}
}
