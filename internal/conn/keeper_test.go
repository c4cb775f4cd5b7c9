package conn

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/zabra/zabra/internal/keeper"
	"github.com/zabra/zabra/internal/opcode"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// newKeeper returns a member that answers as Keeper, and a client that is not ClickHouse.
func newKeeper(t *testing.T) (*testMember, *testClient) {
	m, c := newMember(t)
	m.hub.options.Keeper, m.hub.options.KeeperFlags = true, keeper.AllFlags
	return m, c
}

func (m *testMember) connectClickHouse() *testClient {
	c := m.connect()
	c.do(get(keeper.FlagsPath))
	return c
}

func (c call) as(op wire.Op) call { c.op = op; return c }

func withNumber(op wire.Op, path string, number int32) call {
	return call{name: op.String(), op: op, body: wire.AppendInt32(wire.AppendString(nil, path), number)}
}

func together(op wire.Op, parts ...call) call {
	var body []byte
	for _, part := range parts {
		body = append(wire.AppendMultiHeader(body, part.op, -1), part.body...)
	}
	return call{name: op.String(), op: op, body: wire.AppendMultiEnd(body)}
}

// ask returns the one reply that a call gets.
func (c *testClient) ask(one call) (code wire.Code, body []byte) {
	c.member.Helper()
	c.send(one)
	c.member.commit()
	c.member.settle()
	stream := wire.NewDecoder(c.output)
	d := wire.NewDecoder(stream.Buffer())
	d.Bytes(wire.ReplyHeaderSize - 4)
	if code = wire.Code(d.Int32()); d.Err() != nil || len(stream.Rest()) > 0 {
		c.member.Fatalf("%v got %.200x", one.op, c.output)
	}
	c.output, c.unanswered = nil, nil
	return code, d.Rest()
}

func (c *testClient) expectCode(one call, want wire.Code) {
	c.member.Helper()
	if code, _ := c.ask(one); code != want {
		c.member.Errorf("%v %.60q: %v, want %v", one.op, one.body, code, want)
	}
}

func (c *testClient) expectBody(one call, want []byte) {
	c.member.Helper()
	if code, body := c.ask(one); code != wire.OK || !bytes.Equal(body, want) {
		c.member.Errorf("%v %.60q: %v with %x, want %x", one.op, one.body, code, body, want)
	}
}

func ownNode(data string) []byte {
	return wire.AppendStat(wire.AppendString(nil, data), &wire.Stat{DataLength: int32(len(data))})
}

func TestEachOpcodeThatNeedsNoLeaderHasItsAnswer(t *testing.T) {
	for op := wire.Op(-100); op < 1000; op++ {
		route := opcode.Of(op).Route
		if has := op >= 0 && int(op) < len(answers) && answers[op] != nil; has != (route != opcode.Unknown && route != opcode.Write) {
			t.Errorf("%v has an answer: %v", op, has)
		}
	}
}

func TestDiscoveryIsAnsweredAndNeverStored(t *testing.T) {
	m, c := newKeeper(t)
	c.expectBody(get(keeper.FlagsPath), ownNode("\xff\xfe"))
	c.expectBody(get(keeper.APIVersionPath), ownNode("2"))
	c.expectBody(get("/keeper/max_request_size"), ownNode("1048575"))
	c.expectCode(readOf(wire.OpExists, keeper.FlagsPath, false), wire.OK)
	c.expectCode(get("/keeper/availability_zone"), wire.ErrNoNode)
	c.expectCode(create(keeper.Root, wire.ModePersistent), wire.ErrBadArguments)
	c.expectCode(together(wire.OpMulti, set("/a", ""), set(keeper.FlagsPath, "")), wire.ErrBadArguments)
	c.expectBody(children("/"), wire.AppendStrings(nil, []string{"a", "zookeeper"}))
	c.expectCode(create("/keepers", wire.ModePersistent), wire.OK)

	m.hub.options.KeeperFlags &^= keeper.MultiRead | keeper.CreateWithStats | keeper.MaxRequestSize
	c.expectBody(get(keeper.FlagsPath), ownNode("\xbf\x7a"))
	c.expectBody(get(keeper.APIVersionPath), ownNode("1"))
	c.expectCode(get("/keeper/max_request_size"), wire.ErrNoNode)
}

