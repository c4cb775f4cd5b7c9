package tests

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/wire"
)

// The differential test steers around these. Each case has a server of its own.
type difference func(t *testing.T, s *testbed.Server, c session)

func runDifferences(t *testing.T, cases map[string]difference) {
	t.Parallel()
	for name, run := range cases {
		t.Run(name, func(t *testing.T) {
			s := start(t, testbed.Options{
				Settings: settings{
					"extendedTypesEnabled": "true", "enforceQuota": "true", "DigestAuthenticationProvider.superDigest": digest(superUser),
				},
				Properties: settings{"znode.container.checkIntervalMs": "20"},
			}).Servers[0]
			run(t, s, connect(t, s))
		})
	}
}

func worldACL(perms wire.Perm) []wire.ACL {
	return []wire.ACL{{Perms: perms, Scheme: "world", ID: "anyone"}}
}

func createFor(path string, acl []wire.ACL) testbed.Request {
	return testbed.CreateWith(wire.OpCreate, path, nil, acl, wire.ModePersistent)
}

func changed(path string) testbed.Event {
	return testbed.Event{Type: wire.EventDataChanged, Path: path}
}

// wantUnknown checks that the request is treated as an unknown opcode, on a connection of its own.
func wantUnknown(t *testing.T, s *testbed.Server, request testbed.Request) {
	t.Helper()
	c := connect(t, s)
	c.refused(wire.ErrUnimplemented, request)
	c.wantClosed()
}

// Zabra follows ZooKeeper 3.9 where 3.8.0, which the differential test runs, differs.
func TestFollowsNewerZooKeeper(t *testing.T) {
	runDifferences(t, map[string]difference{
		"check alone is unknown": func(t *testing.T, s *testbed.Server, _ session) {
			wantUnknown(t, s, testbed.Check("/", wire.AnyVersion))
		},
		"exists needs READ": func(_ *testing.T, _ *testbed.Server, c session) {
			c.do(createFor("/a", worldACL(wire.PermAll&^wire.PermRead)))
			c.refused(wire.ErrNoAuth, testbed.Read(wire.OpExists, "/a", true))
			c.do(testbed.SetACL("/a", testbed.OpenACL(), 0), set("/a", ""))
			c.wantEvents()
		},
		"create2 in a multi has its Stat": func(t *testing.T, _ *testbed.Server, c session) {
			r := c.do(testbed.Multi(testbed.CreateWith(wire.OpCreate2, "/a", []byte("12"), testbed.OpenACL(), wire.ModePersistent)))
			if part := r.Parts[0]; part.Op != wire.OpCreate2 || part.Stat.Czxid != r.Zxid || part.Stat.DataLength != 2 {
				t.Errorf("the result is %+v", part)
			}
		},
		"a bad mode fails the whole multi": func(_ *testing.T, _ *testbed.Server, c session) {
			c.refused(wire.ErrMarshalling, testbed.Multi(create("/a", ""), testbed.Create("/b", nil, 7)))
			c.refused(wire.ErrMarshalling, testbed.Multi(create("/a", ""), testbed.Create("/b", nil, wire.ModeTTL)))
			c.refused(wire.ErrNoNode, exists("/a"))
		},
		"events carry their zxid": func(t *testing.T, s *testbed.Server, c session) {
			c.do(testbed.WithInt(wire.OpAddWatch, "/a", wire.AddPersistent))
			want := connect(t, s).do(create("/a", "")).Zxid
			if event, err := c.Receive(); event.Xid != wire.XidEvent || event.Zxid != want {
				t.Errorf("after a write at %v comes %+v, %v", want, event, err)
			}
		},
		"kinds of watch coexist": func(_ *testing.T, _ *testbed.Server, c session) {
			c.do(create("/a", ""), testbed.WithInt(wire.OpAddWatch, "/a", wire.AddPersistent), testbed.Read(wire.OpGetData, "/a", true),
				set("/a", "1"), set("/a", "2"))
			c.wantEvents(changed("/a"), changed("/a"))
		},
		"watches are removed by kind": func(_ *testing.T, _ *testbed.Server, c session) {
			c.do(create("/a", ""), testbed.WithInt(wire.OpAddWatch, "/a", wire.AddPersistent), testbed.WithInt(wire.OpAddWatch, "/a", wire.AddRecursive))
			c.refused(wire.ErrNoWatcher, testbed.WithInt(wire.OpRemoveWatches, "/a", wire.WatcherData))
			c.refused(wire.ErrNoWatcher, testbed.WithInt(wire.OpRemoveWatches, "/a", wire.WatcherChildren))
			c.do(testbed.WithInt(wire.OpRemoveWatches, "/a", wire.WatcherPersistent), set("/a", "1"),
				testbed.WithInt(wire.OpRemoveWatches, "/a", wire.WatcherRecursive), set("/a", "2"))
			c.wantEvents(changed("/a"))
		},
		"checkWatches sees one connection": func(t *testing.T, s *testbed.Server, c session) {
			connect(t, s).do(testbed.Read(wire.OpGetData, "/", true))
			c.refused(wire.ErrNoWatcher, testbed.WithInt(wire.OpCheckWatches, "/", wire.WatcherAny))
		},
		"the ip scheme takes IPv6": func(_ *testing.T, _ *testbed.Server, c session) {
			c.do(createFor("/a", []wire.ACL{{Perms: wire.PermAll, Scheme: "ip", ID: "::/0"}}))
			c.refused(wire.ErrNoAuth, testbed.GetData("/a")) // The families differ.
		},
	})
}

