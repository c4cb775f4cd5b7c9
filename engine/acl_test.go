package engine_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/zabra/zabra/engine"
	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/wire"
)

// guarded gives everyone some permissions, and "owner:secret" all.
func guarded(perms wire.Perm) []wire.ACL {
	return []wire.ACL{{Perms: perms, Scheme: "world", ID: "anyone"}, {Perms: wire.PermAll, Scheme: "auth"}}
}

func createGuarded(path string, perms wire.Perm) testbed.Request {
	return testbed.CreateWith(wire.OpCreate, path, nil, guarded(perms), wire.ModePersistent)
}

func ownerAndStranger(s *server) (owner, stranger session) {
	owner, stranger = s.connect(), s.connect()
	owner.do(testbed.Auth("digest", "owner:secret"))
	stranger.do(testbed.Auth("digest", "owner:guess"))
	return owner, stranger
}

func TestEveryOperationHonoursACLs(t *testing.T) {
	type request = testbed.Request
	read := func(op wire.Op) func(string) request {
		return func(p string) request { return testbed.Read(op, p, false) }
	}
	onPath := func(op wire.Op) func(string) request { return func(p string) request { return testbed.OnPath(op, p) } }
	child := func(op wire.Op, mode wire.CreateMode) func(string) request {
		return func(p string) request { return testbed.CreateWith(op, p+"/new", nil, testbed.OpenACL(), mode) }
	}
	ttl := func(p string) request { return testbed.CreateTTL(p+"/new", nil, testbed.OpenACL(), wire.ModeTTL, 1e6) }
	remove := func(p string) request { return testbed.Delete(p+"/child", wire.AnyVersion) }
	write := func(p string) request { return set(p, "x") }
	within := func(whole func(...request) request, part func(string) request) func(string) request {
		return func(p string) request { return whole(part(p)) }
	}
	owner, stranger := ownerAndStranger(start(t, settings{"extendedTypesEnabled": "true"}))
	for name, test := range map[string]struct {
		needs   wire.Perm // any one of them
		request func(path string) request
	}{
		"exists":                {wire.PermRead, read(wire.OpExists)},
		"getData":               {wire.PermRead, read(wire.OpGetData)},
		"getChildren":           {wire.PermRead, read(wire.OpGetChildren)},
		"getChildren2":          {wire.PermRead, read(wire.OpGetChildren2)},
		"getAllChildrenNumber":  {wire.PermRead, onPath(wire.OpGetAllChildrenNumber)},
		"getACL":                {wire.PermRead | wire.PermAdmin, onPath(wire.OpGetACL)},
		"setData":               {wire.PermWrite, write},
		"setACL":                {wire.PermAdmin, func(p string) request { return testbed.SetACL(p, testbed.OpenACL(), wire.AnyVersion) }},
		"create":                {wire.PermCreate, child(wire.OpCreate, wire.ModeEphemeralSequential)},
		"create2":               {wire.PermCreate, child(wire.OpCreate2, wire.ModePersistent)},
		"createContainer":       {wire.PermCreate, child(wire.OpCreateContainer, wire.ModeContainer)},
		"createTTL":             {wire.PermCreate, ttl},
		"delete":                {wire.PermDelete, remove},
		"multi-check":           {wire.PermRead, func(p string) request { return testbed.Multi(testbed.Check(p, wire.AnyVersion)) }},
		"multi-setData":         {wire.PermWrite, within(testbed.Multi, write)},
		"multi-create":          {wire.PermCreate, within(testbed.Multi, child(wire.OpCreate, wire.ModePersistent))},
		"multi-delete":          {wire.PermDelete, within(testbed.Multi, remove)},
		"multiRead-getData":     {wire.PermRead, within(testbed.MultiRead, read(wire.OpGetData))},
		"multiRead-getChildren": {wire.PermRead, within(testbed.MultiRead, read(wire.OpGetChildren))},
	} {
		for perms := range wire.PermAll + 1 {
			path := fmt.Sprintf("/%s-%d", name, perms)
			owner.do(createGuarded(path, perms), create(path+"/child", ""))
			want := wire.ErrNoAuth
			if perms&test.needs != 0 {
				want = wire.OK
			}
			// Behind a write, a read is answered by the applier instead.
			results, err := stranger.Pipeline(slices.Concat(repeat(int(perms)/2%2, func(int) request { return set("/", "") }), []request{test.request(path)})...)
			check(t, err)
			result := results[len(results)-1]
			if got := append(result.Parts, result)[0].Code; got != want {
				t.Errorf("%s with %q: got %q, want %q", name, perms, got, want)
			}
		}
	}
}

