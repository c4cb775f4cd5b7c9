package tests

import "testing"

// The two that form the forced quorum know nothing of the epoch that the third is in.
func TestForcedVoteNeverReusesAnEpoch(t *testing.T) {
	t.Parallel()
	c := startSettled(t, 3, nil)
	stale := leaderOf(t, c)
	absent, wiped := c.Others(stale)[0], c.Others(stale)[1]
	connect(t, stale).writeNodes("/common", 5)
	stale.Kill()
	forked := connect(t, absent).writeNodes("/forked", 5)
	stopCleanly(t, absent, wiped)
	check(t, wiped.Wipe())

	wiped.Options.Args = forceVote()
	launch(t, stale, wiped)
	client := connect(t, stale)
	client.writeNodes("/forced", 20) // By its zxids, the absent member's log is now a prefix.
	if epoch := client.LastZxid.Epoch(); epoch < 1<<16 {
		t.Errorf("the forced vote leads to epoch %d", epoch)
	}
	want := client.userNodes()

	printed := transcribe(t, absent)
	launch(t, absent)
	wantNodes(t, want, c.Servers...)
	printed.await("adopted the leader's snapshot")

	// A start removes unused histories, and must spare the only copy of these writes.
	check(t, absent.Restart(t.Context()))
	for _, path := range forked {
		findInLog(t, absent, path)
	}
}

func TestMemberThatAForcedVoteOvertookCompletesAQuorum(t *testing.T) {
	t.Parallel()
	c := startSettled(t, 3, nil)
	stale := leaderOf(t, c)
	absent, wiped := c.Others(stale)[0], c.Others(stale)[1]
	connect(t, stale).writeNodes("/common", 5)
	stale.Kill()
	forked := connect(t, absent).writeNodes("/forked", 5)
	killAll(absent, wiped) // The last writes may lack their commit mark.
	check(t, wiped.Wipe())
	wiped.Options.Args = forceVote()
	launch(t, stale, wiped)
	want := connect(t, stale).userNodes()
	stopCleanly(t, wiped)

	launch(t, absent)
	wantNodes(t, want, stale, absent)
	check(t, absent.Restart(t.Context()))
	findInLog(t, absent, forked[4])
}
