package engine_test

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/wire"
)

// Each write sets all of these in one multi, so their versions are always equal.
var together = []string{"/a", "/b", "/c"}

// observer checks ZooKeeper's ordering guarantees from one connection's frames.
type observer struct {
	session
	persistent bool
	zxid       wire.Zxid
	// armed holds the version of a path whose one-shot watch is known to be set.
	armed map[string]int32
	// events counts a persistent watch's, which is the version that it has been told of.
	events map[string]int32
}

func (o *observer) round() error {
	var requests []testbed.Request
	var gets []testbed.Request
	for _, path := range together {
		gets = append(gets, testbed.Read(wire.OpGetData, path, !o.persistent))
	}
	// Reads go alone, behind a write of their own session, and as one multiRead.
	requests = slices.Concat(gets, []testbed.Request{set("/other", "")}, gets, []testbed.Request{testbed.MultiRead(gets...)})
	if err := o.Send(requests...); err != nil {
		return err
	}
	var version int32
	for i := 0; i < len(requests); {
		reply, err := o.Receive()
		if err != nil {
			return err
		}
		if event, ok := reply.Event(); ok {
			if err := o.sawEvent(event, reply.Zxid); err != nil {
				return err
			}
			continue
		}
		if reply.Zxid < o.zxid {
			return fmt.Errorf("the zxid went back from %v to %v", o.zxid, reply.Zxid)
		}
		o.zxid = reply.Zxid
		result, err := reply.Decode(requests[i].Op)
		if err != nil || result.Err() != nil {
			return fmt.Errorf("%v: %v, %w", requests[i].Op, result.Err(), err) //nolint:errorlint // Either may be nil.
		}
		if result.Op == wire.OpGetData {
			if result.Stat.Version < version {
				return fmt.Errorf("half a multi: version %d after %d", result.Stat.Version, version)
			}
			version = result.Stat.Version
			if err := o.sawVersion(together[i%(len(together)+1)], version); err != nil {
				return err
			}
		}
		for _, part := range result.Parts {
			if part.Stat.Version != result.Parts[0].Stat.Version {
				return fmt.Errorf("half a multi in %+v", result.Parts)
			}
		}
		i++
	}
	return nil
}

func (o *observer) sawEvent(event testbed.Event, zxid wire.Zxid) error {
	if zxid <= o.zxid {
		return fmt.Errorf("an event for %v came after a reply at %v", zxid, o.zxid)
	}
	if _, armed := o.armed[event.Path]; !armed && !o.persistent {
		return fmt.Errorf("an event for %s came before the reply that set its watch", event.Path)
	}
	delete(o.armed, event.Path)
	o.events[event.Path]++
	return nil
}

func (o *observer) sawVersion(path string, version int32) error {
	if o.persistent {
		if version > o.events[path] {
			return fmt.Errorf("%s has version %d after %d events", path, version, o.events[path])
		}
		return nil
	}
	if watched, armed := o.armed[path]; armed && watched != version {
		return fmt.Errorf("%s went from version %d to %d before its event", path, watched, version)
	}
	o.armed[path] = version
	return nil
}

func TestOrderUnderConcurrentWritersAndWatchers(t *testing.T) {
	onEachTransport(t, func(t *testing.T, keys settings) {
		s := start(t, keys)
		s.connect().do(create("/a", ""), create("/b", ""), create("/c", ""), create("/other", ""))
		var observers, writers sync.WaitGroup
		var all []*observer
		for i := range 4 {
			o := &observer{session: s.connect(), persistent: i == 0, armed: map[string]int32{}, events: map[string]int32{}}
			for _, path := range together {
				if o.persistent {
					o.do(testbed.WithInt(wire.OpAddWatch, path, wire.AddPersistent))
				}
			}
			all = append(all, o)
		}
		done := make(chan struct{})
		for range 2 {
			c := s.connect()
			writes := repeat(4, func(int) testbed.Request { return testbed.Multi(set("/a", ""), set("/b", ""), set("/c", "")) })
			writers.Go(func() {
				for {
					select {
					case <-done:
						return
					default:
					}
					if _, err := c.Pipeline(writes...); err != nil {
						t.Error(err)
						return
					}
				}
			})
		}
		for _, o := range all {
			observers.Go(func() {
				for rounds := 0; rounds < 1000 || o.events["/a"] < 100; rounds++ {
					if err := o.round(); err != nil {
						t.Error(err)
						return
					}
				}
			})
		}
		observers.Wait()
		close(done)
		writers.Wait()
	})
}

