// Package keeper describes how a server tells ClickHouse which of Keeper's
// extensions to ZooKeeper's protocol it has.
package keeper

import (
	"fmt"
	"iter"
	"slices"
	"strings"
)

// Flags is a set of Keeper's feature flags.
type Flags uint16

// Bit n is Keeper's flag n.
const (
	FilteredList Flags = 1 << iota
	MultiRead
	CheckNotExists
	CreateIfNotExists
	RemoveRecursive
	MultiWatches
	CheckStat
	PersistentWatches
	CreateWithStats
	TryRemove
	ListWithStatAndData
	GetChildrenRecursive
	CreateTTL
	MaxRequestSize
	CreateContainer

	AllFlags Flags = 1<<iota - 1
)

var flagNames = []string{
	"filtered_list", "multi_read", "check_not_exists", "create_if_not_exists", "remove_recursive",
	"multi_watches", "check_stat", "persistent_watches", "create_with_stats", "try_remove",
	"list_with_stat_and_data", "get_children_recursive", "create_ttl", "max_request_size", "create_container",
}

// ParseFlag takes Keeper's name for a flag, in either case.
func ParseFlag(name string) (Flags, error) {
	n := slices.Index(flagNames, strings.ToLower(name))
	if n < 0 {
		return 0, fmt.Errorf("has %q, which is none of %s", name, strings.Join(flagNames, ", "))
	}
	return 1 << n, nil
}

// Has reports whether all of wanted are set.
func (f Flags) Has(wanted Flags) bool { return f&wanted == wanted }

// All yields the name of every flag that Keeper has, in its order, and whether it is set.
func (f Flags) All() iter.Seq2[string, bool] {
	return func(yield func(string, bool) bool) {
		for n, name := range flagNames {
			if !yield(name, f.Has(1<<n)) {
				return
			}
		}
	}
}

// APIVersion is what clients that know no flags go by. Version n promises the first n flags.
func (f Flags) APIVersion() int {
	switch {
	case f.Has(FilteredList | MultiRead):
		return 2
	case f.Has(FilteredList):
		return 1
	}
	return 0
}
