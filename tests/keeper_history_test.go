package tests

import (
	"fmt"
	"strings"
	"testing"

	"github.com/zabra/zabra/client"
	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/wire"
)

func TestHistoryShowsAndUndoesKeepersWrites(t *testing.T) {
	t.Parallel()
	s := startControlled(t, testbed.Options{Settings: settings{"zabra.keeper.enabled": "true"}}).Servers[0]
	awaitKeeper(t, s)
	o, a := operator{t, s}, connectAuthor(t, s)
	for _, node := range []string{"/ch", "/ch/table", "/ch/table/parts", "/ch/table/parts/1", "/ch/log", "/ch/log/1", "/ch/tried", "/ch/kept"} {
		a.must(client.CreateOp{Path: node, Data: []byte(node)})
	}
	then, at := a.contents("/ch"), a.now()

	ensure := func(path string) testbed.Request {
		return testbed.CreateWith(wire.OpCreateIfNotExists, path, nil, testbed.OpenACL(), wire.ModePersistent)
	}
	conn, err := testbed.Dial(s.Addr)
	check(t, err)
	defer conn.Close()
	for _, write := range []testbed.Request{
		testbed.WithInt(wire.OpRemoveRecursive, "/ch/table", int32(3)),
		ensure("/ch/kept"), testbed.WithInt(wire.OpTryRemove, "/ch/kept", int32(7)), testbed.WithInt(wire.OpRemoveRecursive, "/ch/none", int32(1)),
		ensure("/ch/new"), testbed.WithInt(wire.OpTryRemove, "/ch/tried", int32(-1)),
		testbed.Multi(ensure("/ch/kept"), testbed.WithInt(wire.OpRemoveRecursive, "/ch/log", int32(2)), ensure("/ch/log")),
	} {
		check(t, conn.Send(write))
		if reply, err := conn.Receive(); err != nil || reply.Code != wire.OK {
			t.Fatalf("%v: %v, %v", write.Op, reply.Code, err)
		}
	}

	listed := o.run(fmt.Sprint("history -R /ch --since ", at))
	wantLine(t, listed, "deleteall", "/ch/table", "127.0.0.1", "3 nodes")
	wantLine(t, listed, "deleteall", "/ch/log", "127.0.0.1", "2 nodes")
	wantLine(t, listed, "create", "/ch/log", "127.0.0.1")
	wantLine(t, listed, "create", "/ch/new", "127.0.0.1")
	wantLine(t, listed, "delete", "/ch/tried", "127.0.0.1")
	if strings.Contains(listed, "/ch/kept") || strings.Contains(listed, "/ch/none") {
		t.Errorf("a write that did nothing is listed:\n%s", listed)
	}

	o.run(fmt.Sprint("undo /ch --yes --force --at ", at))
	a.wantContents("/ch", then)
}
