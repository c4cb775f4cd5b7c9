package peer

import (
	"errors"
	"fmt"
	"strings"

	"github.com/zabra/zabra/wire"
)

// Refusal is why a server that answers at a member's address has no link.
type Refusal uint8

// The refusals that last until an operator acts.
const (
	NotRefused Refusal = iota
	OtherEnsemble
	TheirLevelTooLow
	OurLevelTooLow
)

var errOtherEnsemble = errors.New("another ensemble")

// refusedError is the reason that a peer gave for turning us away.
type refusedError string

func (e refusedError) Error() string { return fmt.Sprintf("it refuses us: %.200q", string(e)) }

func refusalIn(err error) Refusal {
	reason, _ := errors.AsType[refusedError](err)
	switch {
	case errors.Is(err, errOtherEnsemble):
		return OtherEnsemble
	case errors.Is(err, errOutdated):
		return TheirLevelTooLow
	case strings.HasSuffix(string(reason), errOutdated.Error()):
		return OurLevelTooLow
	}
	return NotRefused
}

// Refusal says how our last call to id ended. Calls to us do not count, since
// anyone may claim that id. It never blocks.
func (n *Network) Refusal(id wire.ServerID) Refusal {
	n.mu.Lock()
	defer n.mu.Unlock()
	worst := NotRefused
	for r, refusal := range n.refusals {
		if r.id == id {
			worst = max(worst, refusal)
		}
	}
	return worst
}

func (n *Network) noteRefusal(r route, refusal Refusal) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.dialers[r] != nil {
		n.refusals[r] = refusal
	}
}
