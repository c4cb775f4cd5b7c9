//go:build interop

package tests

import (
	"fmt"
	"testing"
	"time"

	"github.com/zabra/zabra/internal/rig/testbed"
)

func TestInteropLimitedClientsKeepTheirConnections(t *testing.T) {
	t.Parallel()
	const theirTimeout = 6 * time.Second
	s := startControlled(t, testbed.Options{}).Servers[0]
	o, c := operator{t, s}, connect(t, s)
	c.do(create("/slow", ""), create("/ready", ""))
	o.run("limit /slow --reads 0.01")
	programs := []*program{
		startProgram(t, "", append(java(t, nil, "testdata/DeepPipeline.java"), s.Addr)...),
		startProgram(t, "", "/usr/bin/python3", "testdata/kazoo_pipeline.py", s.Addr),
	}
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
}

func TestInteropOperatorCommandsBesideTheRelease(t *testing.T) {
	t.Parallel()
	c := plan(t, testbed.Options{Voters: 3, Settings: withAdmin(nil)})
	c.Servers[0].Options.Binary = releasedBinary(t)
	wantMixedEnsembleToCope(t, c, func(s *testbed.Server) { s.Options.Binary = current })
}
