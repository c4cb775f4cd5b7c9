package watch

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/zabra/zabra/wire"
)

type recorder struct{ events []string }

func (r *recorder) Deliver(frame []byte, _ []wire.ACL, _ int) {
	d := wire.NewDecoder(frame[wire.FramePrefixSize+wire.ReplyHeaderSize:])
	event, _, path := wire.EventType(d.Int32()), d.Int32(), d.Text()
	r.events = append(r.events, fmt.Sprint(event, " ", path))
}

func TestWhatEachKindHears(t *testing.T) {
	const created, deleted = wire.EventCreated, wire.EventDeleted
	const changed, children = wire.EventDataChanged, wire.EventChildrenChanged
	for _, test := range []struct {
		kind  Kind
		path  string
		hears []wire.EventType
	}{
		{Data, "/a", []wire.EventType{created, deleted, changed}},
		{Data, "/a/b", nil},
		{Child, "/a", []wire.EventType{deleted, children}},
		{Persistent, "/a", []wire.EventType{created, deleted, changed, children}},
		{Persistent, "/a/b", nil},
		{Recursive, "/a", []wire.EventType{created, deleted, changed}},
		{Recursive, "/a/b/c", []wire.EventType{created, deleted, changed}},
		{Recursive, "/ab", nil},
		{Recursive, "/", nil},
	} {
		for event := created; event <= children; event++ {
			table, sink := NewTable(0), &recorder{}
			table.NewWatcher(sink, 1).Add("/a", test.kind)
			table.NodeChanged(1, event, test.path, nil)
			table.NodeChanged(2, event, test.path, nil)
			want := 0
			if slices.Contains(test.hears, event) {
				want = map[bool]int{true: 1, false: 2}[test.kind.oneShot()]
			}
			if len(sink.events) != want {
				t.Errorf("kind %d on /a, twice %v %s: got %q, want %d events", test.kind, event, test.path, sink.events, want)
			}
		}
	}
}

func TestOneEventUsesUpEveryMatchingWatch(t *testing.T) {
	table, sink := NewTable(0), &recorder{}
	w := table.NewWatcher(sink, 10)
	for kind := range kinds {
		w.Add("/a", kind)
	}
	w.Add("/", Recursive)
	table.NodeChanged(1, wire.EventDeleted, "/a", nil)
	if want := []string{"NodeDeleted /a"}; !slices.Equal(sink.events, want) {
		t.Errorf("got %q, want %q", sink.events, want)
	}
	if w.Has("/a", Data) || w.Has("/a", Child) || w.Len() != 3 {
		t.Errorf("left: %v", w.List())
	}
}

func TestLimitCountsLongPathsAndIsGivenBack(t *testing.T) {
	table := NewTable(0)
	w := table.NewWatcher(&recorder{}, 2)
	adds := func(path string) bool { return w.Add(path, Data) == Added }
	if adds("/" + strings.Repeat("x", 2*pathBytesPerWatch)) {
		t.Error("a path worth three watches fits in two")
	}
	if !adds("/a") || !adds("/b") || !adds("/a") || adds("/c") {
		t.Errorf("want exactly /a and /b, got %v", w.List())
	}
	table.NodeChanged(1, wire.EventCreated, "/a", nil)
	if !w.Remove("/b", Data) || !adds("/c") || !adds("/d") {
		t.Error("firing and removing did not make room")
	}
}

func TestClosedWatchersLeaveNothingAndSpareOthers(t *testing.T) {
	table, stayer := NewTable(0), &recorder{}
	staying := table.NewWatcher(stayer, 1)
	staying.Add("/p0", Persistent)
	var leavers sync.WaitGroup
	for range 8 {
		leavers.Go(func() {
			w := table.NewWatcher(&recorder{}, 1000)
			for i := range 200 {
				w.Add(fmt.Sprint("/p", i%5), Kind(i%int(kinds)))
			}
			w.Close()
			w.Add("/late", Data)
		})
	}
	for i := range 500 {
		table.NodeChanged(1, wire.EventDeleted, fmt.Sprint("/p", i%5), nil)
	}
	leavers.Wait()
	if len(stayer.events) != 100 {
		t.Errorf("the watcher that stayed got %d events, want 100", len(stayer.events))
	}
	staying.Close()
	shards := []*shard{&table.recursive}
	for i := range table.shards {
		shards = append(shards, &table.shards[i])
	}
	for _, s := range shards {
		for _, audiences := range s.audiences {
			if len(audiences)+len(s.pathLengths) > 0 {
				t.Fatalf("left behind: %v %v", audiences, s.pathLengths)
			}
		}
	}
}

func TestFullTableRefusesOnlyThoseWhoHoldMany(t *testing.T) {
	const room = 3 * assuredWatches
	table := NewTable(room * bytesPerWatch)
	fill := func() *Watcher {
		w := table.NewWatcher(&recorder{}, 10*room)
		for w.Add(fmt.Sprint("/", w.Len()), Data) == Added {
		}
		return w
	}
	greedy, bystander := fill(), fill()
	if greedy.Len() != room || bystander.Len() != assuredWatches || greedy.Add("/more", Data) != TableFull {
		t.Errorf("they hold %d and %d", greedy.Len(), bystander.Len())
	}
	greedy.Close()
	if got := fill().Len(); got != room-assuredWatches {
		t.Errorf("closing made room for %d", got)
	}
}