func TestPipelinedReadsSeeEarlierWritesAndNoLaterOnes(t *testing.T) {
	onEachTransport(t, func(t *testing.T, keys settings) {
		c := start(t, keys).connect()
		c.do(create("/n", ""))
		reads := []testbed.Request{
			testbed.GetData("/n"), testbed.Read(wire.OpExists, "/n", false), testbed.OnPath(wire.OpGetACL, "/n"), testbed.Read(wire.OpGetChildren2, "/n", false),
		}
		var requests []testbed.Request
		for i := range 3000 {
			requests = append(requests, set("/n", strings.Repeat("x", i%7*4000)))
			if i%5 == 0 {
				requests = append(requests, testbed.Sync(), ping())
			}
			requests = append(requests, reads[i*i%7%4])
		}
		results, err := c.Pipeline(requests...)
		check(t, err)
		var writes int32
		for i, r := range results {
			if r.Op == wire.OpSetData {
				writes++
			}
			if r.Op != wire.OpSync && r.Op != wire.OpPing && r.Stat.Version != writes || r.Op == wire.OpGetData && len(r.Data) != int(r.Stat.DataLength) {
				t.Fatalf("request %d, %v, sees version %d after %d writes", i, r.Op, r.Stat.Version, writes)
			}
		}
	})
}

func TestLongChildListKeepsItsPlace(t *testing.T) {
	c := start(t, nil).connect()
	c.do(create("/p", ""))
	c.do(repeat(3000, func(i int) testbed.Request { return create(fmt.Sprintf("/p/%0400d", i), "") })...)
	results, err := c.Pipeline(testbed.Read(wire.OpGetChildren2, "/p", true), create("/p/later", ""), testbed.MultiRead(testbed.Read(wire.OpGetChildren, "/p", false)))
	check(t, err)
	if first, second := len(results[0].Names), len(results[2].Parts[0].Names); first != 3000 || second != 3001 || len(c.Events) != 1 {
		t.Errorf("got %d, then %d children, and events %v", first, second, c.Events)
	}
}

func TestRequestsBeforeAHalfCloseAreAnswered(t *testing.T) {
	onEachTransport(t, func(t *testing.T, keys settings) {
		c := start(t, keys).connect()
		check(t, c.Send(create("/a", "x"), testbed.Sync(), testbed.OnPath(wire.OpGetEphemerals, "/"), testbed.GetData("/a")))
		check(t, c.Conn.Conn.(*net.TCPConn).CloseWrite())
		for i := range 4 {
			if reply, err := c.Receive(); err != nil || reply.Code != wire.OK {
				t.Fatalf("reply %d: %+v, %v", i, reply, err)
			}
		}
		c.awaitClose()
	})
}

func TestLongMultiReadSeesOneMoment(t *testing.T) {
	s := start(t, nil)
	reader, writer := s.connect(), s.connect()
	var writing sync.WaitGroup
	writing.Go(func() {
		for err := error(nil); err == nil; {
			_, err = writer.Do(set("/", ""))
		}
	})
	defer writing.Wait()
	defer writer.Close()
	request := testbed.MultiRead(repeat(20_000, func(int) testbed.Request { return testbed.GetData("/") })...)
	rounds := 30
	if testing.Short() {
		rounds = 3
	}
	for range rounds {
		parts := reader.do(request).Parts
		if first, last := parts[0].Stat.Version, parts[len(parts)-1].Stat.Version; first != last {
			t.Fatalf("one multiRead sees versions %d and %d", first, last)
		}
	}
}
