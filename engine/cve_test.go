package engine_test

// This file shows that Zabra lacks flaws which ZooKeeper has had.

import (
	"net/http"
	"slices"
	"testing"

	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/wire"
)

// CVE-2024-23944
func TestRecursiveWatchNamesNoUnreadableChild(t *testing.T) {
	owner, stranger := ownerAndStranger(start(t, nil))
	owner.do(create("/parent", ""))
	stranger.do(testbed.WithInt(wire.OpAddWatch, "/parent", wire.AddRecursive))
	const hidden = "/parent/hidden"
	owner.do(createGuarded(hidden, wire.PermAll&^wire.PermRead), set(hidden, "x"), testbed.Delete(hidden, wire.AnyVersion), create("/parent/open", ""))
	if stranger.do(ping()); !slices.Equal(stranger.Events, []testbed.Event{{Type: wire.EventCreated, Path: "/parent/open"}}) {
		t.Errorf("the stranger hears of %v", stranger.Events)
	}
}

// CVE-2024-51504
func TestNoHeaderGivesACallerItsAddress(t *testing.T) {
	const claimed = "127.0.0.7" // A caller from farther away would be refused for that alone.
	for allowed, want := range map[string]int{claimed: http.StatusForbidden, "127.0.0.1": http.StatusOK} {
		s := start(t, withAdmin())
		s.connect().do(testbed.SetACL("/", []wire.ACL{{Perms: wire.PermAll, Scheme: "ip", ID: allowed}}, wire.AnyVersion))
		for _, path := range []string{"/commands/snapshot", "/commands/backup", "/console/api/node?path=/"} {
			got := s.get(nil, path, "Authorization", "ip "+claimed, "X-Forwarded-For", claimed, "X-Real-Ip", claimed, "Forwarded", "for="+claimed)
			if got != want {
				t.Errorf("%s, with / open to %s: status %d, want %d", path, allowed, got, want)
			}
		}
	}
}

// CVE-2025-58457
func TestCopyAndRestoreNeedEveryPermission(t *testing.T) {
	s := start(t, withAdmin(settings{"admin.rateLimiterIntervalInMS": "0"}))
	owner, _ := ownerAndStranger(s)
	for perms := range wire.PermAll + 1 {
		owner.do(testbed.SetACL("/", guarded(perms), wire.AnyVersion))
		// The empty body of a restore is looked at only once the caller has passed.
		for _, call := range []struct {
			method, command string
			passed          int
		}{{http.MethodGet, "snapshot", http.StatusOK}, {http.MethodGet, "backup", http.StatusOK}, {http.MethodPost, "restore", http.StatusBadRequest}} {
			request, err := http.NewRequestWithContext(t.Context(), call.method, "http://"+s.AdminAddr().String()+"/commands/"+call.command, nil)
			check(t, err)
			request.Header.Set("Authorization", "digest made:up")
			response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
			check(t, err)
			response.Body.Close()
			want := http.StatusForbidden
			if perms == wire.PermAll {
				want = call.passed
			}
			if response.StatusCode != want {
				t.Errorf("%s with %q: status %d, want %d", call.command, perms, response.StatusCode, want)
			}
		}
	}
}
