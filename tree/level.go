package tree

import (
	"math"

	"github.com/zabra/zabra/internal/feature"
	"github.com/zabra/zabra/wire"
)

// FeatureLevel returns the ensemble's level, which is 1 until a transaction raises it. It takes no lock.
func (t *Tree) FeatureLevel() wire.FeatureLevel {
	return feature.Base + wire.FeatureLevel(t.raised.Load())
}

func (t *Tree) setLevel(level wire.FeatureLevel) {
	t.digest += levelDigest(level) - levelDigest(t.FeatureLevel())
	t.raised.Store(int32(level - feature.Base))
}

// levelDigest is 0 for the first level, whose members know of no other.
func levelDigest(level wire.FeatureLevel) uint64 { return mix(0, uint64(level-feature.Base)) }

func (d *decoder) level() wire.FeatureLevel {
	return wire.FeatureLevel(d.numWithin(int64(feature.Base)+1, math.MaxInt32))
}
