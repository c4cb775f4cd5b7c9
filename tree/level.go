package tree

import (
	"math"

	"github.com/zabra/zabra/internal/feature"
	"github.com/zabra/zabra/wire"
)

// FeatureLevel returns the ensemble's level, which is 1 until a transaction raises it.
func (t *Tree) FeatureLevel() wire.FeatureLevel {
	t.applying.Lock()
	defer t.applying.Unlock()
	return t.level
}

func (t *Tree) setLevel(level wire.FeatureLevel) {
	t.digest += levelDigest(level) - levelDigest(t.level)
	t.level = level
}

// levelDigest is 0 for the first level, whose members know of no other.
func levelDigest(level wire.FeatureLevel) uint64 { return mix(0, uint64(level-feature.Base)) }

func (d *decoder) level() wire.FeatureLevel {
	return wire.FeatureLevel(d.numWithin(int64(feature.Base)+1, math.MaxInt32))
}
