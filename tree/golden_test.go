package tree

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zabra/zabra/internal/rig/golden"
)

func TestRecordsOfLevel2AreAsDrawn(t *testing.T) {
	drawn := golden.Bytes(t, "piece-v2.hex")
	reserved, _ := New(Options{Shards: 1}).NewCopier().Next(nil)
	loader := NewLoader(Options{Shards: 1})
	if err := loader.LoadPiece(slices.Concat(drawn, reserved)); err != nil {
		t.Fatal(err)
	}
	loaded, err := loader.Finish(1)
	if err != nil {
		t.Fatal(err)
	}
	want := Session{ID: 7, Timeout: -time.Millisecond, Password: [...]byte{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16}, Owner: 3, Seq: 4}
	if got, _ := loaded.Session(7); got != want || loaded.FeatureLevel() != 2 || !strings.HasSuffix(loaded.clients()[7], "ann") {
		t.Errorf("loaded %+v of the client %q, at level %d", got, loaded.clients()[7], loaded.FeatureLevel())
	}
	if again, _ := loaded.NewCopier().Next(nil); !bytes.HasPrefix(again, drawn) {
		t.Errorf("copied as %x", again)
	}
}