func setQuota(c session, path, limits, usage string) {
	c.t.Helper()
	node := "/zookeeper/quota" + path
	c.do(create(path, ""), create(node, ""), create(node+"/zookeeper_limits", limits), create(node+"/zookeeper_stats", usage))
}

func TestAvoidsZooKeepersSessionFlaws(t *testing.T) {
	runDifferences(t, map[string]difference{
		"a password does not follow from the id": func(t *testing.T, _ *testbed.Server, c session) {
			if bytes.Equal(c.Granted.Password, derivedPassword(c.Granted.Session)) {
				t.Error("anyone who sees an ephemeral node can take its session")
			}
		},
		"a wrong password disturbs nobody": func(t *testing.T, s *testbed.Server, c session) {
			hello := c.Resumption()
			hello.Password = make([]byte, wire.PasswordSize)
			if _, err := testbed.DialWith(s.Addr, hello); !errors.Is(err, wire.ErrSessionExpired) {
				t.Errorf("resuming gives %v", err)
			}
			c.do(create("/a", ""))
		},
		"internal opcodes are unknown": func(t *testing.T, s *testbed.Server, c session) {
			c.do(create("/a", ""))
			wantUnknown(t, s, testbed.Request{Op: wire.OpCreateSession, Body: wire.AppendInt32(nil, int32(10_000))})
			wantUnknown(t, s, testbed.OnPath(wire.OpDeleteContainer, "/a"))
			c.do(exists("/a"))
		},
		"auth replies keep their place": func(_ *testing.T, _ *testbed.Server, c session) {
			c.do(create("/a", ""), set("/a", "1"), testbed.Auth("digest", "ann:1"), set("/a", "2"))
		},
		"a closing session's nodes count as gone": func(t *testing.T, s *testbed.Server, c session) {
			for range 50 {
				owner := connect(t, s)
				owner.do(create("/a", ""), testbed.Create("/a/b", nil, wire.ModeEphemeral))
				check(t, owner.Send(testbed.Request{Op: wire.OpCloseSession}))
				results, err := c.Pipeline(testbed.Delete("/a/b", 0), testbed.Delete("/a", 0))
				check(t, err)
				check(t, results[1].Err()) // Whoever removed the child, there is none.
			}
		},
	})
}

// derivedPassword is ZooKeeper's: the output of java.util.Random, seeded from the id.
func derivedPassword(id wire.SessionID) (password []byte) {
	const multiplier = 0x5deece66d
	state := uint64(id) ^ 0xb3415c00 ^ multiplier
	for range wire.PasswordSize / 4 {
		state = state*multiplier + 11
		password = append(password, byte(state>>16), byte(state>>24), byte(state>>32), byte(state>>40))
	}
	return password
}

