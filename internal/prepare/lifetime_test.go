package prepare

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

func TestEachWriteIsTakenOnceAndInOrder(t *testing.T) {
	r := newRig(t, Options{})
	c := r.open()
	opening := &Request{Session: c.id, Conn: c.conn, Op: wire.OpCreateSession, Body: OpenBody(time.Second, c.password())}
	one, refused, three := c.next(create("/a")), c.next(create("/a")), c.next(create("/b"))
	if r.submit(opening) || r.submit(refused) || !r.submit(one) || r.submit(one) || !r.submit(refused) {
		t.Fatal("a repeat or a gap was taken")
	}
	r.drain()
	r.Preparer = New(r.tree, Options{}) // A new leader knows only the tree.
	if r.submit(opening) || r.submit(one) || r.submit(refused) || !r.submit(three) {
		t.Fatal("a new leader took a repeat")
	}
	if NextSeq(math.MaxUint32) != 1 {
		t.Error("the sequence wraps to the handshake's number")
	}
}

func TestAResumeFencesTheOldConnection(t *testing.T) {
	r := newRig(t, Options{})
	old := r.open()
	r.must(old, create("/e").in(wire.ModeEphemeral))
	c := r.resume(old, old.password())
	password := c.password()
	for _, request := range []*Request{
		{Session: c.id, Conn: old.conn, Seq: 1, Op: wire.OpCloseSession},
		old.next(closeSession),
		{Session: c.id, Conn: old.conn, Op: wire.OpCreateSession, Body: OpenBody(time.Second, password)},
		{Session: c.id, Conn: c.conn, Op: OpResumeSession, Body: ResumeBody(time.Second, password[:])},
	} {
		if r.submit(request) {
			t.Errorf("%+v was taken", request)
		}
	}
	r.must(c, setData("/e", ""))
	want := tree.Session{ID: c.id, Timeout: 2 * time.Second, Password: password, Owner: c.conn, Seq: 1}
	if got, _ := r.tree.Session(c.id); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestARefusedHandshakeChangesNothing(t *testing.T) {
	r := newRig(t, Options{})
	c := r.open()
	r.must(c, create("/a"))
	password, digest := c.password(), r.tree.Digest()
	for name, request := range map[string]Request{
		"wrong password":  {Session: c.id, Op: OpResumeSession, Body: OpenBody(time.Second, [16]byte{})},
		"short password":  {Session: c.id, Op: OpResumeSession, Body: ResumeBody(time.Second, password[:4])},
		"null password":   {Session: c.id, Op: OpResumeSession, Body: ResumeBody(time.Second, nil)},
		"unknown session": {Session: 5, Op: OpResumeSession, Body: OpenBody(time.Second, [16]byte{})},
		"id taken":        {Session: c.id, Op: wire.OpCreateSession, Body: OpenBody(time.Second, [16]byte{9})},
		"id 0":            {Op: wire.OpCreateSession, Body: OpenBody(time.Second, password)},
	} {
		request.Conn = 99
		r.submit(&request)
		if txn := r.drain().txn; txn.Code != wire.ErrSessionExpired || txn.Conn != 99 || r.tree.Digest() != digest {
			t.Errorf("%s: %+v", name, txn)
		}
	}
	r.must(c, remove("/a"))
}

func TestNothingFollowsAnExpiry(t *testing.T) {
	r := newRig(t, Options{})
	c := r.open()
	expire := func() bool { return r.took(r.Expire(nil, c.id, r.zxid+1, r.now)) }
	r.send(c, create("/e").in(wire.ModeEphemeral))
	late := c.next(create("/late").in(wire.ModeEphemeral))
	if !expire() {
		t.Fatal("the expiry was dropped")
	}
	for _, when := range []string{"in flight", "applied"} {
		if expire() || r.submit(late) {
			t.Errorf("with the expiry %s, the session goes on", when)
		}
		if r.resume(c, c.password()); r.drain().txn.Code != wire.ErrSessionExpired {
			t.Errorf("with the expiry %s, the session resumes", when)
		}
	}
	if counts := r.tree.Counts(); counts.Nodes != 4 || counts.Sessions != 0 {
		t.Errorf("left: %+v", counts)
	}
}

func TestASessionWithManyEphemeralsClosesInOneTransaction(t *testing.T) {
	if testing.Short() {
		t.Skip("a test of size")
	}
	r := rigOn(t, tree.New(tree.Options{}), Options{})
	r.tree.Observe(nil)
	c := r.open()
	quarter := multi(slices.Repeat([]op{create("/e-").in(wire.ModeEphemeralSequential)}, 25_000)...)
	r.must(c, quarter, quarter, quarter)
	r.send(c, quarter)
	if effects := r.must(c, closeSession).txn.Effects; len(effects) != 100_001 || r.tree.Counts().Nodes != 4 {
		t.Errorf("%d effects leave %+v", len(effects), r.tree.Counts())
	}
	if r.must(r.open(), create("/a")); len(r.nodes.pending.chains) > leastChains || cap(r.nodes.undo) > keptRoom || cap(r.nodes.touched.entries) > keptRoom {
		t.Error("the room for the close is still held")
	}
}

func TestReapCandidates(t *testing.T) {
	r := newRig(t, Options{TTL: true, MaxNeverUsed: 500 * time.Millisecond, MaxReaped: 3})
	c := r.open()
	container := func(path string) op { return create(path).as(wire.OpCreateContainer) }
	r.must(c, container("/unused"), container("/used"), create("/used/x"), remove("/used/x"), container("/full"), create("/full/x"),
		create("/ttl").living(100), create("/ttl-parent").living(1), create("/ttl-parent/x"), create("/z").living(600))
	for after, want := range map[int64][]string{
		100: {"/used"}, 101: {"/ttl", "/used"}, 500: {"/ttl", "/used"}, 501: {"/ttl", "/unused", "/used"}, 999: {"/ttl", "/unused", "/used"},
	} {
		if got := r.ReapCandidates(r.now + after); !slices.Equal(got, want) {
			t.Errorf("after %d ms: %v, want %v", after, got, want)
		}
	}
}

func TestReapChecksTheWholeConditionAgain(t *testing.T) {
	for name, c := range map[string]struct {
		inFlight []op
		reaped   bool
	}{
		"untouched":           {nil, true},
		"a child has been by": {[]op{create("/n/x"), remove("/n/x")}, true},
		"renewed":             {[]op{setData("/n", "")}, false},
		"given a child":       {[]op{create("/n/x")}, false},
		"deleted":             {[]op{remove("/n")}, false},
		"replaced":            {[]op{remove("/n"), create("/n")}, false},
	} {
		r := newRig(t, Options{TTL: true})
		user := r.open()
		r.must(user, create("/n").living(10))
		r.now += 11
		r.send(user, c.inFlight...)
		if got := r.reap("/n"); got != c.reaped {
			t.Errorf("%s: reaped is %v", name, got)
		}
	}
}
