package tests

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zabra/zabra/internal/control"
	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/wire"
)

// patientSessions lets a session that sends no pings outlast a slow test.
func patientSessions() settings { return settings{"maxSessionTimeout": "90000"} }

func TestOperatorFindsAndSlowsAFlood(t *testing.T) {
	t.Parallel()
	c := startControlled(t, testbed.Options{Voters: 3, Settings: patientSessions()})
	leader := leaderOf(t, c)
	followers := c.Others(leader)
	o, bystander := operator{t, followers[0]}, connectWithTimeout(t, followers[1], testbed.Patience)
	bystander.do(create("/jobs", ""), create("/jobs/queue", ""), create("/jobs/state", ""), ephemeral("/lock"))
	var floods []<-chan struct{}
	for _, s := range []*testbed.Server{leader, followers[1]} {
		flooder := connectFromOtherAddress(t, s)
		flooder.do(testbed.Auth("digest", "batch:hunter2"))
		floods = append(floods, flooder.hammer(
			testbed.Multi(set("/jobs/queue", "a"), set("/jobs/queue", "b")),
			testbed.MultiRead(testbed.GetData("/jobs/state"), testbed.GetData("/jobs/state"), testbed.GetData("/jobs/state")),
		))
	}

	top := awaitReport(o, "top", func(top *control.Top) bool {
		return len(top.Missing) == 0 && len(top.Sessions) == 2 && top.Total.Writes > 200
	})
	worst, queue, state := top.Addresses[0], rowOf(top.Subtrees, "/jobs/queue"), rowOf(top.Subtrees, "/jobs/state")
	if worst.Name != otherAddress || top.Identities[0].Name != "digest:batch" || len(top.Members) != 3 ||
		queue.Writes < worst.Writes*0.9 || queue.Reads != 0 || state.Reads < worst.Reads*0.9 || state.BytesOut == 0 || worst.BytesOut == 0 ||
		rowOf(top.Operations, "multi").Writes != 2*rowOf(top.Operations, "multi").Requests {
		t.Errorf("top does not show the flood: %+v", top)
	}
	wantMatch(t, o.run("top"), `(?s)^MEMBER +REQUESTS/S.*\nADDRESS\n127\.0\.0\.2 .*\ndigest:batch .*\n/jobs/`)

	wantMatch(t, o.run("limit "+worst.Name+" --writes 10"), `^Limited 127\.0\.0\.2 to 10 writes a second on each member\n$`)
	slowed := func(top *control.Top) bool {
		writes := rowOf(top.Addresses, otherAddress).Writes
		return len(top.Missing) == 0 && writes > 0 && writes < 30
	}
	awaitReport(o, "top", slowed)
	o.awaitHits(control.Limit, otherAddress)
	awaitReport(o, "sessions "+otherAddress, func(page *control.Sessions) bool {
		return len(page.Sessions) == 2 && page.Sessions[0].Connection.Slowed
	})
	bystander.do(slices.Repeat([]testbed.Request{set("/jobs/queue", "mine")}, 2000)...) // Under the limit, this would take minutes.
	for _, ended := range floods {
		select {
		case <-ended:
			t.Error("a limited client lost its connection")
		default:
		}
	}

	for _, s := range c.Servers {
		s.Kill()
	}
	check(t, c.Start(t.Context()))
	connectFromOtherAddress(t, leader).hammer(set("/jobs/queue", "again"))
	awaitReport(o, "top", slowed)
	o.run("limit --remove " + otherAddress)
	awaitReport(o, "top", func(top *control.Top) bool { return top.Total.Writes > 200 })
	if names := connect(t, o.s).children("/zookeeper"); !slices.Equal(names, []string{"config", "quota"}) {
		t.Errorf("with no rule left, /zookeeper has %q", names)
	}
}

