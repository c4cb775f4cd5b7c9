//go:build interop

package tests

import (
	"fmt"
	"io"
	"log"
	"path/filepath"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"golang.org/x/sync/errgroup"

	"github.com/zabra/zabra/internal/rig/testbed"
)

func TestInteropLimitedClientsKeepTheirConnections(t *testing.T) {
	t.Parallel()
	const theirTimeout = 6 * time.Second
	inC := filepath.Join(t.TempDir(), "pipeline")
	startProgram(t, "", "cc", "-o", inC, "testdata/pipeline.c", "-lzookeeper_mt", "-pthread").wantOutput()
	s := startControlled(t, testbed.Options{}).Servers[0]
	o, c := operator{t, s}, connect(t, s)
	c.do(create("/slow", ""), create("/ready", ""))
	o.run("limit /slow --reads 0.01")
	programs := []*program{
		startProgram(t, "", append(java(t, nil, "testdata/DeepPipeline.java"), s.Addr)...),
		startProgram(t, "", "/usr/bin/python3", "testdata/kazoo_pipeline.py", s.Addr),
		startProgram(t, "", inC, s.Addr, "5"),
		startProgram(t, "", inC, s.Addr, "20000"),
	}
	inGo := []func() error{pipelineInGoZooKeeper(t, s, theirTimeout, 5), pipelineInGoZooKeeper(t, s, theirTimeout, 16_000)}
	await(t, func() error {
		if ready := c.children("/ready"); len(ready) < len(programs) {
			return fmt.Errorf("only %q are ready", ready)
		}
		return nil
	})
	time.Sleep(theirTimeout * 3 / 2) // What is tested is that this time passes.
	c.do(exists("/ready/java"), exists("/ready/kazoo"))
	o.run("limit --remove /slow")
	for _, p := range programs {
		p.wantOutput("failed: 0, disconnections: 0")
	}
	for _, wait := range inGo {
		check(t, wait())
	}
}

// pipelineInGoZooKeeper has that many reads of /slow under way.
func pipelineInGoZooKeeper(t *testing.T, s *testbed.Server, timeout time.Duration, depth int) (wait func() error) {
	conn, _, err := zk.Connect([]string{s.Addr}, timeout, zk.WithLogger(log.New(io.Discard, "", 0)))
	check(t, err)
	t.Cleanup(conn.Close)
	var calls errgroup.Group
	for range depth {
		calls.Go(func() error {
			_, _, err := conn.Get("/slow")
			return err
		})
	}
	return calls.Wait
}

func TestInteropOperatorCommandsBesideTheRelease(t *testing.T) {
	t.Parallel()
	c := plan(t, testbed.Options{Voters: 3, Settings: withAdmin(nil)})
	c.Servers[0].Options.Binary = releasedBinary(t)
	wantMixedEnsembleToCope(t, c, func(s *testbed.Server) { s.Options.Binary = current })
}
