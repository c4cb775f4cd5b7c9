package client_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/zabra/zabra/client"
	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/wire"
)

func readsAndWrites(f *fixture) {
	c := f.direct
	f.create(c, "/a", "one")
	f.create(c, "/a/b", "")
	stat, err := c.Set(f.ctx, "/a", []byte("two"), 0)
	f.ok(err)
	f.equal([]int32{stat.Version, stat.DataLength, stat.NumChildren}, []int32{1, 3, 1})
	data, got, err := c.Get(f.ctx, "/a")
	f.equal([]any{string(data), got, err}, []any{"two", stat, nil})
	got, found, err := c.Exists(f.ctx, "/a")
	f.equal([]any{got, found, err}, []any{stat, true, nil})
	names, got, err := c.Children(f.ctx, "/a")
	f.equal([]any{names, got, err}, []any{[]string{"b"}, stat, nil})
	n, err := c.CountDescendants(f.ctx, "/")
	f.equal([]any{n, err}, []any{2, nil})
	f.ok(c.Delete(f.ctx, "/a/b", 0))
	_, found, err = c.Exists(f.ctx, "/a/b")
	f.equal([]any{found, err}, []any{false, nil})
}

func errorsNameThePath(f *fixture) {
	f.create(f.direct, "/a", "")
	f.create(f.direct, "/a/b", "")
	for _, test := range []struct {
		op   client.Op
		path string
		want error
	}{
		{client.GetOp{Path: "/none"}, "/none", client.ErrNoNode},
		{client.CreateOp{Path: "/a"}, "/a", client.ErrNodeExists},
		{client.DeleteOp{Path: "/a"}, "/a", client.ErrNotEmpty},
		{client.SetOp{Path: "/a/b", Version: 7}, "/a/b", client.ErrBadVersion},
	} {
		_, err := f.direct.Do(f.ctx, test.op)
		f.is(err, test.want)
		failure, _ := errors.AsType[*client.Error](err)
		f.equal(failure.Path, test.path)
		f.equal(strings.Contains(err.Error(), test.path), true)
		f.equal(errors.Is(err, client.ErrOutcomeUnknown), false)
	}
}

func badInputIsRefusedLocally(f *fixture) {
	c, _, seen := f.proxied(client.Options{})
	for _, op := range []client.Op{
		client.GetOp{}, client.GetOp{Path: "a"}, client.DeleteOp{Path: "/a/"}, client.CreateOp{Path: "/../up"},
		client.CreateOp{Path: "/a", Mode: client.Ephemeral, TTL: time.Hour},
		client.CreateOp{Path: "/a", Data: make([]byte, 1<<20)},
		client.CheckOp{Path: "/"}, client.MultiOp{client.GetOp{Path: "/"}}, client.MultiOp{client.DeleteOp{Path: "b"}},
	} {
		_, err := c.Do(f.ctx, op)
		f.is(err, client.ErrBadArguments)
	}
	_, err := c.MultiRead(f.ctx, client.DeleteOp{Path: "/"})
	f.is(err, client.ErrBadArguments)
	f.ok(c.Sync(f.ctx))
	f.equal(len(seen), 0)
}

func kindsOfNode(f *fixture) {
	for i, op := range []client.CreateOp{
		{Path: "/", Mode: client.Sequential},
		{Path: "/e-", Mode: client.EphemeralSequential},
		{Path: "/t-", Mode: client.Sequential, TTL: time.Hour},
		{Path: "/ttl", TTL: time.Hour},
		{Path: "/box", Mode: client.Container},
		{Path: "/e", Mode: client.Ephemeral},
	} {
		r, err := f.direct.Do(f.ctx, op)
		f.ok(err)
		if op.Mode.IsSequential() {
			op.Path += fmt.Sprintf("%010d", i)
		}
		f.equal(r.Path, op.Path)
		f.equal(r.Stat.EphemeralOwner == f.direct.SessionID(), op.Mode.IsEphemeral())
	}
	paths, err := f.direct.Ephemerals(f.ctx, "/e-")
	f.equal([]any{paths, err}, []any{[]string{"/e-0000000001"}, nil})
}

func nilAndLargeData(f *fixture) {
	for _, want := range [][]byte{nil, {}, bytes.Repeat([]byte{0, 0xff, 7}, 340_000)} {
		path, err := f.direct.Create(f.ctx, "/n", want, client.Sequential)
		f.ok(err)
		got, _, err := f.direct.Get(f.ctx, path)
		f.ok(err)
		f.equal([]bool{bytes.Equal(got, want), got == nil}, []bool{true, want == nil})
	}
}

func multiIsAtomic(f *fixture) {
	results, err := f.direct.Multi(f.ctx,
		client.CreateOp{Path: "/a"}, client.CreateOp{Path: "/box", Mode: client.Container},
		client.SetOp{Path: "/a", Data: []byte("x")}, client.CheckOp{Path: "/a", Version: 1}, client.DeleteOp{Path: "/box"})
	f.ok(err)
	f.equal([]any{results[0].Path, results[1].Path, results[2].Stat.Version}, []any{"/a", "/box", int32(1)})
	if f.kind == testbed.Zabra { // ZooKeeper 3.8 gives no Stat here.
		f.equal(results[0].Stat.Czxid, results[2].Stat.Mzxid)
	}

	results, err = f.direct.Multi(f.ctx, client.CreateOp{Path: "/b"}, client.CheckOp{Path: "/a", Version: 9}, client.CreateOp{Path: "/c"})
	f.is(err, client.ErrBadVersion)
	f.equal([]error{results[0].Err, results[1].Err}, []error{nil, err})
	f.is(results[2].Err, wire.ErrRuntimeInconsistency)
	f.awaitChildren("/", 1)
}