func TestReportsNameTheMembersThatAreMissing(t *testing.T) {
	t.Parallel()
	c := startControlled(t, testbed.Options{Voters: 2, Observers: 2, Settings: patientSessions()})
	o, other := operator{t, c.Servers[2]}, c.Servers[3] // Observers have no link with each other.
	owner := connectWithTimeout(t, other, testbed.Patience)
	owner.do(testbed.Auth("digest", "ann:hunter2"), ephemeral("/lock"), testbed.Read(wire.OpGetChildren, "/", true))
	id := owner.Granted.Session.String()
	for _, filter := range []string{"", id, "/lock", "127.0.0.0/8", owner.LocalAddr().String()} {
		awaitReport(o, "sessions "+filter, func(page *control.Sessions) bool {
			return len(page.Missing) == 0 && len(page.Sessions) == 1 && page.Sessions[0].Connection != nil
		})
	}
	wantMatch(t, o.run("sessions /lock"), id+` +\S+ +1 +4 +`+owner.LocalAddr().String()+` +\d+ +1 +digest:ann\nOwns /lock\nWatches / \(children\)\n$`)
	o.fails("sessions /zookeeper", "no ephemeral node")
	o.fails("sessions 0x1234", "no such session")

	lacksOther := func(missing []control.Missing) bool { return len(missing) == 1 && missing[0].Member == other.ID }
	check(t, other.Pause())
	awaitReport(o, "top", func(top *control.Top) bool { return lacksOther(top.Missing) && len(top.Members) == 3 })
	other.Kill()
	awaitReport(o, "sessions", func(page *control.Sessions) bool { return lacksOther(page.Missing) })
	awaitReport(o, "limit", func(list *control.RuleList) bool { return lacksOther(list.Missing) })
	wantMatch(t, o.run("sessions"), "^Server 4 is missing: it is down")
}

// wantMixedEnsembleToCope starts an ensemble whose first member is below feature level 2.
func wantMixedEnsembleToCope(t *testing.T, c *testbed.Cluster, upgrade func(*testbed.Server)) {
	check(t, c.Start(t.Context()))
	old, o := c.Servers[0], operator{t, c.Servers[1]}
	awaitReport(o, "top", func(top *control.Top) bool {
		return len(top.Members) == 2 && len(top.Missing) == 1 && strings.Contains(top.Missing[0].Cause, "earlier release")
	})
	o.fails("ban 10.0.0.7", "zabra.maxFeatureLevel")
	victim := connect(t, old)
	awaitReport(o, "sessions "+victim.Granted.Session.String(), func(*control.Sessions) bool { return true })
	o.run("kill " + victim.Granted.Session.String())
	victim.wantClosed()
	if log := old.Log(); strings.Contains(log, "malformed") {
		t.Errorf("the old member was sent what it does not know:\n%s", log)
	}
	upgrade(old)
	check(t, old.Restart(t.Context()))
	awaitLevelRaised(t, c.Servers...)
	awaitReport(operator{t, old}, "ban 10.0.0.7", func(*control.Rule) bool { return true })
}

func TestRulesWaitForTheFeatureLevel(t *testing.T) {
	t.Parallel()
	c := plan(t, testbed.Options{Voters: 3, Settings: withAdmin(nil)})
	c.Servers[0].Options.Settings = heldBack(withAdmin(nil))
	wantMixedEnsembleToCope(t, c, func(s *testbed.Server) { s.Options.Settings = withAdmin(nil) })
}