func TestEveryEventHonoursACLs(t *testing.T) {
	type request = testbed.Request
	watch := func(op wire.Op) func(string) request {
		return func(p string) request { return testbed.Read(op, p, true) }
	}
	add := func(mode wire.AddWatchMode) func(string) request {
		return func(p string) request { return testbed.WithInt(wire.OpAddWatch, p, mode) }
	}
	change := func(p string) request { return set(p, "") }
	remove := func(p string) request { return testbed.Delete(p, wire.AnyVersion) }
	addChild := func(p string) request { return create(p+"/child", "") }
	owner, stranger := ownerAndStranger(start(t, nil))
	for name, test := range map[string]struct {
		// A nil before sets no watch, and a nil change creates the node. After restores watches.
		before, change, after func(path string) request
		want                  wire.EventType
	}{
		"created":             {watch(wire.OpExists), nil, nil, wire.EventCreated},
		"changed":             {watch(wire.OpGetData), change, nil, wire.EventDataChanged},
		"deleted":             {watch(wire.OpGetData), remove, nil, wire.EventDeleted},
		"children":            {watch(wire.OpGetChildren), addChild, nil, wire.EventChildrenChanged},
		"children-deleted":    {watch(wire.OpGetChildren), remove, nil, wire.EventDeleted},
		"persistent-created":  {add(wire.AddPersistent), nil, nil, wire.EventCreated},
		"persistent-changed":  {add(wire.AddPersistent), change, nil, wire.EventDataChanged},
		"persistent-children": {add(wire.AddPersistent), addChild, nil, wire.EventChildrenChanged},
		"recursive-created":   {add(wire.AddRecursive), nil, nil, wire.EventCreated},
		"recursive-deleted":   {add(wire.AddRecursive), remove, nil, wire.EventDeleted},
		"missed-creation":     {nil, nil, func(p string) request { return testbed.SetWatches(0, testbed.Watches{Exist: []string{p}}) }, wire.EventCreated},
		"missed-change":       {nil, change, func(p string) request { return testbed.SetWatches(0, testbed.Watches{Data: []string{p}}) }, wire.EventDataChanged},
		"missed-children":     {nil, addChild, func(p string) request { return testbed.SetWatches(0, testbed.Watches{Child: []string{p}}) }, wire.EventChildrenChanged},
	} {
		for _, perms := range []wire.Perm{wire.PermRead, wire.PermAll &^ wire.PermRead} {
			path := fmt.Sprintf("/%s-%d", name, perms)
			if test.change != nil {
				owner.do(create(path, ""))
			}
			if test.before != nil {
				if _, err := stranger.Do(test.before(path)); !errors.Is(err, wire.ErrNoNode) {
					check(t, err)
				}
			}
			if test.change == nil {
				owner.do(createGuarded(path, perms))
			} else {
				owner.do(testbed.SetACL(path, guarded(perms), wire.AnyVersion), test.change(path))
			}
			if test.after != nil {
				stranger.do(test.after(path))
			}
			var want []testbed.Event
			if perms == wire.PermRead {
				want = []testbed.Event{{Type: test.want, Path: path}}
			}
			if stranger.do(ping()); !slices.Equal(stranger.Events, want) {
				t.Errorf("%s with %q: got %v, want %v", name, perms, stranger.Events, want)
			}
			stranger.Events = nil
		}
	}
}

