//go:build interop

package tests

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/zabra/zabra/internal/auth/tlsconf/tlstest"
	"github.com/zabra/zabra/internal/control"
	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/wire"
)

const (
	markupName = `<img src=x onerror="window.broken=1">`
	markupData = `<script>window.broken=1</script><marquee>hello`
	// longSession outlasts the tests, since their connections send no pings.
	longSession = 10 * time.Minute
	manyWatches = 520
)

// largeText has a character astride every power of two.
var largeText = strings.Repeat("€", 333_000) + "the end"

// consoles is an ensemble whose members have addresses of their own. Its observer's console
// speaks only HTTPS, and its first member has a read-only mode.
type consoles struct {
	*testbed.Cluster
	observer *testbed.Server
	// holder has a lock and many watches, on the observer.
	holder session
}

func hostOf(s *testbed.Server) string { return fmt.Sprint("127.0.0.", 10+s.ID) }

func consoleAddr(s *testbed.Server) string { return fmt.Sprint(hostOf(s), ":", s.AdminPort) }

func consoleURL(s *testbed.Server) string {
	if s.Observer {
		return "https://" + consoleAddr(s) + "/console/"
	}
	return "http://" + consoleAddr(s) + "/console/"
}

func startConsoles(t *testing.T) consoles {
	c := consoles{Cluster: plan(t, testbed.Options{Voters: 3, Observers: 1, Settings: withAdmin(settings{
		"maxSessionTimeout":                        fmt.Sprint(longSession.Milliseconds()),
		"DigestAuthenticationProvider.superDigest": digest(superUser),
	})})}
	c.observer = c.Servers[3]
	c.Servers[0].Options.Properties = settings{"readonlymode.enabled": "true"}
	members, authority := settings{}, tlstest.NewAuthority("consoles")
	for _, s := range c.Servers {
		key, line, _ := strings.Cut(s.MemberLine(), "=")
		members[key] = strings.Replace(line, "127.0.0.1", hostOf(s), 1)
	}
	for _, s := range c.Servers {
		s.Options.Settings = merged(s.Options.Settings, members, settings{"admin.serverAddress": hostOf(s)})
	}
	c.observer.Options.Settings = merged(c.observer.Options.Settings, settings{"admin.forceHttps": "true"},
		pemStores(t, "ssl.quorum.", authority.Issue("observer", hostOf(c.observer)), authority))
	check(t, c.Start(t.Context()))
	awaitLevelRaised(t, c.Servers...)
	c.holder = connectWithTimeout(t, c.observer, longSession)
	c.fill()
	return c
}

func (c consoles) fill() {
	closed := []wire.ACL{{Perms: wire.PermAll, Scheme: "auth"}}
	c.holder.do(testbed.Auth("digest", "ann:pw"), create("/app", ""), create("/app/"+markupName, markupData),
		testbed.CreateWith(wire.OpCreate, "/app/vault", []byte("top secret"), closed, wire.ModePersistent),
		create("/data", ""), create("/data/large", largeText), create("/data/proto", "\x08\x01\x12\x03abc"),
		create("/data/json", `{"id":12345678901234567890,"tags":["a,b"],"none":{}}`),
		create("/names", ""), create("/names/a b", "one space"), create("/names/a  b", "two spaces"), create("/names/a b ", "a space at the end"),
		create("/names/a\u00a0b", "no break"), create("/locks", ""), ephemeral("/locks/lock-0"), create("/jobs", ""), create("/jobs/a", ""), create("/jobs/b", ""),
		create("/config", `{"pool":8,"region":"eu"}`), set("/config", `{"pool":64,"region":"eu"}`),
		create("/gone", ""), create("/gone/child", ""), testbed.Delete("/gone/child", wire.AnyVersion), testbed.Delete("/gone", wire.AnyVersion), create("/many", ""))
	var many []testbed.Request
	for i := range manyWatches {
		path := fmt.Sprintf("/many/n%03d", i)
		many = append(many, create(path, ""), testbed.Read(wire.OpGetData, path, true))
	}
	c.holder.do(many...)
}

