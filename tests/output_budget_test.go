package tests

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/wire"
)

// mostGrowth is the default budget for output, and the collector's room on top.
const mostGrowth = 320 << 20

// withstand runs an abuse, and checks the server's memory and a bystander's session throughout.
func withstand(t *testing.T, s *testbed.Server, abuse func()) {
	t.Helper()
	bystander := connect(t, s)
	bystander.do(ephemeral("/bystander"))
	before, err := s.Usage()
	check(t, err)
	peak, writes := before.RSS, int32(0)
	watching := newCrowd(t)
	watching.repeat(&roamer{}, func() error {
		time.Sleep(5 * time.Millisecond)
		usage, err := s.Usage()
		if peak = max(peak, usage.RSS); err == nil {
			_, err = bystander.Do(set("/bystander", ""))
			writes++
			watching.done.Add(1)
		}
		return err
	})
	abuse()
	watching.awaitProgress(20)
	watching.stop()
	if version := bystander.do(exists("/bystander")).Stat.Version; version != writes {
		t.Errorf("%d of the bystander's %d writes are there", version, writes)
	}
	if t.Logf("the server grew by %d MiB", (peak-before.RSS)>>20); peak-before.RSS > mostGrowth {
		t.Error("that is too much")
	}
}

func watchersOf(t *testing.T, s *testbed.Server, path string, count int) (watchers []session) {
	for range count {
		w := connect(t, s)
		w.do(testbed.WithInt(wire.OpAddWatch, path, wire.AddRecursive))
		watchers = append(watchers, w)
	}
	return watchers
}

// hearAll starts to read, and returns a wait for exactly this many events on each connection.
func hearAll(watchers []session, events int) (wait func() error) {
	var reading errgroup.Group
	for _, w := range watchers {
		reading.Go(func() error {
			for heard := range events {
				if _, err := w.ReadFrame(); err != nil {
					return fmt.Errorf("after %d of %d events: %w", heard, events, err)
				}
			}
			return nil
		})
	}
	return reading.Wait
}

func (c session) repeat(request testbed.Request, thousands int) {
	c.t.Helper()
	for range thousands {
		c.do(slices.Repeat([]testbed.Request{request}, 1000)...)
	}
}

func TestWatchersThatNeverReadShareOneBudget(t *testing.T) {
	s := standalone(t, nil)
	path, writer := "/"+strings.Repeat("p", 199), connect(t, s)
	writer.do(create(path, ""))
	deaf, reading := watchersOf(t, s, path, 50), watchersOf(t, s, path, 1)
	withstand(t, s, func() {
		for range 120 {
			writer.repeat(set(path, ""), 1)
			check(t, hearAll(reading, 1000)())
		}
	})
	awaitLog(t, s, "closing the client that holds the most of the budget for output")
	deaf[0].resumeOn(s).wantData(path, "")
}

func TestManyWatchersHearEveryWrite(t *testing.T) {
	s := standalone(t, nil)
	writer := connect(t, s)
	writer.do(create("/w", ""))
	withstand(t, s, func() {
		heard := hearAll(watchersOf(t, s, "/w", 500), 3000)
		writer.repeat(set("/w", ""), 3)
		check(t, heard())
	})
}

func TestLongRepliesThatNobodyReadsShareOneBudget(t *testing.T) {
	const children = 100_000 // Their list is as long as that of a million with short names.
	s := standalone(t, nil)
	c := connect(t, s)
	c.do(create("/p", noise(1_000_000)))
	c.repeat(testbed.Create("/p/"+strings.Repeat("n", 160), nil, wire.ModeSequential), children/1000)
	withstand(t, s, func() {
		for range 60 {
			check(t, connect(t, s).Send(testbed.Read(wire.OpGetChildren, "/p", false)))
			check(t, connect(t, s).Send(testbed.MultiRead(slices.Repeat([]testbed.Request{testbed.GetData("/p")}, 30)...)))
		}
		awaitLog(t, s, "closing the client that holds the most of the budget for output")
		if got := len(c.children("/p")); got != children {
			t.Errorf("a client that reads gets %d children", got)
		}
	})
}

func TestHugeSetWatchesShareOneBudget(t *testing.T) {
	const paths, clients = 300_000, 8
	s := standalone(t, nil)
	request := testbed.SetWatches(0, testbed.Watches{Data: slices.Repeat([]string{"/" + strings.Repeat("p", 100)}, paths)})
	withstand(t, s, func() {
		var restoring errgroup.Group
		for range clients {
			c := connect(t, s)
			restoring.Go(func() error {
				if err := c.Send(request); err != nil {
					return err
				}
				return hearAll([]session{c}, paths)()
			})
		}
		check(t, restoring.Wait())
	})
}
