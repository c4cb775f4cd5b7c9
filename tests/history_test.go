package tests

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/zabra/zabra/client"
	"github.com/zabra/zabra/internal/past"
	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/wire"
)

// author writes with the Go client, and fails the test at any error.
type author struct {
	t *testing.T
	*client.Client
}

func connectAuthor(t *testing.T, s *testbed.Server, credentials ...client.Credential) author {
	t.Helper()
	c, err := client.Connect(t.Context(), s.Addr, &client.Options{Credentials: credentials})
	check(t, err)
	t.Cleanup(func() { c.Close() })
	return author{t, c}
}

func (a author) must(ops ...client.Op) (last client.Result) {
	a.t.Helper()
	for _, op := range ops {
		var err error
		last, err = a.Do(a.t.Context(), op)
		check(a.t, err)
	}
	return last
}

// now returns a moment after all that this client has written.
func (a author) now() wire.Zxid {
	return a.must(client.SetOp{Path: "/", Version: client.AnyVersion}).Stat.Mzxid
}

func (a author) subtree(top string) map[string]past.NodeThen {
	check(a.t, a.Sync(a.t.Context()))
	nodes := map[string]past.NodeThen{}
	for queue := []string{top}; len(queue) > 0; queue = queue[1:] {
		got, names := a.must(client.GetOp{Path: queue[0]}), a.must(client.ChildrenOp{Path: queue[0]}).Children
		slices.Sort(names)
		nodes[queue[0]] = past.NodeThen{Exists: true, Data: got.Data, Stat: got.Stat, Children: append([]string{}, names...)}
		for _, name := range names {
			queue = append(queue, path.Join(queue[0], name))
		}
	}
	return nodes
}

// writeAtRandom keeps a model of which nodes exist, and what they hold.
func (a author) writeAtRandom(random *rand.Rand, model map[string]string) {
	node, data := "/m", fmt.Sprintf("%0*d", random.IntN(900), random.Int())
	for range 1 + random.IntN(3) {
		node += "/" + string(rune('a'+random.IntN(2)))
	}
	anyoneAndOne := []wire.ACL{{Perms: wire.PermAll, Scheme: "world", ID: "anyone"}, {Perms: wire.PermRead, Scheme: "ip", ID: "10.0.0.1"}}
	op := []client.Op{
		client.CreateOp{Path: node, Data: []byte(data)}, client.CreateOp{Path: node, Data: []byte(data)},
		client.SetOp{Path: node, Data: []byte(data), Version: client.AnyVersion}, client.DeleteOp{Path: node, Version: client.AnyVersion},
		client.SetACLOp{Path: node, ACL: anyoneAndOne[:1+random.IntN(2)], Version: client.AnyVersion},
	}[random.IntN(5)]
	_, err := a.Do(a.t.Context(), op)
	if errors.Is(err, client.ErrNoNode) || errors.Is(err, client.ErrNodeExists) || errors.Is(err, client.ErrNotEmpty) {
		return
	}
	check(a.t, err)
	switch op.(type) {
	case client.CreateOp, client.SetOp:
		model[node] = data
	case client.DeleteOp:
		delete(model, node)
	}
}

func nodeAt(t *testing.T, s *testbed.Server, node string, at wire.Zxid) (then past.NodeThen, refusal string) {
	response, err := http.Get(fmt.Sprintf("http://%s/commands/node_at?%s", adminAddr(s), url.Values{"path": {node}, "at": {at.String()}}.Encode()))
	check(t, err)
	defer response.Body.Close()
	var answer struct {
		past.NodeThen
		Error string
	}
	check(t, json.NewDecoder(response.Body).Decode(&answer))
	answer.Zxid = ""
	return answer.NodeThen, answer.Error
}