func TestStoredKeeperNodeStaysItsOwners(t *testing.T) {
	m, c := newMember(t)
	c.do(create(keeper.Root, wire.ModePersistent), create(keeper.FlagsPath, wire.ModePersistent), set(keeper.FlagsPath, "theirs"))
	m.hub.options.Keeper, m.hub.options.KeeperFlags = true, keeper.AllFlags

	m.connect().expectBody(get(keeper.FlagsPath), ownNode("\xff\xfe"))
	c.send(get(keeper.FlagsPath))
	c.expect("get theirs")
	c.expectCode(create("/keeper/more", wire.ModePersistent), wire.OK)
	c.expectCode(withNumber(wire.OpDelete, keeper.FlagsPath, -1), wire.OK)
	c.expectCode(create(keeper.FlagsPath, wire.ModePersistent), wire.ErrBadArguments)
}

func TestKeeperIsOffWithoutTheSettingOrOnASeat(t *testing.T) {
	for name, turnOff := range map[string]func(*Options){
		"setting": func(o *Options) { o.Keeper = false },
		"seat":    func(o *Options) { o.Seated = func() bool { return true } },
	} {
		t.Run(name, func(t *testing.T) {
			m, _ := newKeeper(t)
			turnOff(&m.hub.options)
			c := m.connect()
			c.expectCode(get(keeper.FlagsPath), wire.ErrNoNode)
			c.expectBody(together(wire.OpMultiRead, get("/none")), wire.AppendMultiEnd(wire.AppendMultiError(nil, wire.ErrNoNode)))
			c.expectCode(together(wire.OpMultiRead, withNumber(wire.OpListRecursive, "/", 1)), wire.ErrMarshalling)
			c.expectCode(together(wire.OpMulti, withNumber(wire.OpRemoveRecursive, "/a", 1)), wire.ErrMarshalling)
			c.expectCode(create(keeper.Root, wire.ModePersistent), wire.OK)
			for _, op := range []wire.Op{wire.OpCheck, 500, 501, 502, 503, 504, 505, 506, 507} {
				m.connect().expectCode(withNumber(op, "/a", 1), wire.ErrUnimplemented)
			}
		})
	}
}

func TestKeeperWaitsForTheFeatureLevel(t *testing.T) {
	m, _ := newKeeper(t)
	m.hub.Reset(tree.New(tree.Options{}))
	if _, on := m.hub.Keeper(); on {
		t.Error("it is on at the first level")
	}
}

func TestOpcodeWhoseFlagIsOffIsUnknown(t *testing.T) {
	m, c := newKeeper(t)
	m.hub.options.KeeperFlags &^= keeper.RemoveRecursive
	removeAll, tryRemove := withNumber(wire.OpRemoveRecursive, "/a", 1), withNumber(wire.OpTryRemove, "/none", -1)
	c.expectCode(together(wire.OpMulti, tryRemove, removeAll), wire.ErrMarshalling)
	c.expectCode(tryRemove, wire.OK)
	c.expectCode(removeAll, wire.ErrUnimplemented)
}

func TestOnlyAFirstReadOfTheFlagsChoosesKeepersForm(t *testing.T) {
	m, java := newKeeper(t)
	java.do(get(keeper.FlagsPath))
	missing := together(wire.OpMultiRead, get("/none"))
	java.expectBody(missing, wire.AppendMultiEnd(wire.AppendMultiError(nil, wire.ErrNoNode)))
	java.expectCode(together(wire.OpMultiRead, readOf(wire.OpExists, "/a", false)), wire.ErrMarshalling)
	m.connectClickHouse().expectBody(missing, wire.AppendMultiEnd(wire.AppendMultiHeader(nil, wire.OpGetData, wire.ErrNoNode)))
}

