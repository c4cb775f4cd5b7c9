package tests

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/zabra/zabra/internal/rig/testbed"
)

// editable plans servers of which the first few list only each other.
func editable(t *testing.T, servers, founders int) *testbed.Cluster {
	c := plan(t, testbed.Options{Voters: servers, Settings: withAdmin(settings{
		"reconfigEnabled": "true", "standaloneEnabled": "false", "DigestAuthenticationProvider.superDigest": digest(superUser),
	})})
	for _, s := range c.Servers[:founders] {
		s.Members = c.Servers[:founders]
	}
	return c
}

func terminateAll(t *testing.T, servers ...*testbed.Server) {
	t.Helper()
	for _, s := range servers {
		check(t, s.Terminate(t.Context()))
	}
}

func awaitRewrittenFile(t *testing.T, s *testbed.Server, members ...*testbed.Server) (path string) {
	t.Helper()
	await(t, func() error {
		static, _ := os.ReadFile(s.ConfigFile) // A failure shows as missing lines.
		_, path, _ = strings.Cut(strings.TrimSpace(string(static)), "dynamicConfigFile=")
		dynamic, _ := os.ReadFile(path)
		return wantLines(path, dynamic, members)
	})
	return path
}

// blockRewrites makes the config directory as good as read-only, even to root:
// a rewrite begins with a backup, and cannot put that in place of a directory.
func blockRewrites(t *testing.T, s *testbed.Server) {
	check(t, os.MkdirAll(filepath.Join(s.ConfigFile+".bak", "occupied"), 0o700))
}

func TestEditedFilesGrowOneServerToThree(t *testing.T) {
	t.Parallel()
	writeNothing := func(*testing.T, *testbed.Server) {}
	for name, writeFiles := range map[string]func(*testing.T, *testbed.Server){
		"zoo.cfg":                  writeNothing,
		"read-only directory":      blockRewrites,
		"regenerated dynamic file": func(t *testing.T, s *testbed.Server) { s.KeepConfig = false; useDynamicFile(t, s) },
	} {
		t.Run(name, func(t *testing.T) {
			c := editable(t, 3, 1)
			first, second, third := c.Servers[0], c.Servers[1], c.Servers[2]
			writeFiles(t, first)
			launch(t, first)
			connect(t, first).do(create("/a", "kept"))
			terminateAll(t, first)

			for _, s := range c.Servers {
				s.Members = c.Servers
				writeFiles(t, s)
			}
			launch(t, first)
			awaitLog(t, first, "too few of the new voters are in step")
			terminateAll(t, first) // The edit outlasts a restart.
			launch(t, first)
			launch(t, second)
			check(t, wantLines("the second server", connect(t, second).do(testbed.Sync(), testbed.GetData(configNode)).Data, c.Servers))
			launch(t, third)

			first.Kill()
			leaderOf(t, c)
			connect(t, third).wantData("/a", "kept")
		})
	}
}

func TestEditedFilesRenameEveryHost(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("it needs a second loopback address")
	}
	c := editable(t, 3, 3)
	launch(t, c.Servers...)
	connect(t, c.Servers[0]).do(create("/a", "kept"))
	rename := strings.NewReplacer("=127.0.0.1:", "=127.0.0.2:")
	var files []string
	for _, s := range c.Servers {
		files = append(files, awaitRewrittenFile(t, s, c.Servers...))
	}
	terminateAll(t, c.Servers...)
	for i, s := range c.Servers {
		text, err := os.ReadFile(files[i])
		check(t, err)
		check(t, os.WriteFile(files[i], []byte(rename.Replace(string(text))), 0o600))
		s.KeepConfig = true
	}

	for range 2 { // At the second start, the files hold no edit.
		launch(t, c.Servers...)
		for _, s := range c.Servers {
			awaitLog(t, s, "the membership shows the edited server lines")
		}
		client := connect(t, c.Servers[0])
		client.wantData("/a", "kept")
		if config := client.do(testbed.GetData(configNode)).Data; strings.Count(string(config), "=127.0.0.2:") != 3 {
			t.Fatalf("the membership is\n%s", config)
		}
		terminateAll(t, c.Servers...)
	}
}

