//go:build interop

package testbed_test

import (
	"testing"

	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/wire"
)

func TestInteropZooKeeperKeepsDataThroughRestart(t *testing.T) {
	c, err := testbed.Start(t.Context(), testbed.Options{Kind: testbed.ZooKeeper})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	s := c.Servers[0]
	do := func(request testbed.Request) testbed.Result {
		conn, err := testbed.Dial(s.Addr)
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		result, err := conn.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		return result
	}
	do(testbed.Create("/a", []byte("kept"), wire.ModePersistent))
	if err := s.Restart(t.Context()); err != nil {
		t.Fatal(err)
	}
	if got := do(testbed.GetData("/a")).Data; string(got) != "kept" {
		t.Errorf("data is %q", got)
	}
	if usage, err := s.Usage(); err != nil || usage.RSS == 0 || usage.CPU == 0 {
		t.Errorf("usage is %+v, %v", usage, err)
	}
}
