package prepare

import (
	"github.com/zabra/zabra/internal/opcode"
	"github.com/zabra/zabra/wire"
)

// Vet decides whether a client's write may be passed to ZooKeeper's leader, which a
// malformed one can break. It says for each step whether the reply has a Stat.
func Vet(op wire.Op, body []byte) (withStat []bool, code wire.Code) {
	switch op {
	case wire.OpCloseSession:
		return nil, wire.OK
	case wire.OpReconfig:
		return nil, wire.ErrReconfigDisabled
	}
	if op == OpKeeperMulti || opcode.Of(op).Flag != 0 {
		return nil, wire.ErrUnimplemented
	}
	steps, code := decodeSteps(make([]step, 0, 1), op, body)
	if code == wire.OK && op == wire.OpCreateTTL && !steps[0].mode.HasTTL() {
		return nil, wire.ErrBadArguments // With a negative TTL, ZooKeeper logs what no server can apply.
	}
	for i := range steps {
		withStat = append(withStat, isCreate(steps[i].op) && steps[i].op != wire.OpCreate)
	}
	return withStat, code
}