func TestEditInAStaleFileUndoesNoReconfig(t *testing.T) {
	t.Parallel()
	c := editable(t, 4, 3)
	launch(t, c.Servers[:3]...)
	launch(t, c.Servers[3])
	reconfigure(t, c.Servers[0], c.Servers[3:])
	stale := c.Servers[0]
	if stale == leaderOf(t, c) {
		stale = c.Servers[1]
	}
	awaitRewrittenFile(t, stale, c.Servers...)

	check(t, stale.Restart(t.Context())) // with the three lines that it was first given
	awaitLog(t, stale, "the server lines in the file are out of date")
	awaitMembers(t, stale, c.Servers...)

	terminateAll(t, stale)
	stale.QuorumPort = stale.SparePort
	launch(t, stale)
	awaitMembers(t, c.Servers[3], c.Servers...)
	awaitRewrittenFile(t, stale, c.Servers...)
}

func TestLoneEditedFileCannotSplitTheBrain(t *testing.T) {
	t.Parallel()
	c := editable(t, 3, 3)
	launch(t, c.Servers...)
	lone := c.Servers[0]
	connect(t, lone).do(create("/a", "kept"))
	terminateAll(t, c.Servers...)

	lone.Members = []*testbed.Server{lone}
	check(t, lone.Start())
	awaitLog(t, lone, "start every member once with reconfigEnabled=false")
	if mode := lone.Mode(); mode != "" {
		t.Fatalf("it serves as %s, without a quorum of the old voters", mode)
	}

	for _, reconfig := range []string{"false", "true"} {
		terminateAll(t, lone)
		lone.Options.Settings["reconfigEnabled"] = reconfig
		launch(t, lone)
		awaitMembers(t, lone, lone)
		connect(t, lone).wantData("/a", "kept")
	}
}

func TestEditThatLeavesTooFewVotersIsRefused(t *testing.T) {
	t.Parallel()
	c := editable(t, 3, 3)
	first, second, third := c.Servers[0], c.Servers[1], c.Servers[2]
	first.Options.Settings["standaloneEnabled"] = "true"
	launch(t, c.Servers...)
	reconfigure(t, first, nil, second)
	terminateAll(t, first)
	first.Members = []*testbed.Server{first, second}
	launch(t, first)
	awaitLog(t, first, "it leaves too few voters")
	awaitMembers(t, first, first, third)
}

func TestEditIsNotSentToALeaderOfTheFirstLevel(t *testing.T) {
	t.Parallel()
	c := editable(t, 3, 3)
	for _, s := range c.Servers {
		s.Options.Settings = heldBack(s.Options.Settings)
	}
	launch(t, c.Servers...)
	leader := leaderOf(t, c)
	before, follower := connect(t, leader).do(testbed.Sync(), testbed.GetData(configNode)).Data, c.Others(leader)[0]
	terminateAll(t, follower)
	follower.QuorumPort = follower.SparePort
	launch(t, follower)
	awaitLog(t, follower, "is at feature level 1")
	connect(t, follower).wantData(configNode, string(before))
}

func TestMemberWithoutAVoteSaysSo(t *testing.T) {
	t.Parallel()
	c := editable(t, 2, 1)
	founder, joiner := c.Servers[0], c.Servers[1]
	launch(t, founder)
	launch(t, joiner)
	awaitLog(t, joiner, fmt.Sprintf("add %s by reconfig", joiner.MemberLine()))
	wantMarks := func(want int) {
		t.Helper()
		if table := zabractl(t, "--server", joiner.Addr, "status"); strings.Count(table, "follower (no vote)") != want {
			t.Errorf("want %d without a vote in:\n%s", want, table)
		}
		for _, s := range c.Servers {
			if _, status := askAdmin(t, s, "GET", "/console/api/status", ""); strings.Count(status, `"lacksVote":true`) != want {
				t.Errorf("want %d without a vote in the console of %v: %s", want, s, status)
			}
		}
	}
	wantMarks(1)
	reconfigure(t, founder, c.Servers[1:])
	awaitMembers(t, joiner, c.Servers...)
	wantMarks(0)
}
