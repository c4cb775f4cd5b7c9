package prepare

import (
	"bytes"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/zabra/zabra/internal/auth"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

func withNullPath(o op) op {
	o.path = ""
	o.raw = append(wire.AppendInt32(nil, int32(-1)), o.body()[4:]...)
	return o
}

// withNullID sends the last ACL entry of a create, whose id must be empty, with a null id.
func withNullID(o op) op {
	o.raw = o.body()
	copy(o.raw[len(o.raw)-8:], "\xff\xff\xff\xff")
	return o
}

func TestTheFirstFailingCheckWins(t *testing.T) {
	idless := func(schemes ...string) (acl []wire.ACL) {
		for _, scheme := range schemes {
			acl = append(acl, wire.ACL{Perms: 31, Scheme: scheme})
		}
		return acl
	}
	for name, c := range map[string]struct {
		op   op
		want wire.Code
	}{
		"flags before path":                {withNullPath(create("").in(7)), wire.ErrBadArguments},
		"negative flags":                   {create("/n").in(-1), wire.ErrBadArguments},
		"TTL flags need their opcode":      {create("/n").in(wire.ModeTTL), wire.ErrBadArguments},
		"TTL opcode needs its flags":       {create("/n").living(-1).in(0), wire.ErrBadArguments},
		"ttl of 0":                         {create("/n").living(0), wire.ErrBadArguments},
		"ttl too long":                     {create("/n").living(1 << 40), wire.ErrBadArguments},
		"longest ttl":                      {create("/n").living(1<<40 - 1), wire.OK},
		"create, null path":                {withNullPath(create("")), wire.ErrMarshalling},
		"no slash before ACL":              {create("n").guarded(nil), wire.ErrBadArguments},
		"NUL before ACL":                   {create("/\x00").guarded(nil), wire.ErrBadArguments},
		"ACL before parent":                {create("/none/n").guarded(nil), wire.ErrInvalidACL},
		"null id":                          {withNullID(create("/n").guarded(idless("world"))), wire.ErrMarshalling},
		"invalid entry before null id":     {withNullID(create("/n").guarded(idless("other", "world"))), wire.ErrInvalidACL},
		"auth with a null id":              {withNullID(create("/n").guarded(idless("auth"))), wire.OK},
		"parent before validity":           {create("/a//b"), wire.ErrNoNode},
		"relative path has no parent":      {create("a/b"), wire.ErrNoNode},
		"empty first name":                 {create("//a"), wire.ErrBadArguments},
		"permission before validity":       {create("/locked/."), wire.ErrNoAuth},
		"permission before exists":         {create("/locked/x"), wire.ErrNoAuth},
		"create the root":                  {create("/"), wire.ErrNodeExists},
		"trailing slash":                   {create("/a/"), wire.ErrBadArguments},
		"suffix before validity":           {create("/a/").in(wire.ModeSequential), wire.OK},
		"validity before ephemeral parent": {create("/e/\U0001F600"), wire.ErrBadArguments},
		"ephemeral parent":                 {create("/e/n"), wire.ErrNoChildrenForEphemerals},
		"create among the reserved":        {create("/zookeeper/n"), wire.OK},
		"delete, null path":                {withNullPath(remove("")), wire.ErrMarshalling},
		"delete, empty path":               {remove(""), wire.ErrBadArguments},
		"delete the root":                  {remove("/"), wire.ErrBadArguments},
		"delete the config":                {remove(tree.ConfigPath), wire.ErrBadArguments},
		"delete does not validate":         {remove("/a/"), wire.ErrNoNode},
		"permission before missing":        {remove("/locked/none"), wire.ErrNoAuth},
		"version before children":          {remove("/a").at(5), wire.ErrBadVersion},
		"only the parent guards a delete":  {remove("/locked"), wire.ErrNotEmpty},
		"only -1 matches any version":      {remove("/e").at(-2), wire.ErrBadVersion},
		"setData, null path":               {withNullPath(setData("", "")), wire.ErrBadArguments},
		"setData validates":                {setData("/a/", ""), wire.ErrBadArguments},
		"permission before version":        {setData("/locked", "").at(5), wire.ErrNoAuth},
		"setData on the root":              {setData("/", "x"), wire.OK},
		"setData on the config":            {setData(tree.ConfigPath, "x"), wire.ErrNoAuth},
		"setACL validates first":           {setACL("a", nil), wire.ErrBadArguments},
		"ACL before missing":               {setACL("/none", nil), wire.ErrInvalidACL},
		"ADMIN before aversion":            {setACL("/locked", world(1)).at(5), wire.ErrNoAuth},
		"setACL compares the aversion":     {setACL("/a", world(1)).at(1), wire.ErrBadVersion},
		"check needs READ":                 {multi(check("/locked").at(5)), wire.ErrNoAuth},
		"check alone":                      {check("/a"), wire.ErrUnimplemented},
		"the reaper's opcode":              {remove("/e").as(wire.OpDeleteContainer), wire.ErrUnimplemented},
		"reconfig":                         {op{op: wire.OpReconfig}, wire.ErrReconfigDisabled},
		"truncated":                        {op{op: wire.OpSetData, raw: []byte{0, 0}}, wire.ErrMarshalling},
		"bytes after the body":             {op{op: wire.OpDelete, raw: append(remove("/e").body(), 1)}, wire.OK},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, Options{TTL: true})
			user := r.open(auth.Identity{Scheme: "digest", ID: "u:h"})
			r.must(user, create("/a"), create("/a/b"), setData("/a", ""), create("/e").in(wire.ModeEphemeral),
				create("/locked"), create("/locked/x"), setACL("/locked", world(0)))
			r.expect(user, c.op, c.want)
		})
	}
}

