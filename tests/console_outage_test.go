//go:build interop

package tests

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"

	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/wire"
)

const noAnswer = `No answer from this server\. What you see is \d+ s old\.`

func (b browser) awaitSilence() {
	b.t.Helper()
	b.awaitText("#notices", noAnswer)
	b.awaitText("#server", "no answer$")
	b.awaitInSight("#notices")
}

// hold takes the focus, a selection and a place on the page. The result checks that the page still has them.
func (b browser) hold(link string) (wantHeld func()) {
	b.t.Helper()
	b.reach(link)
	b.evaluate(`[window.held = document.activeElement, getSelection().selectAllChildren(held), scrollTo(0, 1e6), window.place = held.getBoundingClientRect().top]`)
	return func() {
		b.t.Helper()
		got := b.evaluate(`[document.activeElement === held, String(getSelection()) === held.innerText, scrollY > 0 && Math.abs(held.getBoundingClientRect().top - place) < 2]`)
		if got != "true,true,true" {
			b.t.Errorf("the page has kept its focus, selection and scroll: %s", got)
		}
	}
}

func (c consoles) worksUnderASubPath(b browser) {
	const prefix = "/ops/zk"
	var down atomic.Bool
	proxy := &httputil.ReverseProxy{ErrorLog: log.New(io.Discard, "", 0)}
	target := &url.URL{Scheme: "http", Host: consoleAddr(c.follower(b.t))}
	proxy.Rewrite = func(r *httputil.ProxyRequest) { r.SetURL(target); r.SetXForwarded() }
	front := httptest.NewUnstartedServer(http.StripPrefix(prefix, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if down.Load() {
			http.Error(w, "<h1>Bad Gateway</h1>", http.StatusBadGateway)
			return
		}
		proxy.ServeHTTP(w, r)
	})))
	front.Config.ErrorLog = proxy.ErrorLog
	front.StartTLS()
	b.t.Cleanup(front.Close)

	for _, entrance := range []string{"/console", "/"} {
		b.visit(front.URL + prefix + entrance)
		b.awaitText("#members", "leader")
	}
	b.openTab("tree")
	b.openPath("/app/vault")
	b.signIn("ann:pw")
	b.awaitText("#data", "top secret")
	down.Store(true)
	b.awaitSilence()
}

func (c consoles) recoversFromADroppedLink(b browser) {
	follower := c.follower(b.t)
	link, err := testbed.NewProxy(consoleAddr(follower))
	check(b.t, err)
	b.t.Cleanup(link.Close)
	writer := connectWithTimeout(b.t, follower, longSession)
	writer.do(create("/list", ""), create("/list/a", ""), create("/list/c", ""), create("/list/d", ""))
	b.visit("http://" + link.Addr() + "/console/#tree?path=/list")
	b.awaitText("#children", "Find a c d")

	// Nothing fails here: the page must notice by itself.
	link.Blackhole()
	b.awaitSilence()
	b.look("silence")
	wantHeld := b.hold(`#children li[data-key="c"] a`)
	writer.do(create("/list/b", ""), testbed.Delete("/list/a", wire.AnyVersion))
	link.Cut()
	link.Heal()
	b.awaitText("#children", "Find b c d")
	b.awaitText("#notices", "^$")
	wantHeld()

	for _, view := range []struct{ tab, shows string }{{"sessions", "/locks/lock-0"}, {"subtrees", "/jobs"}, {"tree", "zookeeper"}} {
		link.Refuse()
		b.openTab(view.tab)
		b.awaitText("#page", "^Loading")
		b.awaitSilence()
		link.Heal()
		b.awaitText("#page", view.shows)
		b.awaitText("#notices", "^$")
	}
}

