package tests

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/zabra/zabra/client"
	"github.com/zabra/zabra/internal/past"
	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/wire"
)

func TestUndoOfAHundredThousandNodes(t *testing.T) {
	t.Parallel()
	const parents, each = 100, 1000
	s := startControlled(t, testbed.Options{Settings: settings{"forceSync": "no"}}).Servers[0]
	o, a := operator{t, s}, connectAuthor(t, s)
	a.must(client.CreateOp{Path: "/app"}, client.CreateOp{Path: "/busy"})
	for i := range parents {
		parent := a.must(client.CreateOp{Path: fmt.Sprint("/app/", i)}).Path
		_, err := a.Multi(t.Context(), slices.Repeat([]client.Op{client.CreateOp{Path: parent + "/n-", Data: []byte("x"), Mode: client.Sequential}}, each)...)
		check(t, err)
	}
	a.must(client.DeleteOp{Path: "/app/7/n-0000000999"})
	connectAuthor(t, s).keepCreatingAndDeleting("/busy/x")
	zabractl(t, "--server", s.Addr, "--auth", "digest:bob:pw", "deleteall", "/app")

	listed := o.run("history -R /")
	wantLine(t, listed, "deleteall", "/app", "127.0.0.1", "digest:bob", "100,100 nodes")
	_, undo, _ := strings.Cut(listed, "To put it back: zabractl ")
	undo, _, _ = strings.Cut(undo, "\n")
	o.run(undo + " --yes")

	if count, err := a.CountDescendants(t.Context(), "/app"); err != nil || count != parents*each+parents-1 {
		t.Errorf("%d nodes are back: %v", count, err)
	}
	if next := a.must(client.CreateOp{Path: "/app/7/n-", Mode: client.Sequential}).Path; next != "/app/7/n-0000001000" {
		t.Errorf("the next name is %s", next)
	}
}

func (a author) keepCreatingAndDeleting(node string) {
	var running sync.WaitGroup
	running.Go(func() {
		for range time.Tick(10 * time.Millisecond) {
			if _, err := a.Multi(a.t.Context(), client.CreateOp{Path: node}, client.DeleteOp{Path: node}); err != nil {
				if a.t.Context().Err() == nil {
					a.t.Error("a bystander's write:", err)
				}
				return
			}
		}
	})
	a.t.Cleanup(running.Wait)
}

// contents is a subtree without what an undo does not bring back.
func (a author) contents(top string) map[string]string {
	contents := map[string]string{}
	for node, then := range a.subtree(top) {
		if then.Stat.EphemeralOwner == 0 {
			contents[node] = fmt.Sprintf("%#v %v", then.Data, a.must(client.ACLOp{Path: node}).ACL)
		}
	}
	return contents
}

func (a author) wantContents(top string, want map[string]string) {
	a.t.Helper()
	if got := a.contents(top); !reflect.DeepEqual(got, want) {
		a.t.Errorf("%s holds\n%v, not\n%v", top, got, want)
	}
}