func TestThePastEqualsAModelThroughFailovers(t *testing.T) {
	t.Parallel()
	c := startControlled(t, testbed.Options{Voters: 3, Settings: settings{"snapCount": "20", "preAllocSize": "4", "forceSync": "no"}})
	seed := rand.Uint64()
	t.Log("seed", seed)
	random, model, trees := rand.New(rand.NewPCG(seed, 0)), map[string]string{"/m": ""}, map[wire.Zxid]map[string]past.NodeThen{}
	connectAuthor(t, c.Servers[0]).must(client.CreateOp{Path: "/m"}, client.CreateOp{Path: "/noise"})
	var down *testbed.Server
	for round := range 4 {
		leader := leaderOf(t, c)
		a := connectAuthor(t, leader)
		for range 3 {
			for range 20 {
				a.writeAtRandom(random, model)
			}
			at, nodes := a.now(), a.subtree("/m")
			for node, data := range model {
				if len(nodes) != len(model) || string(nodes[node].Data) != data {
					t.Fatalf("%s differs from the model", node)
				}
			}
			trees[at] = nodes
		}
		if down != nil {
			launch(t, down)
		}
		if down = leader; round < 3 {
			for range 20 { // Some of these die with the leader.
				a.Go(t.Context(), client.SetOp{Path: "/noise", Version: client.AnyVersion})
			}
			leader.Kill()
		}
	}
	answered, gaps := map[wire.Zxid]bool{}, 0
	for _, s := range c.Servers {
		check(t, s.WaitServing(t.Context()))
		connectAuthor(t, s).now()
		for at, nodes := range trees {
			for node, want := range nodes {
				got, refusal := nodeAt(t, s, node, at)
				if strings.Contains(refusal, "with a gap") {
					gaps++
					break
				}
				if answered[at] = true; refusal != "" || !reflect.DeepEqual(got, want) {
					t.Fatalf("%v has %s at %v as %+v, not %+v: %s", s, node, at, got, want, refusal)
				}
			}
		}
		if kept, _ := filepath.Glob(filepath.Join(s.DataDir, "zabra", "past", "*", "*")); len(kept) == 0 {
			t.Errorf("%v has purged nothing", s)
		}
	}
	if t.Log(gaps, "moments fell in a member's gap"); len(answered) != len(trees) {
		t.Errorf("only %d of %d moments are known to any member", len(answered), len(trees))
	}
}

func TestHistorySurvivesASnapshotFromTheLeader(t *testing.T) {
	t.Parallel()
	c := startControlled(t, testbed.Options{Voters: 3, Settings: settings{"snapCount": "10", "preAllocSize": "4", "forceSync": "no", "initLimit": "1", "tickTime": "1000"}})
	leader := leaderOf(t, c)
	follower, a := c.Others(leader)[0], connectAuthor(t, leader, client.Credential{Scheme: "digest", Secret: "ann:pw"})
	before := a.must(client.CreateOp{Path: "/a", Data: []byte("before")}).Stat.Czxid
	connectAuthor(t, follower).now()
	check(t, follower.Terminate(t.Context()))
	overwrite := client.SetOp{Path: "/a", Data: make([]byte, 2000), Version: client.AnyVersion}
	a.must(overwrite, overwrite, overwrite)
	missed := a.must(overwrite).Stat.Mzxid
	await(t, func() error {
		a.must(overwrite)
		segments, _ := filepath.Glob(filepath.Join(leader.DataDir, "zabra", "log", "*", "log.*"))
		if len(segments) == 0 || filepath.Base(segments[0]) <= fmt.Sprintf("log.%016x.~", uint64(missed)) {
			return errors.New("the leader still has the log")
		}
		return nil
	})
	check(t, follower.Restart(t.Context()))
	a.must(client.DeleteOp{Path: "/a", Version: client.AnyVersion})
	connectAuthor(t, follower).now()

	o := operator{t, follower}
	o.fails(fmt.Sprint("get /a --at ", missed), "with a gap from zxid")
	if got := o.run(fmt.Sprint("get /a --at ", before)); got != "before" {
		t.Errorf("from before the snapshot: %q", got)
	}
	wantLine(t, o.run("history /a"), "delete", a.SessionID().String(), "127.0.0.1", "digest:ann")
	o.run(fmt.Sprint("undo /a --yes --at ", before))
	if got := a.must(client.GetOp{Path: "/a"}).Data; string(got) != "before" {
		t.Errorf("an undo through the follower, and across its gap, gives %.20q", got)
	}
}

