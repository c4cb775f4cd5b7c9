package tests

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/wire"
)

// reconfigurable plans five servers. The first three list only each other; the
// rest list those and themselves, as joiners do.
func reconfigurable(t *testing.T) (c *testbed.Cluster, founders, joiners []*testbed.Server) {
	c = plan(t, testbed.Options{Voters: 5, Settings: settings{
		"reconfigEnabled": "true", "DigestAuthenticationProvider.superDigest": digest(superUser), "snapCount": "2000",
	}})
	founders, joiners = c.Servers[:3:3], c.Servers[3:]
	for _, s := range founders {
		s.Members = founders
	}
	for _, s := range joiners {
		s.Members = append(founders, s)
	}
	return c, founders, joiners
}

func memberLines(members ...*testbed.Server) (lines []string) {
	for _, s := range members {
		lines = append(lines, s.MemberLine())
	}
	return lines
}

func serverLines(text []byte) []string {
	return slices.Sorted(slices.Values(regexp.MustCompile(`(?m)^server\..*$`).FindAllString(string(text), -1)))
}

func wantLines(where string, text []byte, members []*testbed.Server) error {
	if want := slices.Sorted(slices.Values(memberLines(members...))); !slices.Equal(serverLines(text), want) {
		return fmt.Errorf("%s has\n%s\nwant\n%s", where, text, strings.Join(want, "\n"))
	}
	return nil
}

// ask uses a connection of its own, because a change of role may close it.
func ask(s *testbed.Server, requests ...testbed.Request) (testbed.Result, error) {
	conn, err := testbed.Dial(s.Addr)
	if err != nil {
		return testbed.Result{}, err
	}
	defer conn.Close()
	results, err := conn.Pipeline(requests...)
	if err != nil {
		return testbed.Result{}, err
	}
	return results[len(results)-1], results[len(results)-1].Err()
}

func awaitMembers(t *testing.T, s *testbed.Server, members ...*testbed.Server) {
	t.Helper()
	await(t, func() error {
		config, err := ask(s, testbed.Sync(), testbed.GetData(configNode))
		return errors.Join(err, wantLines(s.String(), config.Data, members))
	})
}

// reconfigure adds or changes some members and removes others, through one that stays.
func reconfigure(t *testing.T, through *testbed.Server, joining []*testbed.Server, leaving ...*testbed.Server) testbed.Result {
	t.Helper()
	var ids []string
	for _, s := range leaving {
		ids = append(ids, fmt.Sprint(s.ID))
	}
	return connectAsSuperUser(t, through).do(testbed.Reconfig(strings.Join(memberLines(joining...), ","), strings.Join(ids, ","), "", -1))
}

func TestReconfigChangesRolesUnderLoad(t *testing.T) {
	t.Parallel()
	c, founders, joiners := reconfigurable(t)
	launch(t, founders...)
	load, extra := startWriteLoad(t, c.Servers...), joiners[0]
	members := append(founders, extra)
	change := func(s *testbed.Server, observer bool, modes ...string) {
		t.Helper()
		s.Observer = observer
		through := members[(slices.Index(members, s)+1)%len(members)]
		check(t, wantLines("the reply", reconfigure(t, through, []*testbed.Server{s}).Data, members))
		awaitMode(t, s, modes...)
		load.awaitProgress(300)
	}
	extra.Observer = true
	launch(t, extra)
	change(extra, true, "observer")
	change(extra, false, "follower", "leader")
	demoted := leaderOf(t, c)
	change(demoted, true, "observer")
	change(demoted, false, "follower", "leader")

	removed := leaderOf(t, c)
	members = slices.DeleteFunc(members, func(s *testbed.Server) bool { return s == removed })
	reconfigure(t, members[0], nil, removed)
	modeInItsFile := "follower"
	if removed == extra {
		modeInItsFile = "observer"
	}
	awaitMode(t, removed, modeInItsFile, "")
	awaitMembers(t, members[1], members...)
	load.awaitProgress(300)

	// Two of the three that are left make a quorum.
	removed.Kill()
	members[0].Kill()
	load.finish(members[1:]...)
}

func TestJoinerServesButHasNoVote(t *testing.T) {
	t.Parallel()
	c, founders, joiners := reconfigurable(t)
	launch(t, founders...)
	launch(t, joiners...)
	for _, s := range joiners {
		awaitMode(t, s, "follower")
		connect(t, s).do(create("/by "+s.String(), ""))
		awaitMembers(t, s, founders...)
	}
	leader := leaderOf(t, c)
	client := connect(t, leader)
	for _, s := range c.Others(leader)[:2] {
		s.Kill()
	}
	wantNoCommit(client)
}

