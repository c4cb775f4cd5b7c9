package conn

import (
	"github.com/zabra/zabra/internal/feature"
	"github.com/zabra/zabra/internal/keeper"
)

// Keeper reports whether this server answers as ClickHouse Keeper does now, and
// with which flags. It takes no lock.
func (h *Hub) Keeper() (flags keeper.Flags, on bool) {
	if !h.options.Keeper {
		return 0, false
	}
	if t := h.tree.Load(); t == nil || t.FeatureLevel() < feature.Keeper || h.options.Seated != nil && h.options.Seated() {
		return 0, false
	}
	return h.options.KeeperFlags, true
}