func wantLine(t *testing.T, text string, parts ...string) {
	t.Helper()
	for line := range strings.Lines(text) {
		if !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(line, part) }) {
			return
		}
	}
	t.Errorf("no line has %q:\n%s", parts, text)
}

func TestHistoryShowsOnlyWhatMayBeRead(t *testing.T) {
	t.Parallel()
	s := startControlled(t, testbed.Options{}).Servers[0]
	o, a := operator{t, s}, connectAuthor(t, s, client.Credential{Scheme: "digest", Secret: "ann:pw"})
	anyone, ann := []wire.ACL{{Perms: wire.PermAll, Scheme: "world", ID: "anyone"}}, []wire.ACL{{Perms: wire.PermAll, Scheme: "auth"}}
	secret := []byte("secret")
	a.must(client.CreateOp{Path: "/opened", Data: secret, ACL: ann}, client.CreateOp{Path: "/opened/hidden"}, client.CreateOp{Path: "/closed", Data: secret},
		client.CreateOp{Path: "/parent"}, client.CreateOp{Path: "/parent/hidden", Data: secret}, client.CreateOp{Path: "/gone-hidden", Data: secret, ACL: ann})
	at := fmt.Sprint(" --at ", a.now())
	a.must(client.DeleteOp{Path: "/opened/hidden"}, client.DeleteOp{Path: "/parent/hidden"}, client.DeleteOp{Path: "/gone-hidden"},
		client.SetACLOp{Path: "/opened", ACL: anyone}, client.SetACLOp{Path: "/closed", ACL: ann}, client.SetACLOp{Path: "/parent", ACL: ann},
		client.SetOp{Path: "/opened"})
	for _, node := range []string{"/opened", "/closed", "/parent/hidden", "/gone-hidden"} {
		o.fails("get "+node+at, "does not let you read it")
		if got := o.run("get --auth digest:ann:pw " + node + at); got != "secret" {
			t.Errorf("its owner reads %s as %q", node, got)
		}
	}
	var found past.Changes
	check(t, json.Unmarshal([]byte(o.run("history --json --open /")), &found))
	if len(found.Changes) != 2 || found.Changes[0].Path != "/" || found.Changes[1].Path != "/opened" || found.Changes[1].Operation != "setData" {
		t.Errorf("a stranger sees %+v", found.Changes)
	}
	if listed := o.run("ls -R /" + at); strings.Contains(listed, "/hidden") {
		t.Errorf("a stranger lists %s", listed)
	}
	hash := strings.TrimPrefix(a.must(client.ACLOp{Path: "/closed"}).ACL[0].ID, "ann:")
	all := o.run("history --json --open --auth digest:ann:pw /")
	if !strings.Contains(all, "/gone-hidden") || !strings.Contains(all, `"digest:ann"`) || strings.Contains(all, hash) {
		t.Errorf("the owner sees %s", all)
	}
}

func TestStrangersCannotUndoAndHistoryCanBeTurnedOff(t *testing.T) {
	t.Parallel()
	s := startControlled(t, testbed.Options{Settings: settings{"zabra.admin.trustLoopback": "false", "snapCount": "2"}}).Servers[0]
	o, a := operator{t, s}, connectAuthor(t, s, client.Credential{Scheme: "digest", Secret: "ann:pw"})
	kept := filepath.Join(s.DataDir, "zabra", "past", "*")
	await(t, func() error {
		a.now()
		if found, _ := filepath.Glob(kept); len(found) == 0 {
			return errors.New("nothing is kept yet")
		}
		return nil
	})
	o.fails("undo / --at 1s --yes", "does not show that you are an operator")
	if listed := o.run("history /"); strings.Contains(listed, "ann") || !strings.Contains(listed, "127.0.0.1") {
		t.Errorf("a stranger sees %s", listed)
	}
	s.Options.Settings = merged(s.Options.Settings, settings{"zabra.history.retention": "0"})
	check(t, s.Restart(t.Context()))
	o.fails("history /", "keeps no history")
	if found, _ := filepath.Glob(kept); len(found) > 0 {
		t.Errorf("left on disk: %v", found)
	}
}