func TestReconfigRefusals(t *testing.T) {
	t.Parallel()
	_, founders, joiners := reconfigurable(t)
	launch(t, founders...)
	admin, watcher := connectAsSuperUser(t, founders[0]), connect(t, founders[1])
	before := watcher.do(testbed.Sync(), testbed.Read(wire.OpGetData, configNode, true))

	watcher.refused(wire.ErrNoAuth, testbed.Reconfig("", "3", "", -1))
	admin.refused(wire.ErrBadVersion, testbed.Reconfig("", "3", "", before.Stat.Mzxid+1))
	admin.refused(wire.ErrBadArguments, testbed.Reconfig("server.4=nonsense", "", "", -1))
	admin.refused(wire.ErrBadArguments, testbed.Reconfig("", "2,3", "", -1))
	absent := strings.Join(memberLines(founders[0], joiners[0], joiners[1]), ",")
	admin.refused(wire.ErrNewConfigNoQuorum, testbed.Reconfig("", "", absent, -1))
	watcher.wantData(configNode, string(before.Data))
	watcher.wantEvents()

	// Permission can be granted, and even an empty change makes a new version.
	admin.do(testbed.SetACL(configNode, testbed.OpenACL(), wire.AnyVersion))
	after := watcher.do(testbed.Reconfig("", "", "", before.Stat.Mzxid))
	if version := fmt.Sprintf("version=%x", int64(after.Zxid)); !strings.HasSuffix(string(after.Data), version) || after.Stat.Mzxid != after.Zxid {
		t.Errorf("the reconfig at %v gives %+v and\n%s", after.Zxid, after.Stat, after.Data)
	}
	watcher.wantEvents(testbed.Event{Type: wire.EventDataChanged, Path: configNode})
}

func TestReconfigNeedsAnEnsemble(t *testing.T) {
	t.Parallel()
	connect(t, standalone(t, settings{"reconfigEnabled": "true", "skipACL": "yes"})).refused(wire.ErrUnimplemented, testbed.Reconfig("", "2", "", -1))
}

// useDynamicFile moves a server's member lines out of zoo.cfg.
func useDynamicFile(t *testing.T, s *testbed.Server) {
	file := s.ConfigFile + ".dynamic"
	s.Options.Settings["dynamicConfigFile"] = filepath.ToSlash(file)
	check(t, s.WriteConfig())
	check(t, os.WriteFile(file, []byte(strings.Join(memberLines(s.Members...), "\n")), 0o600))
	s.KeepConfig = true
}

// replaceTwoAndRestart swaps two founders for the joiners, and restarts only the
// joiners: they have a quorum if, and only if, they remember the change.
func replaceTwoAndRestart(t *testing.T, founders, joiners []*testbed.Server, beforeRestart func(members []*testbed.Server)) {
	launch(t, founders...)
	launch(t, joiners...)
	connect(t, founders[0]).do(create("/a", "kept"))
	members := []*testbed.Server{founders[0], joiners[0], joiners[1]}
	connectAsSuperUser(t, founders[0]).do(testbed.Reconfig("", "", strings.Join(memberLines(members...), ","), -1))
	for _, s := range members {
		awaitMembers(t, s, members...)
	}
	beforeRestart(members)
	for _, s := range slices.Concat(founders, joiners) {
		s.Kill()
		s.KeepConfig = true
	}
	launch(t, joiners...)
	awaitMembers(t, joiners[0], members...)
	connect(t, joiners[1]).wantData("/a", "kept")
}

func TestMembershipSurvivesRestart(t *testing.T) {
	t.Parallel()
	_, founders, joiners := reconfigurable(t)
	replaceTwoAndRestart(t, founders, joiners, func([]*testbed.Server) {})
}

func TestDynamicConfigFileIsKeptCurrent(t *testing.T) {
	t.Parallel()
	c, founders, joiners := reconfigurable(t)
	for _, s := range c.Servers {
		useDynamicFile(t, s)
	}
	replaceTwoAndRestart(t, founders, joiners, func(members []*testbed.Server) {
		for _, s := range members {
			await(t, func() error {
				static, err := os.ReadFile(s.ConfigFile)
				named := regexp.MustCompile(`(?m)^dynamicConfigFile=(.*)$`).FindSubmatch(static)
				if named == nil {
					return errors.Join(fmt.Errorf("zoo.cfg names no dynamic file:\n%s", static), err)
				}
				dynamic, err := os.ReadFile(string(named[1]))
				return errors.Join(err, wantLines(string(named[1]), dynamic, members))
			})
		}
	})
}

func TestReadOnlyModeWithoutQuorum(t *testing.T) {
	t.Parallel()
	c := start(t, testbed.Options{Voters: 3, Properties: settings{"readonlymode.enabled": "true"}})
	s := c.Servers[0]
	awaitMode(t, s, "leader", "follower")
	awaitWord(t, s, "isro", "rw")
	connect(t, s).do(create("/a", "last known"))
	for _, other := range c.Others(s) {
		other.Kill()
	}
	awaitMode(t, s, "read-only")
	awaitWord(t, s, "isro", "ro")

	wantTurnedAway(t, s, wire.Handshake{HasReadOnly: true})
	reader := connectBy(t, func() (*testbed.Conn, error) {
		return testbed.DialWith(s.Addr, wire.Handshake{Timeout: testbed.Patience, ReadOnly: true, HasReadOnly: true})
	})
	if got := reader.do(testbed.GetData("/a")).Data; string(got) != "last known" || !reader.Granted.ReadOnly {
		t.Errorf("a client granted %+v reads %q", reader.Granted, got)
	}
	for _, request := range []testbed.Request{set("/a", "no"), testbed.Multi(create("/b", "")), testbed.Sync()} {
		reader.refused(wire.ErrNotReadOnly, request)
	}

	check(t, c.Servers[1].Start())
	reader.wantClosed()
	awaitWord(t, s, "isro", "rw")
	connect(t, s).do(set("/a", "writable again"))
}
