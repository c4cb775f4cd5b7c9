package prepare

import (
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// OpRaiseLevel is the leader's own transaction that raises the feature level.
const OpRaiseLevel wire.Op = -14

// Level returns the feature level, as the transactions in flight will leave it.
func (p *Preparer) Level() wire.FeatureLevel { return p.level }

// RaiseLevel lets the transactions after it use a higher level.
func (p *Preparer) RaiseLevel(batch []byte, level wire.FeatureLevel, zxid wire.Zxid, now int64) (extended []byte, taken bool) {
	p.begin(OpRaiseLevel, zxid, now)
	p.level, p.txn.Level = level, level
	p.emit(tree.Effect{Kind: tree.SetFeatureLevel})
	return p.finish(batch)
}