func TestTTLIsOffByDefault(t *testing.T) {
	r := newRig(t, Options{})
	r.expect(r.open(), create("/n").living(0), wire.ErrUnimplemented)
}

func TestStatRules(t *testing.T) {
	r := newRig(t, Options{})
	c := r.open() // zxid 1
	for i, step := range []struct {
		op   op
		want wire.Stat
	}{
		{create("/a").holding("xy"), wire.Stat{Mzxid: 2, Mtime: 20, Pzxid: 2, DataLength: 2}},
		{create("/a/b"), wire.Stat{Mzxid: 2, Mtime: 20, Pzxid: 3, DataLength: 2, Cversion: 1, NumChildren: 1}},
		{setData("/a", "xy"), wire.Stat{Mzxid: 4, Mtime: 40, Pzxid: 3, DataLength: 2, Cversion: 1, NumChildren: 1, Version: 1}},
		{remove("/a/b"), wire.Stat{Mzxid: 4, Mtime: 40, Pzxid: 5, DataLength: 2, Cversion: 2, Version: 1}},
		{setACL("/a", world(31)), wire.Stat{Mzxid: 4, Mtime: 40, Pzxid: 5, DataLength: 2, Cversion: 2, Version: 1, Aversion: 1}},
	} {
		r.now, step.want.Czxid, step.want.Ctime = int64(20+10*i), 2, 20
		if r.must(c, step.op); r.tree.Peek("/a").Stat() != step.want {
			t.Errorf("after %v: %+v, want %+v", step.op.op, r.tree.Peek("/a").Stat(), step.want)
		}
	}
	if path := r.must(c, create("/a/").in(wire.ModeSequential)).txn.Effects[0].Path; path != "/a/0000000001" {
		t.Errorf("after one create and one delete comes %s", path)
	}
}

func TestOpcodeOrFlagsChooseTheKind(t *testing.T) {
	for _, c := range []struct {
		op       op
		want     tree.Kind
		withStat bool
	}{
		{create("/n").in(wire.ModeContainer), tree.Persistent, false},
		{create("/n").as(wire.OpCreateContainer), tree.Container, true},
		{create("/n").as(wire.OpCreateContainer).in(wire.ModeEphemeral), tree.Container, true},
		{multi(create("/n").in(wire.ModeContainer)), tree.Container, true},
		{multi(check("/"), create("/n").as(wire.OpCreate2).in(wire.ModeEphemeral)), tree.Ephemeral, true},
	} {
		r := newRig(t, Options{})
		effects := r.must(r.open(), c.op).txn.Effects
		if v := r.tree.Peek("/n"); v.Node().Kind != c.want || effects[len(effects)-1].WithStat != c.withStat {
			t.Errorf("%+v made %+v", c.op, effects)
		}
		if CreatesEphemeral(c.op.op, c.op.body()) != (c.want == tree.Ephemeral) {
			t.Errorf("CreatesEphemeral is wrong about %+v", c.op)
		}
	}
}