func TestUndoNeedsForceToOverwriteAndCanBeUndone(t *testing.T) {
	t.Parallel()
	s := startControlled(t, testbed.Options{Settings: settings{"extendedTypesEnabled": "true"}}).Servers[0]
	o, a := operator{t, s}, connectAuthor(t, s)
	readOnly := []wire.ACL{{Perms: wire.PermRead, Scheme: "world", ID: "anyone"}}
	a.must(client.CreateOp{Path: "/app"}, client.CreateOp{Path: "/app/data", Data: []byte("old")}, client.CreateOp{Path: "/app/acl"},
		client.CreateOp{Path: "/app/box", Mode: client.Container}, client.CreateOp{Path: "/app/box/n-", Mode: client.Sequential, ACL: readOnly},
		client.CreateOp{Path: "/app/ttl", TTL: time.Hour, Data: []byte{}}, client.CreateOp{Path: "/app/lock", Mode: client.Ephemeral})
	then, at := a.contents("/app"), fmt.Sprint(" --at ", a.now())
	a.must(client.SetOp{Path: "/app/data", Data: []byte("new")}, client.SetACLOp{Path: "/app/acl", ACL: readOnly},
		client.CreateOp{Path: "/app/box/n-", Mode: client.Sequential}, client.DeleteOp{Path: "/app/box/n-0000000000"},
		client.DeleteOp{Path: "/app/box/n-0000000001"}, client.DeleteOp{Path: "/app/box"}, client.DeleteOp{Path: "/app/lock"},
		client.DeleteOp{Path: "/app/ttl"}, client.CreateOp{Path: "/app/ttl"}, client.CreateOp{Path: "/app/new"},
		client.CreateOp{Path: "/app/owner", Mode: client.Ephemeral})
	damaged, undone := a.contents("/app"), fmt.Sprint(" --at ", a.now())
	watch, err := a.WatchTree(t.Context(), "/app")
	check(t, err)

	wantLine(t, o.run("undo /app --force --dry-run"+at), "Will create (3)")
	o.fails("undo /app --force"+at, "add --yes")
	o.fails("undo /zookeeper/quota --yes"+at, "belongs to the server")
	a.wantContents("/app", damaged)

	o.fails("undo /app --yes"+at, "some nodes are not as they were")
	for _, node := range []string{"/app/box", "/app/box/n-0000000000"} {
		if event, err := watch.Next(t.Context()); err != nil || event.Path != node {
			t.Errorf("a watcher hears %v, %v; want %s", event, err, node)
		}
		damaged[node] = then[node]
	}
	a.wantContents("/app", damaged)

	o.run("undo /app --yes --force" + at)
	a.wantContents("/app", then)
	a.must(client.GetOp{Path: "/app/owner"})
	stdout, _, _ := tryZabractl(t, o.arguments("diff /app --ignore-stat"+at)...) // It compares kinds too.
	if stdout != "/app/lock: deleted since\n/app/owner: created since\n" {
		t.Errorf("the differences are %q", stdout)
	}
	wantLine(t, o.run("undo /app --force"+at), "Nothing to change")
	if next := a.must(client.CreateOp{Path: "/app/box/n-", Mode: client.Sequential}).Path; next != "/app/box/n-0000000002" {
		t.Errorf("the next name is %s, although 1 was given out after the moment", next)
	}

	o.run("undo /app --yes --force" + undone)
	delete(damaged, "/app/box")
	delete(damaged, "/app/box/n-0000000000")
	a.wantContents("/app", damaged)
}

func TestUndoMakesAncestorsAndSparesWhatItWasNotShown(t *testing.T) {
	t.Parallel()
	s := startControlled(t, testbed.Options{}).Servers[0]
	o, a := operator{t, s}, connectAuthor(t, s)
	a.must(client.CreateOp{Path: "/a"}, client.CreateOp{Path: "/a/b"}, client.CreateOp{Path: "/a/sibling"}, client.CreateOp{Path: "/e"}, client.CreateOp{Path: "/e/f"})
	at := a.now()
	a.must(client.DeleteOp{Path: "/a/b"}, client.DeleteOp{Path: "/a/sibling"}, client.DeleteOp{Path: "/a"},
		client.DeleteOp{Path: "/e/f"}, client.DeleteOp{Path: "/e"}, client.CreateOp{Path: "/e", Mode: client.Ephemeral})
	for _, node := range []string{"/e", "/e/f"} {
		wantLine(t, o.run(fmt.Sprint("undo --force --dry-run ", node, " --at ", at)), past.HeldByEphemeral)
	}
	o.run(fmt.Sprint("undo /a/b --yes --at ", at))
	if next := a.must(client.CreateOp{Path: "/a/n-", Mode: client.Sequential}).Path; next != "/a/n-0000000002" || len(a.subtree("/a")) != 3 {
		t.Errorf("the next name is %s, in %v", next, a.contents("/a"))
	}

	reviewed := a.now()
	a.must(client.SetOp{Path: "/a/b", Data: []byte("later")})
	var report past.Report
	answer := postAsOperator(t, s, fmt.Sprintf("undo?path=/a&force=true&at=%v&reviewed=%v", at, reviewed), "")
	check(t, json.Unmarshal([]byte(answer), &report))
	if want := []past.Tally{{What: past.Meanwhile, Count: 1, Paths: []string{"/a/b"}}}; !reflect.DeepEqual(report.Left, want) {
		t.Errorf("the answer is %s", answer)
	}

	wantLine(t, postAsOperator(t, s, "raise_counters", `{"/a": 62, "/missing": 1}`), `"/missing"`)
	if next := a.must(client.CreateOp{Path: "/a/n-", Mode: client.Sequential}).Path; next != "/a/n-0000000062" {
		t.Errorf("the next name is %s", next)
	}
}

func postAsOperator(t *testing.T, s *testbed.Server, command, body string) string {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+adminAddr(s)+"/commands/"+command, strings.NewReader(body))
	check(t, err)
	request.Header.Set("Authorization", "ip")
	response, err := http.DefaultClient.Do(request)
	check(t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	check(t, err)
	return string(answer)
}
