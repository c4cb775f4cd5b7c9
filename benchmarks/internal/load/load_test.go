package load

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zabra/zabra/benchmarks/internal/fake"
	"github.com/zabra/zabra/benchmarks/internal/raw"
	"github.com/zabra/zabra/wire"
)

var everything = Mix{"get": 1, "set": 1, "exists": 1, "children": 1, "list": 1, "churn": 1, "multi": 1}

func prepared(t *testing.T, valueSize int, tamper fake.Tamper) (raw.Servers, *Dataset) {
	servers, data := raw.At(fake.Start(t, tamper).Addr), NewDataset(25, 10, valueSize)
	if err := data.Create(t.Context(), servers); err != nil {
		t.Fatal(err)
	}
	return servers, data
}

func TestRightRepliesPass(t *testing.T) {
	for _, size := range []int{0, 1, 17, 100, 300_000} {
		servers, data := prepared(t, size, nil)
		for _, rate := range []float64{0, 2000} {
			spec := Spec{Sessions: 3, Depth: 5, Rate: rate, Mix: everything, Duration: 20 * time.Millisecond}
			result, err := Run(t.Context(), servers, data, spec)
			if err != nil || rate > 0 && result.Replies() != 40 {
				t.Errorf("size %d, rate %v: %d replies, %v", size, rate, result.Replies(), err)
			}
		}
		if err := data.ReadAll(t.Context(), servers); err != nil {
			t.Errorf("size %d: %v", size, err)
		}
	}
}

func TestWrongReplyEndsTheRun(t *testing.T) {
	const xid, zxid, code, body = 4, 8, 16, 20
	put := func(offset int, b ...byte) func([]byte) []byte {
		return func(frame []byte) []byte { copy(frame[offset:], b); return frame }
	}
	flip := func(offset int) func([]byte) []byte {
		return func(frame []byte) []byte { frame[offset] ^= 1; return frame }
	}
	for name, c := range map[string]struct {
		op    wire.Op
		spoil func(frame []byte) []byte
		want  string
	}{
		"xid":          {wire.OpGetData, flip(xid + 3), "xid"},
		"zxid":         {wire.OpGetData, put(zxid, make([]byte, 8)...), "went back"},
		"code":         {wire.OpSetData, put(code, wire.AppendInt32(nil, wire.ErrNoAuth)...), wire.ErrNoAuth.Error()},
		"nonce":        {wire.OpGetData, flip(body + 4), "never written"},
		"noise":        {wire.OpGetData, flip(body + 4 + 49), "never written"},
		"filler":       {wire.OpGetData, flip(body + 4 + 99), "never written"},
		"another node": {wire.OpGetData, put(body+4, AppendValue(nil, 100, 26, 7)...), "never written"},
		"dataLength":   {wire.OpExists, flip(body + 55), "dataLength"},
		"mzxid":        {wire.OpSetData, put(body+8, make([]byte, 8)...), "mzxid"},
		"children":     {wire.OpGetChildren, func(f []byte) []byte { return wire.EndFrame(wire.AppendInt32(f[:body], int32(0)), 0) }, "children"},
		"numChildren":  {wire.OpGetChildren2, func(f []byte) []byte { return flip(len(f) - 9)(f) }, "numChildren"},
		"failed multi": {wire.OpMulti, put(body, wire.AppendInt32(nil, wire.OpError)...), "part 0"},
		"multi's path": {wire.OpMulti, flip(body + 9 + 4 + 1), "it created"},
		"cut short":    {wire.OpExists, func(f []byte) []byte { return wire.EndFrame(f[:len(f)-1], 0) }, "wrong reply"},
		"too long":     {wire.OpGetData, func(f []byte) []byte { return wire.EndFrame(append(f, 0), 0) }, "wrong length"},
	} {
		for _, rate := range []float64{0, 20_000} {
			t.Run(name, func(t *testing.T) {
				seen := 0
				servers, data := prepared(t, 100, func(op wire.Op, frame []byte) []byte {
					if op == c.op {
						if seen++; seen == 20 {
							return c.spoil(frame)
						}
					}
					return frame
				})
				_, err := Run(t.Context(), servers, data, Spec{Sessions: 2, Depth: 4, Rate: rate, Mix: everything, Duration: time.Minute})
				if err == nil || !strings.Contains(err.Error(), c.want) {
					t.Errorf("got %v, want an error about %q", err, c.want)
				}
			})
		}
	}
}

func TestMultisLeaveNothingBehind(t *testing.T) {
	server := fake.Start(t, nil)
	servers, data := raw.At(server.Addr), NewDataset(25, 10, 100)
	if err := data.Create(t.Context(), servers); err != nil {
		t.Fatal(err)
	}
	before := server.Paths()
	result, err := Run(t.Context(), servers, data, Spec{Sessions: 2, Depth: 4, Rate: 2000, Mix: Mix{"multi": 1}, Duration: 10 * time.Millisecond})
	if err != nil || result.Replies() != 20 || !slices.Equal(server.Paths(), before) {
		t.Errorf("%d multis gave %v and left %v", result.Replies(), err, server.Paths())
	}
}