// keepBusy sends a request 300 times a second, until the connection or the test ends.
func keepBusy(t *testing.T, s *testbed.Server, request testbed.Request) {
	c := connectWithTimeout(t, s, longSession)
	var running sync.WaitGroup
	running.Go(func() {
		for range time.Tick(100 * time.Millisecond) {
			if _, err := c.Pipeline(slices.Repeat([]testbed.Request{request}, 30)...); err != nil {
				return
			}
		}
	})
	t.Cleanup(func() {
		c.Close()
		running.Wait()
	})
}

// follower is a voter that does not lead.
func (c consoles) follower(t *testing.T) *testbed.Server { return c.Others(leaderOf(t, c.Cluster))[0] }

// One browser and one ensemble serve all the subtests, which take turns unless they leave each other alone.
func TestInteropConsoleInChromium(t *testing.T) {
	t.Parallel()
	c := startConsoles(t)
	b := openBrowser(t, c.Servers[0].SparePort)
	defer b.quit()

	// The load is on a member other than the one whose console must show it.
	keepBusy(t, c.observer, testbed.Multi(set("/jobs/a", "x"), set("/jobs/b", "y")))
	together(t, map[string]func(*testing.T){
		"views": func(t *testing.T) {
			b := b.newWindow(t)
			for _, v := range []visitor{atADesk, onAPhone} {
				b.run("members", v, c.showsTheWholeEnsemble)
				b.run("names", v, c.tellsNamesApart)
				b.run("data", v, c.showsAllOfTheData)
				b.run("password", v, c.noticesAWrongPassword)
				b.run("lock", v, c.findsALocksHolder)
				b.run("subtrees", v, c.ranksSubtrees)
				b.run("history", v, c.showsWhatEachChangeAltered)
			}
		},
		"network": func(t *testing.T) {
			b := b.newWindow(t)
			b.run("proxy", onAPhone, c.worksUnderASubPath)
			b.run("dropped link", onAPhone, c.recoversFromADroppedLink)
			b.run("clients", onAPhone, c.showsTopClientsAndRules)
			b.run("slow answer", onAPhone, c.datesASlowAnswerFromItsQuestion)
			b.run("large", onAPhone, c.isTruthfulAboutLargeThings)
		},
	})
	together(t, map[string]func(*testing.T){
		"outages": func(t *testing.T) {
			b := b.newWindow(t)
			b.run("frozen leader", onAPhone, c.admitsThatAFrozenLeaderIsSilent)
			b.run("no quorum", onAPhone, c.warnsWithoutAQuorum)
		},
		"move": func(t *testing.T) { b.newWindow(t).run("migration", onAPhone, showsAMigration) },
	})
}

func (b browser) openTab(name string) { b.t.Helper(); b.choose(`header nav a[href="#` + name + `"]`) }

func (b browser) openPath(path string) { b.t.Helper(); b.submit(`input[name="path"]`, path) }

func (b browser) signIn(credentials string) {
	b.t.Helper()
	user, password, _ := strings.Cut(credentials, ":")
	b.choose("#sign-in")
	b.fill("#user", user)
	b.submit("#password", password)
}

func (c consoles) showsTheWholeEnsemble(b browser) {
	leader, follower := leaderOf(b.t, c.Cluster), c.follower(b.t)
	var rows []string
	for _, s := range c.Servers {
		rows = append(rows, fmt.Sprintf(`Server %d (\(this\) )?%s 0x\w+ [\d,]+ \d+ %s:`, s.ID, s.Mode(), hostOf(s)))
	}
	b.visit(consoleURL(follower))
	for _, next := range []*testbed.Server{c.observer, leader} {
		b.awaitText("#members", rows...)
		b.choose(fmt.Sprintf(`#members a[href=%q]`, consoleURL(next)))
		b.awaitText("#server", fmt.Sprintf("^server %d %s$", next.ID, next.Mode()))
	}
	b.awaitText("#members", rows...)
	b.awaitText("#elections", "in epoch")
	b.look("overview")
}