func (c consoles) admitsThatAFrozenLeaderIsSilent(b browser) {
	const points = `(await import("./views/overview.js")).throughput.data[2].map((point) => point === null ? "gap" : point > 0 ? "busy" : "idle")`
	leader := leaderOf(b.t, c.Cluster)
	b.visit(consoleURL(leader))
	keepBusy(b.t, leader, set("/jobs/a", ""))
	b.awaitText("#members", "observer")
	b.awaitText("#throughput .legend", "^reads [0-9.K]+ writes [1-9]")
	wantHeld, shown := b.hold("#members a"), b.text("#members")
	b.awaitTrue(fmt.Sprintf(`$("#members").innerText.replace(/\s+/g, " ").trim() !== %q`, shown))
	wantHeld()

	check(b.t, leader.Pause())
	b.awaitSilence()
	b.wantNoText("header", "leader")
	b.awaitText("#throughput .legend", "^reads – writes –$")
	b.look("frozen")
	check(b.t, leader.Resume())
	b.awaitText("#throughput .legend", "writes [0-9]")
	wantMatch(b.t, b.evaluate(points), `busy,(idle,)*(gap,){2,}(busy|idle)`)

	b.visit(consoleURL(c.observer))
	b.awaitText("#members", fmt.Sprintf(`Server %d (leader|follower)`, leader.ID))
	check(b.t, leader.Pause())
	b.awaitText("#members", fmt.Sprintf(`Server %d unreachable it `, leader.ID))
	check(b.t, leader.Resume())
}

func (c consoles) warnsWithoutAQuorum(b browser) {
	survivor, others := c.Servers[0], c.Servers[1:3]
	b.visit(consoleURL(survivor) + "#sessions")
	b.awaitText("#found", "/locks/lock-0")
	for _, s := range others {
		s.Kill()
	}
	for _, tab := range []string{"overview", "subtrees", "sessions"} {
		b.openTab(tab)
		b.awaitText("#notices", `^Read-only: this server has no quorum\.`)
		b.awaitInSight("#notices")
	}
	b.awaitText("#page", "lacks the part of server 2")
	b.look("read-only")

	survivor.Kill()
	b.awaitSilence()

	// This one answers, but has nothing to show.
	b.visit(consoleURL(c.observer) + "#subtrees")
	b.awaitText("#notices", `This server does not serve\. It waits for`, "This view is not current: this server has no leader")
	b.look("no-leader")
	launch(b.t, survivor, others[0])
	b.awaitText("#largest", "/many")
	b.awaitText("#notices", "^$")
	connect(b.t, c.observer).do(create("/after", largeText[:50_000]))
	b.awaitText("#largest", "/after")
}

func showsAMigration(b browser) {
	m := planMove(b.t, testbed.Options{Voters: 3, Settings: settings{"admin.enableServer": "false"}})
	seat := m.Servers[0]
	seat.Options.Kind, seat.Options.Settings = testbed.Zabra, withAdmin(seat.Options.Settings)
	check(b.t, m.Start(b.t.Context()))
	leader, follower := m.leader(), m.zooKeeperFollowers()[0]
	b.visit("http://" + adminAddr(seat))
	b.awaitText("#migration", "1 of 3 voters on Zabra", fmt.Sprintf("Server %d ZooKeeper, leader", leader.ID), "not armed",
		fmt.Sprint("Next: replace the follower ", follower.ID))
	b.awaitText("#members", fmt.Sprintf("Server %d leader", leader.ID))
	m.replace(follower)
	b.awaitText("#migration", "2 of 3 voters on Zabra", "cut-over armed", fmt.Sprint("stop the leader ", leader.ID))
	b.look("migration")
	leader.Kill()
	b.awaitText("#members", fmt.Sprintf("Server %d unreachable", leader.ID), "leader")
	b.awaitText("#migration", "^$")
}

func (c consoles) datesASlowAnswerFromItsQuestion(b browser) {
	b.visit(consoleURL(c.follower(b.t)))
	b.awaitText("#members", "leader")
	// This answer is an hour in coming. The status is not, so only the view's age can tell.
	notices := b.evaluate(`Promise.all([import("./feed.js"), import("./notices.js")]).then(async ([{Feed}, {showNotices}]) => {
		const [now, view] = [Date.now, new Feed({everyMs: 1000, whileHidden: true}, async () => {}, () => {})];
		Date.now = () => now() - 3600e3;
		const answered = view.renew();
		Date.now = now;
		await answered;
		view.stop();
		showNotices(null, {trouble: "", answeredAt: now()}, view, "");
		return $("#notices").textContent;
	})`)
	wantMatch(b.t, notices, "What you see is 60 min old")
}