func TestAvoidsZooKeepersDataFlaws(t *testing.T) {
	runDifferences(t, map[string]difference{
		"a negative ttl with a plain mode is refused": func(_ *testing.T, _ *testbed.Server, c session) {
			c.refused(wire.ErrBadArguments, testbed.CreateTTL("/a", nil, testbed.OpenACL(), wire.ModePersistent, -1))
			c.refused(wire.ErrNoNode, exists("/a"))
		},
		"garbage as a quota's usage is recounted": func(_ *testing.T, _ *testbed.Server, c session) {
			const usage = "/zookeeper/quota/q/zookeeper_stats"
			setQuota(c, "/q", "count=5,bytes=-1", "count=0,bytes=0")
			c.do(set(usage, "count=many"), create("/q/a", "123"))
			c.wantData(usage, "count=2,bytes=3")
		},
		"a hard quota counts writes in flight": func(t *testing.T, _ *testbed.Server, c session) {
			setQuota(c, "/q", "count=-1,bytes=-1=;byteHardLimit=-1;countHardLimit=3", "count=0,bytes=0")
			creates := []testbed.Request{create("/q/a", ""), create("/q/b", ""), create("/q/c", "")}
			c.refused(wire.ErrQuotaExceeded, testbed.Multi(creates...))
			wantCodes(c, creates, wire.OK, wire.OK, wire.ErrQuotaExceeded)
		},
		"a setACL in flight binds later writes": func(_ *testing.T, _ *testbed.Server, c session) {
			wantCodes(c, []testbed.Request{create("/a", ""), testbed.SetACL("/a", worldACL(wire.PermRead), 0), set("/a", "late")},
				wire.OK, wire.OK, wire.ErrNoAuth)
		},
		"the root is not its own descendant": func(t *testing.T, _ *testbed.Server, c session) {
			if n := c.do(testbed.OnPath(wire.OpGetAllChildrenNumber, "")).Count; n != 3 {
				t.Errorf("a new tree has %d nodes below the root", n)
			}
		},
		"an invalid path is repeated as it was sent": func(t *testing.T, _ *testbed.Server, c session) {
			const path = "/\U0001F600\xff"
			if got := c.do(testbed.OnPath(wire.OpSync, path)).Path; got != path {
				t.Errorf("sync answers %q", got)
			}
		},
		"catch-up events need READ": func(_ *testing.T, s *testbed.Server, c session) {
			c.do(createFor("/secret", worldACL(wire.PermWrite)), create("/open", ""))
			c.do(testbed.SetWatches(0, testbed.Watches{Data: []string{"/secret", "/open"}, Exist: []string{"/secret"}, Child: []string{"/secret"}}))
			c.wantEvents(changed("/open"))
		},
		"the reaper spares what has been replaced": func(t *testing.T, _ *testbed.Server, c session) {
			// The witness goes at each pass of the reaper, which then has seen "/a" expired too.
			for range 10 {
				expired := func(path string) testbed.Request {
					return testbed.CreateTTL(path, nil, testbed.OpenACL(), wire.ModeTTL, 1)
				}
				c.do(expired("/witness"), expired("/a"))
				awaitGone(c, "/witness")
				results, err := c.Pipeline(testbed.Delete("/a", 0), create("/a", "plain"), expired("/witness"))
				check(t, errors.Join(err, results[1].Err()))
				awaitGone(c, "/witness")
				c.do(testbed.Delete("/a", 0))
			}
		},
	})
}

func wantCodes(c session, requests []testbed.Request, want ...wire.Code) {
	c.t.Helper()
	results, err := c.Pipeline(requests...)
	check(c.t, err)
	for i, r := range results {
		if r.Code != want[i] {
			c.t.Errorf("request %d gives %q, want %q", i, r.Code, want[i])
		}
	}
}

func TestExtensions(t *testing.T) {
	runDifferences(t, map[string]difference{
		"the ip scheme takes wildcards": func(_ *testing.T, _ *testbed.Server, c session) {
			for id, code := range map[string]wire.Code{"127.0.0.*": wire.OK, "127.*.*.*": wire.OK, "127.0.1.*": wire.ErrNoAuth} {
				wantCodes(c, []testbed.Request{createFor("/"+id, []wire.ACL{{Perms: wire.PermAll, Scheme: "ip", ID: id}}), testbed.GetData("/" + id)}, wire.OK, code)
			}
			c.refused(wire.ErrInvalidACL, createFor("/a", []wire.ACL{{Perms: wire.PermAll, Scheme: "ip", ID: "127.*.0.1"}}))
		},
		"an oversized request is answered": func(t *testing.T, _ *testbed.Server, c session) {
			const largest = 1_048_553 // What fits a frame beside the rest of a setData on "/a".
			wantCodes(c, []testbed.Request{create("/a", ""), set("/a", strings.Repeat("x", largest)), set("/a", strings.Repeat("x", largest+1)), exists("/a")},
				wire.OK, wire.OK, wire.ErrBadArguments, wire.OK)
			_, err := c.Write(append(wire.AppendInt32(nil, int32(3*wire.DefaultMaxFrame)), wire.AppendInt32(wire.AppendInt32(nil, wire.Xid(9)), wire.OpSetData)...))
			check(t, err)
			c.wantClosed()
		},
		"setWatches may exceed the frame limit": func(_ *testing.T, _ *testbed.Server, c session) {
			var paths []string
			for i := range 4000 {
				paths = append(paths, fmt.Sprintf("/%01000d", i))
			}
			last := paths[len(paths)-1]
			c.do(testbed.SetWatches(0, testbed.Watches{Exist: paths}), create(last, ""))
			c.wantEvents(testbed.Event{Type: wire.EventCreated, Path: last})
		},
		"a close may exceed the frame limit": func(t *testing.T, s *testbed.Server, c session) {
			requests := []testbed.Request{create("/a", "")}
			for i := range 4000 {
				requests = append(requests, testbed.Create(fmt.Sprintf("/a/%01000d", i), nil, wire.ModeEphemeral))
			}
			c.do(append(requests, testbed.Request{Op: wire.OpCloseSession})...)
			check(t, s.Restart(t.Context()))
			if left := connect(t, s).children("/a"); len(left) > 0 {
				t.Errorf("%d ephemerals outlive their session", len(left))
			}
		},
		"auth stands for identities in the order they were given": func(t *testing.T, _ *testbed.Server, c session) {
			acl := c.do(testbed.Auth("digest", "bob:2"), testbed.Auth("digest", "ann:1"),
				createFor("/a", []wire.ACL{{Perms: wire.PermAll, Scheme: "auth"}}), testbed.OnPath(wire.OpGetACL, "/a")).ACL
			if len(acl) != 2 || acl[0].ID != digest("bob:2") || acl[1].ID != digest("ann:1") {
				t.Errorf("the ACL is %v", acl)
			}
		},
		"a null path sets no watch": func(_ *testing.T, _ *testbed.Server, c session) {
			c.refused(wire.ErrMarshalling, testbed.Request{Op: wire.OpAddWatch, Body: wire.AppendInt32(wire.AppendBuffer(nil, nil), wire.AddPersistent)})
		},
	})
}