func TestAListingHasEachChildOnceInAnyOrder(t *testing.T) {
	data := NewDataset(3, 3, 0)
	data.PadNames(13)
	const a, b, c, visitor = "0000000000000", "0000000000001", "0000000000002", TransientPrefix + "of-some-session"
	// Every case but the first follows a right listing, which is then remembered.
	for _, test := range []struct {
		names []string
		right bool
	}{
		{[]string{a, b, c}, true}, {[]string{a, b, c}, true}, {[]string{c, a, b}, true}, {[]string{visitor, b, visitor + "2", a, c}, true},
		{[]string{a, b}, false}, {[]string{a, b, b}, false}, {[]string{b, b, b}, false}, {[]string{a, b, visitor}, false},
		{[]string{a, b, "1000000000002"}, false}, {[]string{c, a, b, "stranger"}, false},
	} {
		body := wire.NewDecoder(wire.AppendStat(wire.AppendStrings(nil, test.names), &wire.Stat{NumChildren: int32(len(test.names))}))
		if transient, err := data.CheckListing(0, &body); (err == nil) != test.right || test.right && transient != len(test.names)-3 {
			t.Errorf("%q: %d transient, %v", test.names, transient, err)
		}
	}
}

// A closed loop would book the stall to the one request in flight. A slow
// machine only adds latency, so it cannot fail this test.
func TestOpenLoopShowsAStall(t *testing.T) {
	const stall = 400 * time.Millisecond
	stalled := false
	servers, data := prepared(t, 100, func(op wire.Op, frame []byte) []byte {
		if op == wire.OpGetData && !stalled {
			stalled = true
			time.Sleep(stall)
		}
		return frame
	})
	result, err := Run(t.Context(), servers, data, Spec{Sessions: 2, Depth: 1, Rate: 4000, Mix: Writes(0), Duration: stall})
	if err != nil {
		t.Fatal(err)
	}
	if result.Replies() != 1600 || result.Percentile(50) < stall*4/10 {
		t.Errorf("got %d replies with a median of %v, want 1600 and half of %v", result.Replies(), result.Percentile(50), stall)
	}
}

func TestRemoveUndoesAnInterruptedCreate(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	creates := 0
	server := fake.Start(t, func(_ wire.Op, frame []byte) []byte {
		if creates++; creates == 30 {
			cancel()
		}
		return frame
	})
	servers, data, before := raw.At(server.Addr), NewDataset(10_000, 1000, 4000), server.Paths()
	if err := data.Create(ctx, servers); err == nil || len(server.Paths()) < 20 {
		t.Fatalf("Create gave %v and %d nodes, want it interrupted part way", err, len(server.Paths()))
	}
	if err := data.Remove(servers); err != nil || !slices.Equal(server.Paths(), before) {
		t.Errorf("Remove gave %v and left %v", err, server.Paths())
	}
}

func TestRemoveSparesARootThatWasTaken(t *testing.T) {
	server := fake.Start(t, nil)
	servers, data := raw.At(server.Addr), NewDataset(1, 1, 1)
	data.root = "/theirs"
	if err := data.Create(t.Context(), servers); err == nil {
		t.Fatal("Create took over an existing node")
	}
	if err := data.Remove(servers); err != nil || !slices.Contains(server.Paths(), "/theirs") {
		t.Errorf("Remove gave %v and left %v", err, server.Paths())
	}
}

func TestARequestAllocatesNothing(t *testing.T) {
	data := NewDataset(10_000, 1000, 100)
	data.Canned = true
	urn, _ := everything.urn()
	s := stream{data: data, sending: script{urn: urn, nodes: data.Nodes}, checker: checker{data: data}}
	frame := make([]byte, wire.ReplyHeaderSize)
	frame = wire.AppendStat(wire.AppendBuffer(frame, AppendValue(nil, 100, 0, 1)), &wire.Stat{DataLength: 100})
	// The count is of the whole process, so many runs round other goroutines' few away.
	allocations := testing.AllocsPerRun(200, func() {
		for range 100 {
			s.out = s.out[:0]
			s.appendRequest()
			var reply raw.Reply
			reply.Parse(frame)
			if err := s.checker.check(wire.OpGetData, 0, &reply); err != nil {
				t.Fatal(err)
			}
		}
	})
	if allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func TestScriptFollowsTheMixAndPicksUniformly(t *testing.T) {
	urn, _ := Writes(10).urn()
	s, writes, picks := script{urn: urn, nodes: 10}, 0, make([]int, 10)
	for range 100_000 {
		op, node, _ := s.next()
		if picks[node]++; op == wire.OpSetData {
			writes++
		}
	}
	if counts := append(picks, writes); slices.Min(counts) < 9500 || slices.Max(counts) > 10_500 {
		t.Errorf("picks %v and %d writes, want about 10,000 of each", picks, writes)
	}
}

func TestHalfOfAValueIsRandom(t *testing.T) {
	a, b := AppendValue(nil, 100, 1, scramble(1)), AppendValue(nil, 100, 1, scramble(2))
	if len(a) != 100 || !bytes.Equal(a[50:], b[50:]) || bytes.Contains(b, a[40:48]) {
		t.Errorf("got %x and %x", a, b)
	}
}
