package load

import (
	"errors"
	"fmt"
	"math/bits"

	"github.com/zabra/zabra/wire"
)

// Mix gives each operation's weight, by the names in operations.
type Mix map[string]int

var operations = []struct {
	name string
	op   wire.Op
}{
	{"get", wire.OpGetData},
	{"set", wire.OpSetData},
	{"exists", wire.OpExists},
	{"children", wire.OpGetChildren},
	{"churn", wire.OpCreate}, // Creates the session's own ephemeral node and deletes it, in turn.
	{"list", wire.OpGetChildren2},
	{"multi", wire.OpMulti},
}

// Writes returns a mix of setData and getData.
func Writes(percent int) Mix { return Mix{"get": 100 - percent, "set": percent} }

const maxWeight = 10_000

// urn returns each opcode as many times as its weight.
func (m Mix) urn() ([]wire.Op, error) {
	var urn []wire.Op
	known := 0
	for _, operation := range operations {
		weight, ok := m[operation.name]
		if weight < 0 || weight > maxWeight {
			return nil, fmt.Errorf("the weight of %s must be between 0 and %d", operation.name, maxWeight)
		}
		if ok {
			known++
		}
		for range weight {
			urn = append(urn, operation.op)
		}
	}
	if known < len(m) || len(urn) == 0 {
		return nil, errors.New("a mix gives weights to get, set, exists, children, list, churn and multi, such as get=90,set=10")
	}
	return urn, nil
}

// script is one session's endless sequence of requests. Its sender and its
// receiver each run a copy, so they need share no queue.
type script struct {
	urn     []wire.Op
	nodes   int
	state   uint64
	xid     wire.Xid
	created bool
	// What the last two multis created.
	latest, previous pair
}

// next returns the next request, and a random number for its value.
func (s *script) next() (op wire.Op, node int, nonce uint64) {
	s.state++
	s.xid = (s.xid + 1) & (1<<31 - 1) // Negative xids are reserved.
	nonce = scramble(s.state)
	choice, rest := bits.Mul64(nonce, uint64(len(s.urn)))
	picked, _ := bits.Mul64(rest, uint64(s.nodes))
	if op = s.urn[choice]; op == wire.OpCreate {
		if s.created {
			op = wire.OpDelete
		}
		s.created = !s.created
	} else if op == wire.OpMulti {
		s.previous, s.latest = s.latest, pair{s.latest.nth + 1, int(picked)}
	}
	return op, int(picked), nonce
}
