package peer

import (
	"bytes"
	"testing"

	"github.com/zabra/zabra/internal/rig/golden"
)

func TestTheHandshakeIsAsDrawn(t *testing.T) {
	h := hello{version: protocolVersion, purpose: forExpress, sasl: true, port: 2888, from: 1, to: 2, ensemble: 99, incarnation: 5}
	golden.BothWays(t, "handshake.hex:express", h, h.append(nil), func(b []byte) (hello, error) { return readHello(bytes.NewReader(b)) })
	w := welcome{level: 2, nonce: 0x0102030405060708}
	golden.BothWays(t, "handshake.hex:welcome", w, w.append(nil), func(b []byte) (welcome, error) { return parseWelcome(b), nil })
}
