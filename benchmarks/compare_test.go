package main

import (
	"io"
	"strings"
	"testing"
)

func TestOnlyAWholeAndFairRunIsPublished(t *testing.T) {
	for args, want := range map[string]bool{
		"":           true,
		"--round 5s": true,
		"reads":      false,
		"standalone ensemble network size scaling settings history soak": true,
		"--server bin/zabra":        true,
		"--quick":                   false,
		"--only Zabra":              false,
		"--server-arg=--sync=off":   false,
		"--results /elsewhere.json": false,
	} {
		o, err := parseCompare(strings.Fields(args), io.Discard)
		if err != nil || o.publish != want {
			t.Errorf("%q: publish is %v, with %v", args, o.publish, err)
		}
	}
}