func TestRequestPath(t *testing.T) {
	for want, o := range map[string]op{"/a": setData("/a", ""), "/b": multi(check("/b"), remove("/c")), "": multi(check("/b"), setACL("/c", nil))} {
		if got := RequestPath(o.op, o.body()); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAMalformedMultiFailsAsAWhole(t *testing.T) {
	whole := multi(create("/n")).body()
	for _, o := range []op{
		multi(create("/n"), setACL("/", world(1))),
		multi(create("/n"), multi()),
		multi(create("/n"), check("/").as(wire.OpGetData)),
		multi(create("/n"), create("/m").in(7)),
		multi(create("/n"), create("/m").in(wire.ModeTTL)),
		multi(create("/n"), withNullPath(remove(""))),
		{op: wire.OpMulti, raw: whole[:len(whole)-1]},
	} {
		r := newRig(t, Options{TTL: true})
		c := r.open()
		r.send(c, o, create("/n"))
		r.applyOne()
		want, _ := wire.BeginReply(nil, 7, 2, wire.ErrMarshalling)
		if got := r.applyOne().reply; !bytes.Equal(got, wire.EndFrame(want, 0)) || r.drain().txn.Code != wire.OK {
			t.Errorf("%+v is answered with %x, or leaves /n behind", o, got)
		}
	}
}

func TestWritesSeeWhatIsInFlight(t *testing.T) {
	r := newRig(t, Options{})
	c, leaving := r.open(), r.open()
	r.must(c, create("/a"), create("/p"))
	r.send(c, setACL("/a", world(wire.PermRead)))
	r.expect(c, setData("/a", "after the revocation"), wire.ErrNoAuth)

	r.must(leaving, create("/p/applied").in(wire.ModeEphemeral))
	r.send(leaving, create("/p/in-flight").in(wire.ModeEphemeral), closeSession)
	r.must(c, remove("/p"))

	r.send(c, multi(create("/s").in(wire.ModeSequential), check("/none")))
	if path := r.must(c, create("/s").in(wire.ModeSequential)).txn.Effects[0].Path; path != "/s0000000002" {
		t.Errorf("a failed multi moved the sequence to %s", path)
	}
}

func TestCountersAtTheirLimits(t *testing.T) {
	loader := tree.NewLoader(smallTree())
	if err := loader.PutNode(tree.Node{Path: "/a", ACL: world(31), Version: -2, Aversion: -2, Created: math.MaxInt32 - 1}); err != nil {
		t.Fatal(err)
	}
	state, err := loader.Finish(9)
	if err != nil {
		t.Fatal(err)
	}
	r := rigOn(t, state, Options{})
	c := r.open()
	r.must(c, setData("/a", ""), setACL("/a", world(31)), create("/a/").in(wire.ModeSequential), remove("/a/2147483646"), create("/a/plain"))
	r.expect(c, create("/a/").in(wire.ModeSequential), wire.ErrBadArguments)
	if stat := r.tree.Peek("/a").Stat(); stat.Version != 0 || stat.Aversion != 0 {
		t.Errorf("the versions did not skip -1: %+v", stat)
	}
}

func TestOneMultiCannotExpandItsACLsWithoutBound(t *testing.T) {
	r := newRig(t, Options{})
	c := r.open(auth.Identity{Scheme: "digest", ID: strings.Repeat("u", 1<<20) + ":h"})
	step := create("/n").in(wire.ModeSequential).guarded([]wire.ACL{{Perms: 31, Scheme: "auth"}})
	r.expect(c, multi(slices.Repeat([]op{step}, 20)...), wire.ErrInvalidACL)
	r.must(c, step)
}

func TestLongACLsAreJudgedForEachCaller(t *testing.T) {
	r := newRig(t, Options{})
	owner, stranger := r.open(auth.Identity{Scheme: "digest", ID: "u:h"}), r.open()
	acl := []wire.ACL{{Perms: wire.PermWrite, Scheme: "digest", ID: "u:h"}}
	for i := range 2 * longACL {
		acl = append(acl, world(wire.Perm(i)<<5)...)
	}
	r.must(owner, create("/a").guarded(acl), multi(setData("/a", "1"), setData("/a", "2")))
	r.expect(stranger, setData("/a", "3"), wire.ErrNoAuth)
	r.expect(owner, multi(setData("/a", "4"), check("/a")), wire.ErrNoAuth)
}

func TestReconfig(t *testing.T) {
	r := newRig(t, Options{})
	super, user := r.open(auth.Identity{Scheme: "super"}), r.open()
	setConfig := func(text string) bool { return r.took(r.SetConfig(nil, []byte(text), r.zxid+1, r.now)) }
	if setConfig("") || !setConfig("one") || setConfig("one") {
		t.Error("SetConfig is not taken exactly when the text differs")
	}
	denied, granted := user.next(op{op: wire.OpReconfig}), super.next(op{op: wire.OpReconfig})
	if r.MayReconfigure(denied) || !r.MayReconfigure(granted) {
		t.Error("not just the superuser may reconfigure")
	}
	r.took(r.Refuse(nil, denied, wire.ErrNoAuth, r.zxid+1, r.now))
	refusal := r.drain().txn
	if _, isConfig := refusal.Config(); refusal.Code != wire.ErrNoAuth || isConfig || r.submit(denied) {
		t.Errorf("the refusal is %+v", refusal)
	}
	r.took(r.Reconfig(nil, granted, []byte("two"), r.zxid+1, r.now))
	last := r.drain()
	d := wire.NewDecoder(last.reply[wire.FramePrefixSize+wire.ReplyHeaderSize:])
	want := wire.Stat{Mzxid: r.zxid, Mtime: r.now, Version: -1, Aversion: -1, DataLength: 3}
	if text, _ := last.txn.Config(); string(text) != "two" || d.Text() != "two" || d.Stat() != want {
		t.Errorf("%+v is answered with %x", last.txn, last.reply)
	}
}

func TestNobodyOverwritesTheMembership(t *testing.T) {
	r := newRig(t, Options{})
	super := r.open(auth.Identity{Scheme: "super"})
	r.expect(super, setData(tree.ConfigPath, "x"), wire.ErrBadArguments)
	r.expect(super, multi(setData(tree.ConfigPath, "x")), wire.ErrBadArguments)
}
