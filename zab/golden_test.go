package zab

import (
	"bytes"
	"testing"

	"github.com/zabra/zabra/internal/rig/golden"
	"github.com/zabra/zabra/wire"
)

func TestMessagesAreAsDrawn(t *testing.T) {
	last, fingerprint := wire.NewZxid(3, 7), Batch{Payload: bytes.Repeat([]byte("x"), 100)}.Fingerprint()
	for name, m := range map[string]message{
		"trunc":    {kind: kindTrunc, zxid: last, committed: wire.NewZxid(3, 5)},
		"position": {kind: kindPosition, zxid: last, number: uint64(fingerprint)},
	} {
		m.attempt, m.payload = 6, []byte{}
		golden.BothWays(t, "messages.hex:"+name, m, m.appendHeader(nil), decodeMessage)
	}
	s := status{
		role: following, leader: 3, attempt: 6, rank: rank{epoch: 3, last: last, id: 1}, mayLead: true, accepted: 4,
		ensemble: 99, founded: true, membership: wire.NewZxid(2, 1), roster: []wire.ServerID{3}, fingerprint: fingerprint,
	}
	golden.BothWays(t, "messages.hex:status", s, s.append(nil), func(b []byte) (status, error) { return decodeStatus(1, b) })
}
