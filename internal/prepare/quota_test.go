package prepare

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

func setQuota(path, limits string) []op {
	at := tree.QuotaPath + path
	return []op{create(at), create(at + "/zookeeper_limits").holding(limits), create(at + "/zookeeper_stats").holding("count=0,bytes=0")}
}

func quotaRig(t *testing.T, options Options, limits string) (*rig, *client) {
	r := newRig(t, options)
	c := r.open()
	r.must(c, append([]op{create("/q").holding("12")}, setQuota("/q", limits)...)...)
	return r, c
}

func TestUsageChangesNoVersionAndFiresNoWatch(t *testing.T) {
	const stats = "/zookeeper/quota/q/zookeeper_stats"
	r, c := quotaRig(t, Options{}, "countHardLimit=1") // not enforced by default
	before := r.tree.Peek(stats).Stat()
	events := r.must(c, create("/qq").holding("outside"), create("/q/a").holding("345")).events
	if v := r.tree.Peek(stats); string(v.Data()) != "count=2,bytes=5" || v.Stat() != before || len(events) != 2 {
		t.Errorf("%q, %+v, %v", v.Data(), v.Stat(), events)
	}
	r.must(c, setData(stats, "no numbers here"), remove("/q/a"))
	if data := r.tree.Peek(stats).Data(); string(data) != "count=1,bytes=2" {
		t.Errorf("after a client's nonsense: %q", data)
	}
}

func TestHardQuotasCountWritesInFlight(t *testing.T) {
	r, c := quotaRig(t, Options{EnforceQuota: true}, "count=1,bytes=-1=;byteHardLimit=5;countHardLimit=3")
	r.expect(c, multi(create("/q/a"), create("/q/b"), create("/q/c")), wire.ErrQuotaExceeded)
	r.send(c, multi(create("/q/a"), check("/none")), setData("/q", "12345").at(9)) // Refused, so they cost nothing.
	r.send(c, create("/q/a"), create("/q/b").holding("345"))
	r.expect(c, create("/q/c"), wire.ErrQuotaExceeded)
	r.expect(c, create("/q/b"), wire.ErrNodeExists)
	r.expect(c, setData("/q/a", "6").at(9), wire.ErrQuotaExceeded)
	r.send(c, remove("/q/b"))
	r.must(c, create("/q/c").holding("345"), setData("/q/c", "abc"))
	r.must(c, setData("/zookeeper/quota/q/zookeeper_limits", "countHardLimit=4"), create("/q/d").holding("no byte limit"))
}

func TestOnlyTheNearestQuotaRefuses(t *testing.T) {
	r, c := quotaRig(t, Options{EnforceQuota: true}, "countHardLimit=2")
	r.must(c, setQuota("/q/inner", "countHardLimit=2")...)
	r.must(c, create("/q/inner"), create("/q/inner/a"))
	r.expect(c, create("/q/inner/b"), wire.ErrQuotaExceeded)
	r.expect(c, create("/q/b"), wire.ErrQuotaExceeded)
	r.must(c, remove("/zookeeper/quota/q/zookeeper_limits"), create("/q/b"))
	r.must(c, append(setQuota("", "countHardLimit=0")[1:], create("/the-root-has-none"))...)
}

func TestSoftQuotasWarnAtALimitedRate(t *testing.T) {
	var log strings.Builder
	r, c := quotaRig(t, Options{EnforceQuota: true, Logger: slog.New(slog.NewTextHandler(&log, nil))}, "count=1,bytes=-1")
	for range 15 {
		r.must(c, create("/q/").in(wire.ModeSequential))
		r.now += 1000
	}
	if got := strings.Count(log.String(), `msg="quota exceeded" path=/q`); got != 2 {
		t.Errorf("%d warnings in 15 s:\n%s", got, &log)
	}
}

func TestParseLimits(t *testing.T) {
	for text, want := range map[string]quotaLimits{
		"":                         {limit{-1, -1}, limit{-1, -1}},
		"count=x,=,bytes":          {limit{-1, -1}, limit{-1, -1}},
		" count = 1 , bytes=2\r\n": {limit{1, -1}, limit{2, -1}},
		"count=1,bytes=2=;byteHardLimit=3;countHardLimit=4": {limit{1, 4}, limit{2, 3}},
	} {
		if got := parseLimits([]byte(text)); got != want {
			t.Errorf("%q gives %v", text, got)
		}
	}
}
