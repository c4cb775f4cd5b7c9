package main

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/zabra/zabra/benchmarks/internal/fake"
	"github.com/zabra/zabra/wire"
)

func TestInterruptedLoadReportsAndCleansUp(t *testing.T) {
	for _, rate := range []string{"0", "5000"} {
		ctx, interrupt := context.WithCancel(t.Context())
		reads := 0
		server := fake.Start(t, func(op wire.Op, frame []byte) []byte {
			if op == wire.OpGetData {
				if reads++; reads == 100 {
					interrupt()
				}
			}
			return frame
		})
		before := server.Paths()
		var out bytes.Buffer
		args := strings.Fields("--json --nodes 50 --duration 1h --warm-up 0 --mix get=3,churn=1 --rate " + rate + " " + server.Addr)
		if err := runLoad(ctx, args, &out, io.Discard); err != nil {
			t.Fatal(err)
		}
		var result struct {
			Replies int
			Latency map[string]float64 `json:"latency_us"`
		}
		if err := json.Unmarshal(out.Bytes(), &result); err != nil || result.Replies < 100 || result.Latency["p99.9"] <= 0 {
			t.Errorf("printed %s (%v)", &out, err)
		}
		if after := server.Paths(); !slices.Equal(after, before) {
			t.Errorf("left %v, want %v", after, before)
		}
	}
}

func TestBadLoadFlagsNameTheCause(t *testing.T) {
	for args, want := range map[string]string{
		"":                         "at least one server",
		"a:1 --mix put=1":          "get=90,set=10",
		"a:1 --mix get=0":          "get=90,set=10",
		"a:1 --mix get=-1":         "weight of get",
		"a:1 --depth 0":            "depth",
		"a:1 --rate NaN":           "rate",
		"a:1 --rate -5":            "rate",
		"a:1 --per-parent 0":       "--per-parent",
		"a:1 --value-size -1":      "--value-size",
		"a:1 --duration 0":         "duration",
		"a:1 --tls-ca load.go":     "no PEM certificate",
		"a:1 --tls-cert absent.md": "--tls-cert",
	} {
		if _, err := parseLoad(strings.Fields(args), io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want an error about %q", args, err, want)
		}
	}
}
