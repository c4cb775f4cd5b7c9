package prepare

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/zabra/zabra/internal/opcode"
	"github.com/zabra/zabra/wire"
)

// removeAll has its limit in place of a version.
func removeAll(path string, limit int32) op {
	return op{op: wire.OpRemoveRecursive, path: path, version: limit}
}

func keeperMulti(steps ...op) op { return multi(steps...).as(OpKeeperMulti) }

func TestEachStepHasItsCheck(t *testing.T) {
	for op := range wire.Op(1000) {
		row := opcode.Of(op)
		isStep := row.Is(opcode.InMulti) || row.Route == opcode.Write && row.Has(opcode.Path)
		if has := int(op) < len(checks) && checks[op] != nil; has != isStep {
			t.Errorf("%v has a check: %v", op, has)
		}
	}
}

func TestOnlyItsOriginLetsAMultiHaveKeepersSteps(t *testing.T) {
	r := newRig(t, Options{})
	c, step := r.open(), create("/a").as(wire.OpCreateIfNotExists)
	r.expect(c, multi(step), wire.ErrMarshalling)
	if logged := r.must(c, keeperMulti(step)).txn.Op; logged != wire.OpMulti {
		t.Errorf("the log has %v", logged)
	}
}

func TestNoneOfKeepersWritesGoesToZooKeeper(t *testing.T) {
	for _, step := range []op{
		create("/a").as(wire.OpCreateIfNotExists), remove("/a").as(wire.OpTryRemove), removeAll("/a", 1), check("/a").as(wire.OpCheckNotExists),
	} {
		for _, o := range []op{step, multi(step), keeperMulti(step)} {
			if _, code := Vet(o.op, o.body()); code == wire.OK {
				t.Errorf("%v passes in %v", step.op, o.op)
			}
		}
	}
}

func TestRecursiveRemovesOfOneRequestAreBounded(t *testing.T) {
	const unlimited = -1
	r := newRig(t, Options{})
	c, many := r.open(), multi(create("/many"))
	for i := range maxRemovedNodes - 1 {
		many.steps = append(many.steps, create(fmt.Sprint("/many/", i)))
	}
	long := "/" + strings.Repeat("x", maxRemovedPathBytes/3)
	r.must(c, many, create("/one"), create(long), create(long+"/a"), create(long+"/b"))

	r.expect(c, removeAll(long, unlimited), wire.ErrNotEmpty)
	r.expect(c, keeperMulti(removeAll("/one", 1), removeAll("/many", unlimited)), wire.ErrNotEmpty)
	r.expect(c, keeperMulti(removeAll("/many", unlimited), removeAll("/one", 1)), wire.ErrNotEmpty)
	if removed := len(r.must(c, removeAll("/many", unlimited)).events) / 2; removed != maxRemovedNodes {
		t.Errorf("%d nodes were removed", removed)
	}
}

func TestKeepersRemovesPassAFullDiskAndSpareTheRules(t *testing.T) {
	r := newRig(t, Options{})
	c := r.open()
	r.must(c, create("/a"), create("/a/b"), create("/c"))
	r.SetShortage(Shortage{Disk: true})
	r.must(c, keeperMulti(check("/d").as(wire.OpCheckNotExists), removeAll("/a", 2)), remove("/c").as(wire.OpTryRemove))
	r.expect(c, create("/a").as(wire.OpCreateIfNotExists), ErrShortage)
	r.expect(c, removeAll("/zookeeper", -1), wire.ErrBadArguments)
}

func TestRecursiveRemoveFreesItsQuota(t *testing.T) {
	r := newRig(t, Options{EnforceQuota: true})
	c := r.open()
	r.must(c, append(setQuota("/q", "countHardLimit=3"), create("/q"), create("/q/a"), create("/q/a/b"))...)
	r.must(c, create("/q/a").as(wire.OpCreateIfNotExists))
	r.expect(c, create("/q/c").as(wire.OpCreateIfNotExists), wire.ErrQuotaExceeded)
	r.send(c, removeAll("/q/a", 2), create("/q/c"))
	r.must(c, create("/q/d"))
	r.expect(c, create("/q/e"), wire.ErrQuotaExceeded)
}

// FuzzKeeperWrites holds the origin's reading of a body against the leader's.
func FuzzKeeperWrites(f *testing.F) {
	steps := []op{
		create("/a/c").as(wire.OpCreateIfNotExists), create("/a").as(wire.OpCreateIfNotExists), remove("/a/b").as(wire.OpTryRemove),
		{op: wire.OpCheckStat, path: "/a", version: -1, stat: bytes.Repeat([]byte{0xff}, wire.StatSize)},
		removeAll("/a", 9), check("/a").as(wire.OpCheckNotExists), setData("/", "x"),
	}
	for _, o := range append(steps, keeperMulti(steps...)) {
		f.Add(int32(o.op), o.body())
	}
	f.Fuzz(func(t *testing.T, number int32, body []byte) {
		o := op{op: wire.Op(number), raw: append([]byte{}, body...)}
		if opcode.Of(o.op).Is(opcode.Checks) {
			if alone, code := DecodeCheck(o.op, body); code == wire.OK {
				_ = alone.Verdict(wire.OK, &wire.Stat{})
			}
		}
		if opcode.Of(o.op).Flag == 0 {
			o.op = OpKeeperMulti
		}
		r := newRig(t, Options{TTL: true})
		c := r.open()
		r.must(c, create("/a"), create("/a/b").in(wire.ModeEphemeral))
		r.send(c, o)
		done := r.drain()
		if o.op == OpKeeperMulti && done.txn.Code == wire.OK && !bytes.HasSuffix(done.reply, wire.AppendMultiEnd(nil)) {
			t.Errorf("the reply is %x", done.reply)
		}
		requireSame(t, load(t, copyOf(r.tree), nil, r.zxid), r.tree)
	})
}
