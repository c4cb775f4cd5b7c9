package disk

import (
	"slices"
	"testing"

	"github.com/zabra/zabra/internal/rig/golden"
	"github.com/zabra/zabra/internal/store"
	"github.com/zabra/zabra/wire"
)

func TestTheReplicationStateIsAsDrawn(t *testing.T) {
	state, files, err := decodeState(store.State{Replica: golden.Bytes(t, "state.hex")})
	if err != nil || state.Ensemble != 99 || !slices.Equal(state.Roster, []wire.ServerID{1, 2}) ||
		files.Given.Text() != "server.1=a:1:2:participant\nversion=0" || files.Rewritten.Text() != "server.1=b:1:2:participant\nversion=0" {
		t.Errorf("decoded %+v, %+v, %v", state, files, err)
	}
	golden.Expect(t, "state.hex", encodeState(state, files, store.State{}).Replica)
}
