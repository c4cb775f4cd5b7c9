package prepare

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/zabra/zabra/internal/feature"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

func (r *rig) allowSteps() *rig {
	r.took(r.RaiseLevel(nil, feature.SteppedClose, r.zxid+1, r.now))
	return r
}

// own leaves the creation of some ephemerals in flight.
func (r *rig) own(c *client, prefix string, nodes int) {
	for i := range nodes {
		r.send(c, create(fmt.Sprintf("%s%04d", prefix, i)).in(wire.ModeEphemeral))
	}
}

// marked returns a session that has asked to close, with /e0000 to /e0004 to go in steps of two.
func marked(t *testing.T) (*rig, *client) {
	r := newRig(t, Options{StepNodes: 2}).allowSteps()
	c := r.open()
	r.own(c, "/e", 5)
	r.send(c, closeSession)
	return r, c
}

func (r *rig) step() {
	r.Helper()
	if !r.CanContinueEnding() {
		r.Fatal("no step is due")
	}
	r.took(r.ContinueEnding(nil, r.zxid+1, r.now))
	if r.CanContinueEnding() {
		r.Fatal("a step is due while one is in flight")
	}
}

// finishEnding returns how many nodes each transaction deletes, from the last in flight to the close.
func (r *rig) finishEnding(c *client) (deletions []int, last tree.Txn) {
	r.Helper()
	for {
		last = r.drain().txn
		deleted := slices.DeleteFunc(slices.Clone(last.Effects), func(e tree.Effect) bool { return e.Kind != tree.Delete })
		deletions = append(deletions, len(deleted))
		record, exists := r.tree.Session(c.id)
		if last.Op == wire.OpCloseSession && !exists && !r.CanContinueEnding() {
			return deletions, last
		}
		if last.Op != OpEndSession || last.Session != c.id || last.Conn != 0 || last.Seq != 0 || !IsEnding(record) {
			r.Fatalf("op %d of connection %d leaves the session as %+v", last.Op, last.Conn, record)
		}
		r.step()
	}
}

func TestSessionEndsInBoundedTransactions(t *testing.T) {
	long := "/" + strings.Repeat("x", stepPathBytes/4)
	for name, test := range map[string]struct {
		prefix              string
		nodes               int
		baseLevel, inFlight bool
		want                []int
	}{
		"as many as fit in one": {prefix: "/e", nodes: 2048, want: []int{2048}},
		"one more":              {prefix: "/e", nodes: 2049, want: []int{0, 2048, 1}},
		"creations in flight":   {prefix: "/e", nodes: 4100, inFlight: true, want: []int{0, 2048, 2048, 4}},
		"long paths":            {prefix: long, nodes: 9, want: []int{0, 4, 4, 1}},
		"below the level":       {prefix: "/e", nodes: 4100, baseLevel: true, want: []int{4100}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, Options{})
			if !test.baseLevel {
				r.allowSteps()
			}
			c := r.open()
			if r.own(c, test.prefix, test.nodes); !test.inFlight {
				r.drain()
			}
			r.send(c, closeSession)
			deletions, last := r.finishEnding(c)
			if !slices.Equal(deletions, test.want) || r.tree.Peek("/").NumChildren() != 1 {
				t.Errorf("deletions %v, want %v", deletions, test.want)
			}
			if last.Conn != c.conn || last.Seq != c.seq {
				t.Errorf("the close answers write %d of connection %d", last.Seq, last.Conn)
			}
		})
	}
}

func TestExpiryEndsInStepsAndAnswersNobody(t *testing.T) {
	r := newRig(t, Options{StepNodes: 2}).allowSteps()
	c := r.open()
	r.own(c, "/e", 3)
	r.took(r.Expire(nil, c.id, r.zxid+1, r.now))
	if deletions, last := r.finishEnding(c); !slices.Equal(deletions, []int{0, 2, 1}) || last.Conn != 0 {
		t.Errorf("deletions %v, for connection %d", deletions, last.Conn)
	}
}

func TestMarkedSessionIsOver(t *testing.T) {
	for name, then := range map[string]func(*rig) *rig{
		"mark in flight": func(r *rig) *rig { return r },
		"mark applied":   func(r *rig) *rig { r.drain(); return r },
		"next leader":    (*rig).successor,
	} {
		t.Run(name, func(t *testing.T) {
			r, c := marked(t)
			r = then(r)
			if r.submit(c.next(create("/late"))) {
				t.Error("it writes")
			}
			if r.took(r.Expire(nil, c.id, r.zxid+1, r.now)) {
				t.Error("it ends twice")
			}
			r.resume(c, c.password())
			if code := r.drain().txn.Code; code != wire.ErrSessionExpired {
				t.Errorf("resuming it gives %v", code)
			}
		})
	}
}

// successor is the next leader, once all in flight is applied.
func (r *rig) successor() *rig {
	r.drain()
	next := rigOn(r.TB, r.tree, r.options)
	next.conns = r.conns
	return next
}

func TestNextLeaderFinishesAnEnding(t *testing.T) {
	r, c := marked(t)
	r.drain()
	r.step()
	r = r.successor()
	r.TakeOverEnding(c.id)
	r.step()
	if deletions, last := r.finishEnding(c); !slices.Equal(deletions, []int{2, 1}) || last.Conn != 0 {
		t.Errorf("deletions %v, for connection %d", deletions, last.Conn)
	}
}

func TestEndingSparesWhatOthersHaveReplaced(t *testing.T) {
	r, c := marked(t)
	other := r.open()
	r.drain()
	r.send(other, remove("/e0000"), create("/e0000").in(wire.ModeEphemeral), remove("/e0002"), create("/e0002"), remove("/e0003"))
	r.step()
	r.send(other, create("/e0001"))
	if code := r.drain().txn.Code; code != wire.OK {
		t.Errorf("creating a node that a step in flight deletes gives %v", code)
	}
	r.step()
	r.finishEnding(c)
	for i, want := range []bool{true, true, true, false, false} {
		if path := fmt.Sprint("/e000", i); r.tree.Peek(path).Exists() != want {
			t.Errorf("%s exists: %v", path, !want)
		}
	}
}

func TestEachStepRefundsQuota(t *testing.T) {
	r, other := quotaRig(t, Options{EnforceQuota: true, StepNodes: 2}, "countHardLimit=6")
	c := r.allowSteps().open()
	r.own(c, "/q/e", 5)
	r.send(c, closeSession)
	r.expect(other, create("/q/a"), wire.ErrQuotaExceeded)
	r.step()
	r.must(other, multi(create("/q/a"), create("/q/b")))
	r.expect(other, create("/q/c"), wire.ErrQuotaExceeded)
	r.step()
	r.finishEnding(c)
	if usage := r.tree.Peek(tree.QuotaPath + "/q/zookeeper_stats").Data(); string(usage) != "count=3,bytes=2" {
		t.Errorf("the usage is %q", usage)
	}
}
