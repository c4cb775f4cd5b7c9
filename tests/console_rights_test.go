package tests

import (
	"fmt"
	"strings"
	"testing"

	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/wire"
)

// askConsole has no credentials if they are empty.
func askConsole(t *testing.T, s *testbed.Server, query, authorization string) string {
	t.Helper()
	_, body := askAdmin(t, s, "GET", "/console/api/"+query, "", "Authorization", authorization)
	return body
}

func TestConsoleShowsNoMoreThanAClientSees(t *testing.T) {
	t.Parallel()
	s := standalone(t, withAdmin(nil))
	awaitLevelRaised(t, s)
	c := connect(t, s)
	private := []wire.ACL{{Perms: wire.PermAll, Scheme: "digest", ID: digest("ann:pw")}}
	changed := c.do(testbed.Auth("digest", "ann:pw"), create("/open", ""),
		testbed.CreateWith(wire.OpCreate, "/open/closed", []byte("hidden"), private, wire.ModePersistent),
		testbed.Create("/open/closed/hidden", nil, wire.ModeEphemeral), testbed.Read(wire.OpGetData, "/open/closed/hidden", true),
		testbed.CreateWith(wire.OpCreate, "/masked", nil, append(private, wire.ACL{Perms: wire.PermRead, Scheme: "world", ID: "anyone"}), wire.ModePersistent),
		testbed.CreateWith(wire.OpCreate, "/open/lock", nil, private, wire.ModeEphemeral), set("/open/closed", "hidden")).Zxid
	for range 200 {
		c.do(testbed.GetData("/open/closed/hidden"))
	}
	const hiddenInBase64 = "aGlkZGVu"
	id := c.Granted.Session.String()
	for query, secret := range map[string]string{
		"node?path=/open/closed": "hidden", "node?path=/masked": digest("ann:pw"), "node?path=/open": id, "data?path=/open/closed": hiddenInBase64,
		"sessions": "hidden", "search": "hidden", "search?find=/open": id, "search?find=/open/closed/hidden": id, "session?id=" + id: "hidden",
		"subtrees?path=/open": "closed", "subtrees?path=/open/closed": "hidden", "history?path=/open&recursive=true": "hidden",
		fmt.Sprintf("change?path=/open/closed&before=%v&after=%v", changed-1, changed):         hiddenInBase64,
		fmt.Sprintf("change?path=/open&recursive=true&before=%v&after=%v", changed-1, changed): "hidden",
	} {
		if body := askConsole(t, s, query, ""); strings.Contains(body, secret) {
			t.Errorf("a stranger sees %s in %s", secret, body)
		}
		if body := askConsole(t, s, query, "digest ann:pw"); !strings.Contains(body, secret) {
			t.Errorf("its owner does not see %s in %s: %s", secret, query, body)
		}
	}
	wantMatch(t, askConsole(t, s, "subtrees?path=/", "digest ann:pw"), `"busiest":\[{"path":"/open"`)

	strict := standalone(t, withAdmin(settings{"enforce.auth.enabled": "true", "enforce.auth.schemes": "digest"}))
	for _, route := range strings.Fields("identity node data subtrees sessions search session clients history change") {
		wantStatuses(t, s, map[string]int{"/console/api/" + route + "?path=/": 403}, "Host", "other.example")
		wantStatuses(t, s, map[string]int{"/console/api/" + route + "?path=/": 403}, "Sec-Fetch-Site", "cross-site")
		wantStatuses(t, strict, map[string]int{"/console/api/" + route + "?path=/": 401})
	}
}

func TestOnlyAPasswordMakesAnOperatorOfTheConsole(t *testing.T) {
	t.Parallel()
	s := standalone(t, withAdmin(settings{"DigestAuthenticationProvider.superDigest": digest(superUser)}))
	c := connectAsSuperUser(t, s)
	wantOperators := func(want map[string]bool) {
		t.Helper()
		for authorization, isOperator := range want {
			wantMatch(t, askConsole(t, s, "identity", authorization), fmt.Sprint(`"operator":`, isOperator))
			if body := askConsole(t, s, "search", authorization); strings.Contains(body, "digest:super") != isOperator {
				t.Errorf("%q is an operator: %t, and sees %s", authorization, isOperator, body)
			}
		}
	}
	// On loopback, each of these would be an operator to zabractl.
	wantOperators(map[string]bool{"": false, "ip": false, "digest ann:pw": false, "digest super:wrong": false, "digest " + superUser: true})
	c.do(testbed.SetACL("/", []wire.ACL{
		{Perms: wire.PermAll, Scheme: "digest", ID: digest("ann:pw")}, {Perms: wire.PermAll, Scheme: "ip", ID: "127.0.0.1"},
	}, wire.AnyVersion))
	wantOperators(map[string]bool{"": false, "ip": false, "digest ann:wrong": false, "digest ann:pw": true})
}