func multiReadFailsByPart(f *fixture) {
	f.create(f.direct, "/a", "x")
	results, err := f.direct.MultiRead(f.ctx, client.GetOp{Path: "/a"}, client.GetOp{Path: "/none"}, client.ChildrenOp{Path: "/"})
	f.ok(err)
	f.is(results[1].Err, client.ErrNoNode)
	f.equal([]any{string(results[0].Data), results[2].Children}, []any{"x", []string{"a"}})
}

func pipelineKeepsOrder(f *fixture) {
	f.create(f.direct, "/n", "")
	var reads []*client.Pending
	padding := strings.Repeat(" ", 20_000) // enough, in all, to meet back-pressure
	for i := range int32(200) {
		f.direct.Go(f.ctx, client.SetOp{Path: "/n", Data: fmt.Append(nil, i, padding), Version: i})
		reads = append(reads, f.direct.Go(f.ctx, client.GetOp{Path: "/n"}))
	}
	for i, read := range reads {
		r, err := read.Wait(f.ctx)
		f.ok(err)
		f.equal(strings.TrimSpace(string(r.Data)), fmt.Sprint(i))
		<-read.Done()
	}
}

func goroutinesGetTheirOwnReplies(f *fixture) {
	var all sync.WaitGroup
	for i := range 32 {
		path := fmt.Sprint("/", i)
		f.create(f.direct, path, path)
		all.Go(func() {
			for round := range 100 {
				patience := time.Duration(round) * 20 * time.Microsecond // Many give up in flight.
				if round%2 == 0 {
					patience = testbed.Patience
				}
				ctx, cancel := context.WithTimeout(f.ctx, patience)
				data, _, err := f.direct.Get(ctx, path)
				cancel()
				if string(data) != path && (round%2 == 0 || !errors.Is(err, context.DeadlineExceeded)) {
					f.Errorf("get %s: %q, %v", path, data, err)
				}
			}
		})
	}
	all.Wait()
}

func chrootHidesTheRest(f *fixture) {
	f.create(f.direct, "/app", "top")
	f.root += "/app"
	inner := f.connect(nil)
	w, err := inner.WatchTree(f.ctx, "/")
	f.ok(err)
	f.create(f.direct, "/apple", "")
	f.set("/app", "new")
	f.create(inner, "/x", "")
	f.event(w, client.EventDataChanged, "/")
	f.event(w, client.EventCreated, "/x")
	f.awaitChildren("/app", 1)
	_, _, err = inner.Config(f.ctx)
	f.ok(err)
}

var (
	alice       = client.Credential{Scheme: "digest", Secret: "alice:secret"}
	creatorOnly = []client.ACL{{Perms: wire.PermAll, Scheme: "auth"}}
)

func aclsAndIdentities(f *fixture) {
	owner := f.connect(&client.Options{Credentials: []client.Credential{alice}, DefaultACL: creatorOnly})
	identities, err := owner.WhoAmI(f.ctx)
	f.ok(err)
	f.equal(slices.Contains(identities, client.Identity{Scheme: "digest", User: "alice"}), true)
	f.create(owner, "/private", "")
	_, _, err = f.direct.Get(f.ctx, "/private")
	f.is(err, client.ErrNoAuth)

	acl, _, err := owner.ACL(f.ctx, "/private")
	f.ok(err)
	f.equal([]any{len(acl), acl[0].Scheme}, []any{1, "digest"})
	stat, err := owner.SetACL(f.ctx, "/private", testbed.OpenACL(), 0)
	f.equal([]any{stat.Aversion, err}, []any{int32(1), nil})
	f.set("/private", "open")
}

func badCredentialEndsTheClient(f *fixture) {
	bad := client.Credential{Scheme: "nonsense", Secret: "hunter2"}
	c, _, seen := f.proxied(client.Options{})
	f.is(c.AddAuth(f.ctx, bad), client.ErrAuthFailed)
	f.awaitState(seen, client.StateAuthFailed)
	f.is(c.Sync(f.ctx), client.ErrAuthFailed)

	_, err := client.Connect(f.ctx, f.addrs[0], &client.Options{Credentials: []client.Credential{bad}})
	f.is(err, client.ErrAuthFailed)
	f.equal(strings.Contains(err.Error(), bad.Secret), false)
}

func closeEndsTheSession(f *fixture) {
	c := f.connect(nil)
	_, err := c.Create(f.ctx, "/e", nil, client.Ephemeral)
	f.ok(err)
	_, _, w, err := c.ExistsWatch(f.ctx, "/other")
	f.ok(err)
	f.ok(c.Close())
	f.ok(c.Close())
	_, _, err = f.direct.Get(f.ctx, "/e")
	f.is(err, client.ErrNoNode)
	f.is(c.Sync(f.ctx), client.ErrClosed)
	f.nextFails(w, client.ErrClosed)
	f.equal(c.State(), client.StateClosed)
}