func TestAuditLogRecordsEveryWrite(t *testing.T) {
	file := filepath.Join(t.TempDir(), "audit.log")
	s := start(t, settings{"audit.enable": "true", "zabra.audit.file": file, "forceSync": "yes", "flushDelay": "20"})
	c, leaver := s.connect(), s.connect()
	c.do(testbed.Auth("digest", "ann\n\tresult=x:secret"), testbed.Create("/e", nil, wire.ModeEphemeralSequential),
		testbed.Multi(create("/a", ""), set("/a", "private")), testbed.SetACL("/a", guarded(wire.PermRead), 0), testbed.GetData("/a"))
	c.refused(wire.ErrNoNode, testbed.Delete("/missing", 0))
	c.refused(wire.ErrNodeExists, testbed.Multi(create("/b", ""), create("/a", "")))
	// A malformed frame cuts the connection while the write is still in flight.
	frame, start := wire.BeginRequest(nil, 1, wire.OpCreate)
	_, err := leaver.Write(append(wire.EndFrame(append(frame, create("/left", "").Body...), start), 0, 0, 0, 0))
	check(t, err)
	check(t, testbed.Await(t.Context(), func() error { _, err := c.Do(testbed.GetData("/left")); return err }))
	check(t, s.ExpireSession(t.Context(), c.Granted.Session))
	check(t, s.Close())

	text, err := os.ReadFile(file)
	check(t, err)
	ann := fmt.Sprintf(`session=%v user="127.0.0.1,ann\n\tresult=x" ip=127.0.0.1 operation=`, c.Granted.Session)
	want := []string{
		"operation=serverStart result=success",
		ann + "create znode=/e0000000000 znode_type=ephemeral_sequential result=success",
		ann + "create znode=/a znode_type=persistent result=success",
		ann + "setData znode=/a result=success",
		ann + `setAcl znode=/a acl="world:anyone:r,digest:ann\n\tresult=x:cdrwa" result=success`,
		ann + "delete znode=/missing result=failure",
		ann + "multiOperation result=failure",
		fmt.Sprintf("session=%v user=127.0.0.1 ip=127.0.0.1 operation=create znode=/left znode_type=persistent result=success", leaver.Granted.Session),
		"operation=ephemeralZNodeDeletionOnSessionCloseOrExpire znode=/e0000000000 result=success",
		"operation=serverStop result=invoked",
	}
	got := strings.Split(strings.TrimSpace(strings.ReplaceAll(string(text), "\t", " ")), "\n")
	if !slices.EqualFunc(got, want, strings.HasSuffix) {
		t.Errorf("got\n%s\nwant lines that end\n%s", text, strings.Join(want, "\n"))
	}
}

func TestEnsembleSchemeChecksTheName(t *testing.T) {
	s := start(t, settings{"authProvider.1": "org.apache.zookeeper.server.auth.EnsembleAuthenticationProvider", "ensembleAuthName": "red,green"})
	s.connect().do(testbed.Auth("ensemble", "green"), ping())
	s.connect().refused(wire.ErrAuthFailed, testbed.Auth("ensemble", "blue"))
}

// brittle is an ACL scheme with a bug.
type brittle struct{ teams }

func (brittle) ValidID(string) bool { panic("a bug") }

func TestWriteThatPanicsIsRefusedAndLeavesNoTrace(t *testing.T) {
	config := configWith(t, nil)
	config.AuthProviders = []engine.AuthProvider{brittle{}}
	c := startWith(t, config).connect()
	plain := testbed.Create("/plain", nil, wire.ModePersistent)
	poison := testbed.CreateWith(wire.OpCreate, "/poison", nil, []wire.ACL{{Perms: wire.PermAll, Scheme: "team", ID: "a"}}, wire.ModePersistent)
	c.refused(wire.ErrSystem, testbed.Multi(plain, poison))
	c.do(plain)
}
