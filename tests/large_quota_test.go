package tests

import (
	"fmt"
	"testing"

	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/wire"
)

func TestEveryMemberCountsALargeSubtreeBeforeItsQuota(t *testing.T) {
	t.Parallel()
	c := start(t, testbed.Options{Voters: 3, Settings: settings{"zabra.log.level": "debug"}})
	awaitLevelRaised(t, c.Servers...)
	followers := c.Others(leaderOf(t, c))
	owner, writer := connect(t, followers[0]), connect(t, followers[1])
	child := testbed.Create("/large/", []byte("12345"), wire.ModeSequential)
	owner.do(create("/large", ""))
	owner.repeat(child, 30)
	writing := newCrowd(t)
	writing.repeat(&roamer{}, func() error {
		_, err := writer.Do(child)
		writing.done.Add(1)
		return err
	})

	zabractl(t, "setquota", "--server", followers[0].Addr, "-n", "1000000", "/large")
	for _, s := range c.Servers {
		awaitLog(t, s, "counted a subtree for its quota")
	}
	writing.awaitProgress(10)
	writing.stop()
	children := writer.do(exists("/large")).Stat.NumChildren
	for _, s := range c.Servers {
		connect(t, s).wantData("/zookeeper/quota/large/zookeeper_stats", fmt.Sprintf("count=%d,bytes=%d", children+1, 5*children))
	}
}