func (c consoles) tellsNamesApart(b browser) {
	b.visit(consoleURL(c.follower(b.t)) + "#tree")
	b.openPath("names/")
	b.awaitText("#children", "Children: 4")
	drawn := b.evaluate(`[...document.querySelectorAll("#children .literal")].map((name) => [...name.childNodes].map((part) =>
		part instanceof Text ? part.data : JSON.parse(getComputedStyle(part, "::before").content)).join(""))`)
	if want := "a··b,a·b,a·b·,aU+00A0b"; drawn != want {
		b.t.Errorf("the names are drawn as %s, want %s", drawn, want)
	}
	b.look("names")
	b.choose(`#children li[data-key="a b "] a`)
	b.awaitText("#data", "a space at the end")

	b.openPath("/app/" + markupName)
	b.awaitText("#data", regexp.QuoteMeta(markupData))
	b.openPath("/app/nothing")
	b.awaitText("#page", "^Not found: there is no node /app/nothing")

	b.openPath("/many")
	b.awaitText("#children", "n099 Next page")
	b.submit(`input[name="prefix"]`, "m")
	b.awaitText("#children", "Not found: no child's name begins with m.$")
	b.submit(`input[name="prefix"]`, "n51")
	b.awaitText("#children", `Find n510 (n51\d ){8}n519$`)
	if !b.byKeyboard { // It would take a hundred Tabs.
		b.submit(`input[name="prefix"]`, "n")
		b.choose("#next")
		b.awaitText("#children", "Find n100 .* n199 ")
	}
}

func (c consoles) showsAllOfTheData(b browser) {
	b.visit(consoleURL(c.follower(b.t)) + "#tree?path=/data/proto")
	b.awaitText("#data", `^000000 08 01 12 03 61 62 63 \.\.\.\.abc$`)
	b.look("hex")
	b.openPath("/data/json")
	b.awaitTrue(fmt.Sprintf(`$("#data")?.textContent === %q`, "{\n  \"id\": 12345678901234567890,\n  \"tags\": [\n    \"a,b\"\n  ],\n  \"none\": {}\n}"))
	b.look("json")
	b.choose(`#content a[href$="form=text"]`)
	b.awaitText("#data", `^{"id":123`)

	b.openPath("/data/large")
	b.awaitTrue(`$("#data")?.textContent === "€".repeat(333000) + "the end"`)
	b.choose("#download")
	file := filepath.Join(b.downloads, "large.bin")
	await(b.t, func() error {
		if saved, err := os.ReadFile(file); err != nil || string(saved) != largeText {
			return fmt.Errorf("the download has %d bytes: %w", len(saved), err)
		}
		return os.Remove(file)
	})
}

func (c consoles) noticesAWrongPassword(b browser) {
	b.visit(consoleURL(c.follower(b.t)) + "#tree?path=/app/vault")
	b.awaitText("body", `Reading as ip:127\.0\.0\.`, "insufficient permission")
	b.signIn("ann:wrong")
	b.awaitText("body", "Reading as digest:ann", `Wrong password\? .* names ann with`, "insufficient permission")
	b.look("wrong-password")
	b.signIn("ann:pw")
	b.awaitText("body", "Reading as digest:ann", "top secret")
	b.awaitText("#notices", "^$")
	b.choose("#sign-out")
	b.wantNoText("body", "top secret")
	b.awaitText("body", "Reading as ip:", "insufficient permission")
}

func (c consoles) findsALocksHolder(b browser) {
	id := c.holder.Granted.Session.String()
	b.visit(consoleURL(c.follower(b.t)) + "#tree?path=/locks")
	b.awaitText("#children", "lock-0 owner "+id)
	b.openPath("/locks/lock-0")
	b.choose(`#stat a[href^="#session"]`)
	b.awaitText("#page", "Session "+id, "Client "+c.holder.LocalAddr().String()+" Server 4", "/locks/lock-0",
		fmt.Sprint("Watches: ", manyWatches), `/many/n000 \(data\)`, `/many/n499 \(data\) Next page`)
	b.look("session")
	if !b.byKeyboard {
		b.choose("#next-watches")
		b.awaitText("#watches", `^Watches: \d+ /many/n500 .* /many/n519 \(data\) ← Previous page$`)
	}
	for _, find := range []string{id, "/locks", "/locks/lock-0", c.holder.LocalAddr().String()} {
		b.submit(`input[name="find"]`, find)
		b.awaitTrue(fmt.Sprintf(`new URLSearchParams(location.hash.split("?")[1]).get("find") === %q`, find))
		b.awaitText("#found", id+` \S+ 4 600 s /locks/lock-0 `+fmt.Sprint(manyWatches))
	}
	b.look("sessions")
	for find, want := range map[string]string{"192.0.2.0/24": "Not found", "locks": "not a session id, an IP address"} {
		b.submit(`input[name="find"]`, find)
		b.awaitText("#page", want)
	}
}

