package peer

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/zabra/zabra/internal/feature"
	"github.com/zabra/zabra/wire"
)

func tooOld(id wire.ServerID) string {
	return fmt.Sprintf("server %d is at feature level 1, and the ensemble at level 2: upgrade it, or raise zabra.maxFeatureLevel there", id)
}

// inBothOrders runs test with each of two servers as the one that has the last word.
func inBothOrders(t *testing.T, test func(t *testing.T, ours, theirs Options)) {
	t.Parallel()
	for _, id := range []wire.ServerID{1, 2} {
		t.Run(fmt.Sprint("as server ", id), func(t *testing.T) {
			t.Parallel()
			members := voters(t, 2)
			test(t, Options{ID: id, Members: members, Level: feature.Leases}, Options{ID: 3 - id, Members: members})
		})
	}
}

func TestEachEndLearnsTheOthersLevel(t *testing.T) {
	inBothOrders(t, func(t *testing.T, ours, theirs Options) {
		ours.Auth, theirs.Auth = digest("secret", true, true), digest("secret", true, true)
		a := start(t, ours)
		for round, level := range []wire.FeatureLevel{0, feature.Base, feature.Leases, feature.Highest + 1} {
			theirs.Level = level
			b := start(t, theirs)
			converse(a, b)
			if a.Level(theirs.ID) != max(level, feature.Base) || b.Level(ours.ID) != feature.Leases {
				t.Errorf("at level %d: heard %d, and was heard as %d", level, a.Level(theirs.ID), b.Level(ours.ID))
			}
			b.Close()
			_ = a.awaitDown(round + 1)
			if got := a.Level(theirs.ID); got != 0 {
				t.Errorf("level %d without a link", got)
			}
		}
	})
}

func TestBaseSendsTheBytesOfTheFirstRelease(t *testing.T) {
	inBothOrders(t, func(t *testing.T, ours, theirs Options) {
		ours.Level, ours.Heartbeat = feature.Base, time.Hour
		a := start(t, ours)
		for _, flags := range []string{"\x00\x00", "\x00\x01"} { // a link, and a stream
			greeting := func(flags string, port int, from, to wire.ServerID, incarnation uint64) string {
				return fmt.Sprintf("%x%x%04x%016x%016x%016x%016x%x", "ZabraNet\x00\x01", flags, port, int64(from), int64(to), 0, incarnation, "\x00\x00\x00\x01w")
			}
			var call []byte
			_, err := fmt.Sscanf(greeting(flags, 0, theirs.ID, ours.ID, 7), "%x", &call)
			check(t, err)
			c := raw(a)
			_, err = c.Write(call)
			check(t, err)
			answer := make([]byte, len(call))
			_, err = io.ReadFull(c, answer)
			check(t, err)
			want := greeting("\x00\x00", portOf(ours.Members.Members[ours.ID-1]), ours.ID, theirs.ID, a.incarnation)
			if got := fmt.Sprintf("%x", answer); got != want {
				t.Errorf("answered\n%s, want\n%s", got, want)
			}
		}
		await(t, a.streams, "the stream").Close()
	})
}

func TestWelcomeMayBeShortOrLong(t *testing.T) {
	t.Parallel()
	for detail, want := range map[string]wire.FeatureLevel{
		"":                 feature.Base,
		"\x02":             feature.Base,
		"\xff\xff\xff\xff": feature.Base,
		"\x00\x00\x00\x02": 2,
		"\x00\x00\x00\x09 and the fields of later levels": 9,
	} {
		a := start(t, Options{ID: 1, Members: voters(t, 2), Level: feature.Leases, Timeout: patience})
		writeFrame(t, greet(a, hello{from: 2}), "w"+detail)
		a.until("the link", func(up map[wire.ServerID]bool, _ []error, _ string) bool { return up[2] })
		if got := a.Level(2); got != want {
			t.Errorf("%q means level %d, want %d", detail, got, want)
		}
	}
}

