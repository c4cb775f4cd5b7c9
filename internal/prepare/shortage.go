package prepare

import (
	"slices"

	"github.com/zabra/zabra/internal/opcode"
	"github.com/zabra/zabra/wire"
)

// ErrShortage answers a write for which there is no room. Every client knows this code,
// and none retries it. QuotaExceeded would say more, but kazoo 2.8 stops at it and loses its session.
const ErrShortage = wire.ErrSystem

// Shortage says what the ensemble has run out of.
type Shortage struct {
	Disk   bool // refuses writes that do more than delete
	Memory bool // refuses writes that grow the tree
}

// SetShortage holds for the writes that are prepared from now on.
func (p *Preparer) SetShortage(s Shortage) { p.shortage = s }

// nodeWeight stands for what a node costs besides its path and data.
const nodeWeight = 100

func weight(path string, dataSize int32) int64 {
	return nodeWeight + int64(len(path)) + int64(dataSize)
}

func aclWeight(acl []wire.ACL) (bytes int64) {
	for _, entry := range acl {
		bytes += int64(len(entry.Scheme) + len(entry.ID))
	}
	return bytes
}

// refuseForShortage comes after every other check, so that a create of what
// exists still says so. It returns the step to blame, or -1.
func (p *Preparer) refuseForShortage() (blamed int) {
	if p.shortage.Disk || p.shortage.Memory && p.growth > 0 {
		return slices.IndexFunc(p.steps, addsData)
	}
	return -1
}

func addsData(s step) bool { return !opcode.Of(s.op).Is(opcode.Deletes | opcode.Checks) }

// NeedsDisk reports whether a client's write is one that a full disk refuses.
func NeedsDisk(op wire.Op, body []byte) bool {
	steps, _ := decodeSteps(make([]step, 0, 1), op, body)
	return slices.ContainsFunc(steps, addsData)
}