func TestKeepersWritesAreAnsweredFromTheirBodies(t *testing.T) {
	_, c := newKeeper(t)
	again, child := create("/a", wire.ModePersistent).as(wire.OpCreateIfNotExists), create("/a/b", wire.ModePersistent)
	c.expectBody(again, wire.AppendString(nil, "/a"))
	want := wire.AppendString(wire.AppendMultiHeader(nil, wire.OpCreate, wire.OK), "/a/b")
	want = wire.AppendMultiHeader(want, wire.OpRemoveRecursive, wire.OK)
	for range 2 {
		want = wire.AppendString(wire.AppendMultiHeader(want, wire.OpCreateIfNotExists, wire.OK), "/a")
	}
	c.expectBody(together(wire.OpMulti, child, withNumber(wire.OpRemoveRecursive, "/a", 2), again, again), wire.AppendMultiEnd(want))
}

func TestRecursiveRemovesCountAsTheWorkThatTheyMayBe(t *testing.T) {
	m, c := newKeeper(t)
	const sent = 20
	c.send(slices.Repeat([]call{withNumber(wire.OpRemoveRecursive, "/a", -1)}, sent)...)
	if pending := c.conn.pending.len(); pending > 3 {
		t.Errorf("%d are ahead of everyone's next write", pending)
	}
	if m.commit(); len(c.received()) != sent || m.hub.inFlight.Load() != 0 || m.hub.largeMultis.pending != 0 {
		t.Errorf("%d are unanswered, and %d bytes stay counted", len(c.unanswered), m.hub.inFlight.Load())
	}
}

func TestListingThatExaminesTooMuchIsRefused(t *testing.T) {
	m, c := newKeeper(t)
	const nodes = 50
	c.do(slices.Repeat([]call{create("/a/", wire.ModeSequential)}, nodes)...)
	m.hub.options.Limits.Frame.Value = nodes * frameBytesPerNode
	listings := []call{
		query{readQuery{op: wire.OpFilteredList, path: "/a", filter: ephemeralChildren}}.call(),
		withNumber(wire.OpListRecursive, "/a", -1),
	}
	for _, listing := range listings {
		c.expectCode(listing, wire.OK)
	}
	c.do(create("/a/", wire.ModeSequential))
	for _, listing := range listings {
		c.expectCode(listing, wire.ErrBadArguments)
	}
}

func TestMultiReadDoesNotWaitForTheApplyLock(t *testing.T) {
	m, _ := newKeeper(t)
	c := m.connectClickHouse()
	m.hub.Tree().Freeze(func() {
		c.send(together(wire.OpMultiRead, slices.Repeat([]call{getAndWatch("/a"), children("/")}, 200)...))
	})
	c.expect("multiRead")
}

func TestClickHousesMultiReadBetweenWritesHoldsNoneUp(t *testing.T) {
	m, _ := newKeeper(t)
	c := m.connectClickHouse()
	c.send(set("/a", "1"), together(wire.OpMultiRead, slices.Repeat([]call{getAndWatch("/a")}, 500)...), set("/a", "2"))
	if m.applyNext(); len(m.submitted) == 0 {
		t.Fatal("the next write has waited")
	}
	m.applyNext()
	c.expect("set", "multiRead", "event /a", "set")
}

func TestMultiReadSeesOneMomentBesideAWriter(t *testing.T) {
	const rounds = 3000
	m, writer := newKeeper(t)
	writer.do(create("/b", wire.ModePersistent), set("/b", "0"))
	reader := m.connectClickHouse()
	reads := slices.Concat([]call{get("/a")}, slices.Repeat([]call{get("/none")}, 20), []call{get("/b")})
	var both sync.WaitGroup
	both.Go(func() {
		for i := range rounds {
			writer.conn.Receive(writer.encode(together(wire.OpMulti, set("/b", fmt.Sprint(i)), set("/a", fmt.Sprint(i)))))
			m.applyNext()
		}
	})
	defer both.Wait()
	for m.hub.Tree().Applied() < rounds && !t.Failed() {
		reader.output = nil
		reader.conn.Receive(reader.encode(together(wire.OpMultiRead, reads...)))
		d := wire.NewDecoder(reader.output[wire.FramePrefixSize+wire.ReplyHeaderSize:])
		var values []string
		for h := d.MultiHeader(); !h.Done; h = d.MultiHeader() {
			if h.Code == wire.OK {
				values = append(values, d.Text())
				d.Stat()
			}
		}
		if len(values) != 2 || values[0] != values[1] {
			t.Errorf("it saw %s", strings.Join(values, " and "))
		}
	}
}
