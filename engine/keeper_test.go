package engine_test

import (
	"testing"

	"github.com/zabra/zabra/internal/keeper"
	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/wire"
)

func TestKeepersWritesAreAudited(t *testing.T) {
	s := start(t, settings{"zabra.keeper.enabled": "true", "zabra.keeper.disabledFlags": "multi_read", "audit.enable": "true"})
	c := s.connect()
	if flags := c.do(testbed.GetData(keeper.FlagsPath)).Data; string(flags) != "\xbf\xf6" {
		t.Errorf("the flags are %x", flags)
	}
	c.do(testbed.Create("/a", nil, wire.ModePersistent))
	c.do(testbed.Create("/a/b", nil, wire.ModePersistent))
	c.refused(wire.ErrNotEmpty, testbed.WithInt(wire.OpRemoveRecursive, "/a", int32(1)))
	c.do(testbed.WithInt(wire.OpRemoveRecursive, "/a", int32(2)))
	s.awaitLog("operation=delete", "znode=/a ", "result=failure")
	s.awaitLog("operation=delete", "znode=/a/b ", "result=success")
	s.awaitLog("operation=delete", "znode=/a ", "result=success")
}