func (c consoles) ranksSubtrees(b browser) {
	b.visit(consoleURL(c.follower(b.t)))
	b.openTab("subtrees")
	b.awaitText("#busiest", "Requests a second /jobs [1-9]")
	b.awaitText("#largest", `Size /data 4 `, fmt.Sprint("/many ", manyWatches+1), "Left out: [12] nodes? that you may not read")
	b.look("subtrees")
	b.choose(`#busiest a[href$="jobs"]`)
	b.awaitText("#busiest", "/jobs/[ab] ")
	b.wantNoText("#largest", "Left out")
}

func (c consoles) showsWhatEachChangeAltered(b browser) {
	b.visit(consoleURL(c.follower(b.t)) + "#tree?path=/config")
	b.choose(`#tools a[href^="#history"]`)
	b.awaitText("#changes", "setData /config .* "+c.holder.Granted.Session.String()+` from 127\.0\.0\.1 create /config`, "reaches back to")
	b.wantNoText("#changes", "digest:ann")
	b.choose(`#changes li[data-key*="setData"] .toggle`)
	b.awaitText(".alteration", `Before: version 0, 24 B. After: version 1, 25 B. { - "pool": 8, \+ "pool": 64, "region": "eu" }$`)
	b.look("history")

	b.visit(consoleURL(c.follower(b.t)) + "#tree?path=/gone")
	b.choose(`#page a[href^="#history"]`)
	b.choose(`#changes li[data-key*="deleteall"] .toggle`)
	b.awaitText(".alteration", "After: no node. /gone /gone/child$")
}

func (c consoles) showsTopClientsAndRules(b browser) {
	follower := c.follower(b.t)
	zabractl(b.t, "limit", "127.0.0.0/24", "--reads", "100000", "--admin", consoleAddr(follower), "--auth", "digest:"+superUser)
	b.visit(consoleURL(follower))
	b.openTab("clients")
	b.awaitText("#page", "Only an operator sees rules", `Top addresses (.* )?127\.0\.0\.1 [1-9]`, "on server 4", "/jobs/a")
	b.wantNoText("#page", "127.0.0.0/24")
	b.signIn(superUser)
	b.awaitText("body", "Operator digest:super", `limit 127\.0\.0\.0/24 100000 reads a second on each member`, `Top addresses (.* )?127\.0\.0\.1 ?limited`)
	b.look("clients")
	b.choose(`#top-addresses a[href$="127.0.0.1"]`)
	b.awaitText("#found", c.holder.Granted.Session.String()+` \S+ ?digest:ann`)
}

func (c consoles) isTruthfulAboutLargeThings(b browser) {
	s := standalone(b.t, withAdmin(settings{"maxSessionTimeout": fmt.Sprint(longSession.Milliseconds())}))
	awaitLevelRaised(b.t, s)
	owner := connectWithTimeout(b.t, s, longSession)
	var lines []string
	var ephemerals []testbed.Request
	for i := range control.MostCounted + 1 {
		lines, ephemerals = append(lines, fmt.Sprintln("line", i)), append(ephemerals, ephemeral(fmt.Sprint("/e", i)))
	}
	text := strings.Join(lines, "")
	owner.do(testbed.Multi(ephemerals...), create("/ends", "a\n"+text+"b"), set("/ends", "c\n"+text+"d"),
		create("/all", text), set("/all", strings.ToUpper(text)),
		create("/deep", strings.Repeat("[", 32)+strings.Repeat("0,", 80_000)+"0"+strings.Repeat("]", 32)))

	page := "http://" + adminAddr(s) + "/console/"
	b.visit(page + "#sessions")
	b.awaitText("#found", "10,000 or more")
	b.visit(page + "#tree?path=/deep")
	b.awaitText("#content nav", "^Text Hex$")
	for path, want := range map[string]string{"/ends": `- a \+ c line 0 .* 9,995 equal lines .* - b \+ d$`, "/all": "too different to compare by line"} {
		b.visit(page + "#history?path=" + path)
		b.choose(`#changes li[data-key*="setData"] .toggle`)
		b.awaitText(".alteration", want)
	}
}