// These depend on time or on a fresh tree, which keeps them out of the differential test.
func TestMatchesZooKeeper(t *testing.T) {
	runDifferences(t, map[string]difference{
		"reserved nodes": func(t *testing.T, _ *testbed.Server, c session) {
			for path, want := range map[string]wire.Stat{
				"/": {Cversion: -1, NumChildren: 1}, "/zookeeper": {Cversion: -2, NumChildren: 2}, "/zookeeper/quota": {}, configNode: {Aversion: -1},
			} {
				if got := c.do(exists(path)).Stat; got != want {
					t.Errorf("%s has %+v", path, got)
				}
			}
			c.do(set("/", "data"), create("/zookeeper/mine", ""))
		},
		"containers go once used and empty": func(_ *testing.T, _ *testbed.Server, c session) {
			for _, path := range []string{"/unused", "/full", "/emptied"} {
				c.do(testbed.CreateWith(wire.OpCreateContainer, path, nil, testbed.OpenACL(), wire.ModeContainer))
			}
			c.do(create("/full/a", ""), create("/emptied/a", ""), testbed.Read(wire.OpExists, "/emptied", true), testbed.Delete("/emptied/a", 0))
			awaitGone(c, "/emptied")
			c.wantEvents(testbed.Event{Type: wire.EventDeleted, Path: "/emptied"})
			c.do(exists("/unused"), exists("/full"))
		},
		"a TTL node goes once old and empty": func(_ *testing.T, _ *testbed.Server, c session) {
			ttl := func(path string, millis int64) testbed.Request {
				return testbed.CreateTTL(path, nil, testbed.OpenACL(), wire.ModeTTL, millis)
			}
			c.do(testbed.Multi(ttl("/parent", 1), create("/parent/a", ""), ttl("/young", 1e7), ttl("/old", 50)))
			awaitGone(c, "/old")
			c.do(exists("/parent"), exists("/young"))
		},
		"timeouts are clamped": func(t *testing.T, s *testbed.Server, _ session) {
			for asked, want := range map[time.Duration]time.Duration{-time.Second: 4 * time.Second, 5 * time.Second: 5 * time.Second, time.Hour: 40 * time.Second} {
				c := connectBy(t, func() (*testbed.Conn, error) { return testbed.DialWith(s.Addr, wire.Handshake{Timeout: asked}) })
				if c.Granted.Timeout != want || c.Granted.HasReadOnly {
					t.Errorf("asking for %v gives %+v", asked, c.Granted)
				}
			}
		},
		"persistent watches do not catch up": func(_ *testing.T, _ *testbed.Server, c session) {
			c.do(create("/a", ""), testbed.SetWatches(0, testbed.Watches{Persistent: []string{"/a"}, Recursive: []string{"/"}}))
			c.wantEvents()
		},
		"a refused write takes a zxid": func(t *testing.T, _ *testbed.Server, c session) {
			before := c.do(create("/a", "")).Zxid
			c.refused(wire.ErrNodeExists, create("/a", ""))
			if after := c.do(set("/a", "")).Zxid; after != before+2 {
				t.Errorf("the zxid went from %v to %v", before, after)
			}
		},
	})
}
