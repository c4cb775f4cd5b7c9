package control

import (
	"bytes"
	"os"
	"slices"
	"testing"
)

func TestStoredRulesStillOpen(t *testing.T) {
	stored, err := os.ReadFile("testdata/rules.json")
	if err != nil {
		t.Fatal(err)
	}
	want := Rules{
		{Kind: Limit, Target: "10.0.0.0/24", Reads: 1000, Writes: 0.5, Bytes: 1 << 20, Since: 1000},
		{Kind: Limit, Target: "/jobs", Writes: 50, Since: 2000},
		{Kind: Ban, Target: "digest:batch", Since: 3000, Until: 603000},
		{Kind: Drain, Target: "2", Since: 4000, Until: 34000},
	}
	if got, err := Decode(stored); err != nil || !slices.Equal(got, want) {
		t.Errorf("decoded %+v, %v", got, err)
	}
	if got, err := want.Encode(); err != nil || !bytes.Equal(got, stored) {
		t.Errorf("encoded %s, %v", got, err)
	}
}