func TestOutdatedPeerIsTurnedAwayUntilUpgraded(t *testing.T) {
	inBothOrders(t, func(t *testing.T, ours, theirs Options) {
		a := listen(t, ours)
		a.RequireLevel(feature.Leases)
		a.RequireLevel(feature.Base)
		a.Start(a)
		old := start(t, theirs)
		a.awaitLog(tooOld(theirs.ID))
		old.awaitLog(`it refuses us: \"` + tooOld(theirs.ID) + `\"`)
		old.Close()
		a.expectLinks(0)
		if len(old.inbox) > 0 {
			t.Errorf("it was sent %q", <-old.inbox)
		}

		theirs.Level = feature.Leases
		converse(a, start(t, theirs))
	})
}

func TestRequireLevelDropsOutdatedLinksAtOnce(t *testing.T) {
	inBothOrders(t, func(t *testing.T, ours, theirs Options) {
		a, old := start(t, ours), start(t, theirs)
		converse(a, old)
		a.RequireLevel(feature.Leases)
		a.tell(old, "something new")
		if cause := a.awaitDown(1); cause.Error() != tooOld(theirs.ID) {
			t.Errorf("LinkDown gave %v", cause)
		}
		old.awaitLog(tooOld(theirs.ID))
		old.Close()
		if _, downs, _ := old.state(); len(old.inbox) > 0 || len(downs) == 0 { // A call of its own may be under way, and end too.
			t.Errorf("it has %d messages, and has lost links to %v", len(old.inbox), downs)
		}
	})
}

func TestRequireLevelCatchesAHandshakeUnderWay(t *testing.T) {
	t.Parallel()
	a := start(t, Options{ID: 2, Members: voters(t, 2), Level: feature.Leases})
	c := greet(a, hello{from: 1})
	_, err := hear(c, saysWelcome)
	check(t, err)
	a.RequireLevel(feature.Leases)
	writeFrame(t, c, "w")
	if sent := rest(t, c); sent != "" {
		t.Errorf("after its welcome it was sent %q", sent)
	}
	a.expectLinks(0)
	if _, err := hear(greet(a, hello{from: 1}), saysWelcome); err == nil || !strings.Contains(err.Error(), tooOld(1)) {
		t.Errorf("its next call: %v", err)
	}
}

func TestOutdatedPeerGetsNoStream(t *testing.T) {
	inBothOrders(t, func(t *testing.T, ours, theirs Options) {
		// One that is not started opens streams, but dials no link that would give its level away.
		a, old := callee(t, ours.Members.Members[ours.ID-1], ours), listen(t, theirs)
		a.RequireLevel(feature.Leases)
		if _, err := old.OpenStream(t.Context(), ours.ID); err == nil || !strings.Contains(err.Error(), tooOld(theirs.ID)) {
			t.Errorf("called: %v", err)
		}
		a.Close()
		old.Close()

		a, old = listen(t, ours), callee(t, theirs.Members.Members[theirs.ID-1], theirs)
		a.RequireLevel(feature.Leases)
		for range 2 {
			if _, err := a.OpenStream(t.Context(), theirs.ID); !errors.Is(err, errOutdated) {
				t.Errorf("calling: %v", err)
			}
		}
		old.awaitLog(tooOld(theirs.ID))
	})
}

func TestMemoryOfOutdatedPeersIsBounded(t *testing.T) {
	t.Parallel()
	a := listen(t, Options{ID: 1, Members: voters(t, 1), Level: feature.Leases})
	a.RequireLevel(feature.Leases)
	a.mu.Lock()
	defer a.mu.Unlock()
	for incarnation := range uint64(3 * maxOutdated) {
		_ = a.checkLevel(process{2, incarnation}, feature.Base)
	}
	if len(a.outdated) > maxOutdated {
		t.Errorf("it remembers %d", len(a.outdated))
	}
}
