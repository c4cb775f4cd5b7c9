package control

import (
	"fmt"
	"math"
	"net/netip"
	"strings"
	"testing"
	"time"
)

func TestTargetsHaveOneSpelling(t *testing.T) {
	for text, want := range map[string]string{
		" 10.0.0.7\r\n": "10.0.0.7", "ip:10.0.0.7/32": "10.0.0.7", "10.0.0.7/24": "10.0.0.0/24", "::ffff:10.0.0.7": "10.0.0.7",
		"FE80::1%eth0": "fe80::1", "::/0": "::/0", "/app/": "/app", "/": "/", "x509:CN=a b,O=c": "x509:CN=a b,O=c",
		"": "", "10.0.0": "", "10.0.0.7/33": "", "ip:zk1": "", "/a//b": "", "digest:": "", "digest:a:secret": "", "world:anyone": "", "sasl:a\x1b": "",
	} {
		target, err := ParseTarget(text)
		if target.String() != want || (err != nil) != (want == "") || err != nil && strings.Contains(err.Error(), "secret") {
			t.Errorf("%q gives %q and %v, want %q", text, target, err, want)
		}
	}
}

func TestSurveyFindsTheHeavyAmongAnyNumber(t *testing.T) {
	s := NewSurvey()
	const events, heavyShare = 400_000, 4
	for i := range events {
		if times := s.Pick(0); times > 0 && i%heavyShare == 0 {
			s.CountPath("/app/hot/node", Load{Reads: 1}, times)
		} else if times > 0 {
			s.CountPath(fmt.Sprint("/app/", i), Load{Reads: 1}, times)
		}
	}
	s.seconds = 1
	if kept := len(s.subtrees[1]); kept > 2*tableRows {
		t.Errorf("a table has %d rows", kept)
	}
	for depth, want := range map[int]Row{
		1: {Name: "/app", Load: Load{Reads: events}}, 2: {Name: "/app/hot", Load: Load{Reads: events / heavyShare}},
		MaxDepth: {Name: "/app/hot/node", Load: Load{Reads: events / heavyShare}},
	} {
		if got := s.Traffic(depth).Subtrees[0]; got.Name != want.Name || math.Abs(got.Reads/want.Reads-1) > 0.15 {
			t.Errorf("at depth %d the first row is %+v, want about %+v", depth, got, want)
		}
	}
}

func TestClientsThatGiveUpLeaveABoundedDebt(t *testing.T) {
	limit := Rule{Kind: Limit, Target: "10.0.0.0/24", Writes: 1}
	set, client := (*Set)(nil).Replace(Rules{limit}), Client{Addr: netip.MustParseAddr("10.0.0.7")}
	pay := func(write bool) (time.Duration, bool) {
		bill := set.BillFor(client)
		bill.Add("/a", write, nil)
		return bill.Pay(false)
	}
	for range 1000 {
		pay(true)
	}
	set = set.Replace(Rules{{Kind: Ban, Target: "10.1.0.0/16"}, limit})
	if debt := set.All()[1].writes.debt(time.Now(), 1); debt <= 0 || debt > queueLength+time.Second {
		t.Errorf("the debt is %v", debt)
	}
	if wait, paid := pay(false); wait != 0 || !paid {
		t.Errorf("under a limit on writes, a read waits %v", wait)
	}
}

func TestRequestBehindALongQueueIsOneHit(t *testing.T) {
	rules := (*Set)(nil).Replace(Rules{{Kind: Limit, Target: "/a", Reads: 0.01}})
	bill := rules.BillFor(Client{})
	bill.Add("/a", false, nil)
	bill.Pay(false)
	bill.Pay(false) // It waits for no debt, and leaves one.
	for _, again := range []bool{false, true} {
		if _, paid := bill.Pay(again); paid || rules.All()[0].Hits.Load() != 1 {
			t.Errorf("paid: %v, with %d hits", paid, rules.All()[0].Hits.Load())
		}
	}
}