func TestOperatorKillsBansAndDrains(t *testing.T) {
	t.Parallel()
	c := startControlled(t, testbed.Options{Voters: 3, Settings: settings{"tickTime": "500", "initLimit": "40", "syncLimit": "20", "maxSessionTimeout": "60000"}})
	here, there, third := c.Servers[0], c.Servers[1], c.Servers[2]
	o := operator{t, here}
	awaitKnown := func(c session) string {
		connect(t, here).do(testbed.Sync(), testbed.Request{Op: wire.OpCloseSession})
		return c.Granted.Session.String()
	}

	t.Run("kill", func(t *testing.T) {
		o, victim := operator{t, here}, connect(t, there)
		victim.do(ephemeral("/lock"))
		id, address := awaitKnown(victim), victim.LocalAddr().String()
		awaitLogLine(t, there, "session opened", id, address)
		o.run("kill --connection " + id)
		victim.wantClosed()
		victim = victim.resumeOn(third)
		victim.do(exists("/lock"))
		awaitLogLine(t, there, "session moved", id, address, "an operator closed its connection")
		awaitLogLine(t, third, "session resumed", id, victim.LocalAddr().String())
		o.run("kill " + id)
		victim.wantClosed()
		connect(t, here).refused(wire.ErrNoNode, exists("/lock"))
		awaitLogLine(t, third, "session ended", id, victim.LocalAddr().String(), "an operator killed it")
		awaitLogLine(t, here, "session ended", "its client closed it")
		o.fails("kill "+id, "there is no session")
	})

	t.Run("ban", func(t *testing.T) {
		o, bystander := operator{t, here}, connect(t, there)
		byAddress := connectBy(t, func() (*testbed.Conn, error) { return dialFromOtherAddress(t, there) })
		byName := connectWithTimeout(t, third, 4*time.Second)
		byName.do(testbed.Auth("digest", "batch:hunter2"))
		o.run("ban digest:batch")
		byName.wantClosed()
		connect(t, third).refused(wire.ErrAuthFailed, testbed.Auth("digest", "batch:another"))
		o.run("ban 127.0.0.2/31")
		byAddress.wantClosed()
		if _, err := dialFromOtherAddress(t, there); err == nil {
			t.Error("a banned address has a session")
		}
		o.awaitHits(control.Ban, "127.0.0.2/31")
		o.run("ban --remove digest:batch")
		connect(t, here).do(testbed.Auth("digest", "batch:hunter2"))
		o.run("ban 127.0.0.2/31 --for 1s")
		connectFromOtherAddress(t, there)
		await(t, func() error {
			if names := bystander.children("/zookeeper"); len(names) != 2 {
				return fmt.Errorf("after the last ban has lapsed, /zookeeper has %q", names)
			}
			return nil
		})
		awaitLogLine(t, third, "session ended", byName.Granted.Session.String(), byName.LocalAddr().String(), "it expired")
	})

	var clients []session
	for range 10 {
		clients = append(clients, connect(t, there))
	}
	// Ten clients over an hour: the first goes at once, and the others have minutes.
	if status, body := askAdmin(t, here, "POST", "/commands/drain?member=2&over=1h", "", "Authorization", "ip"); status != http.StatusOK {
		t.Fatal(body)
	}
	awaitReport(o, "drain", func(list *control.RuleList) bool {
		return list.Rules[0].Sessions != nil && *list.Rules[0].Sessions == 9
	})
	wantMatch(t, o.run("drain 2 --over 300ms"), "^Server 2 has no clients")
	for _, client := range clients {
		client.wantClosed()
		client.resumeOn(here)
	}
	check(t, there.Restart(t.Context()))
	if _, err := testbed.Dial(there.Addr); err == nil || errors.Is(err, wire.ErrSessionExpired) {
		t.Errorf("a drained member answers a handshake: %v", err)
	}
	wantStatuses(t, there, map[string]int{"/readyz": 503, "/healthz": 200})
	for _, asked := range []string{here.Addr, there.Addr} {
		wantMatch(t, zabractl(t, "--server", asked, "status"), `^ID .*\n1 .*\n2 +\S+ +\w+ \(drained\) .*\n3 .*\n$`)
	}
	awaitReport(o, "drain 3 --over 0s", func(*control.Rule) bool { return true })
	o.fails("drain 1", "no other member would take its clients")
	o.fails("drain 9", "there is no server 9")
	operator{t, there}.run("drain --undo 2")
	wantStatuses(t, there, map[string]int{"/readyz": 200})
	connect(t, there)
}
