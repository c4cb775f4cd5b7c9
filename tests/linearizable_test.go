package tests

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/wire"
)

const registers = 4

// register is a node's state. Every value is written once.
type register struct {
	value   string
	version int32
}

// access is a sync-then-read, or a setData at an expected version.
type access struct {
	path   string
	writes bool
	register
}

type outcome struct {
	register
	badVersion, unknown bool
}

func stepRegister(state, input, output any) []any {
	now, in, out := state.(register), input.(access), output.(outcome)
	next, fits := register{in.value, now.version + 1}, in.version == wire.AnyVersion || in.version == now.version
	switch {
	case !in.writes && out.register == now, in.writes && !fits && (out.badVersion || out.unknown):
		return []any{now}
	case in.writes && fits && out.unknown:
		return []any{now, next}
	case in.writes && fits && !out.badVersion && out.version == next.version:
		return []any{next}
	}
	return nil
}

func registerModel() porcupine.Model {
	model := porcupine.NondeterministicModel{
		Init: func() []any { return []any{register{}} },
		Step: stepRegister,
		Partition: func(history []porcupine.Operation) [][]porcupine.Operation {
			byPath := map[string][]porcupine.Operation{}
			for _, op := range history {
				path := op.Input.(access).path
				byPath[path] = append(byPath[path], op)
			}
			return slices.Collect(maps.Values(byPath))
		},
	}
	return model.ToModel()
}

// recorder is a crowd that keeps a history of its accesses.
type recorder struct {
	*crowd
	began time.Time

	mu      sync.Mutex
	history []porcupine.Operation
	// The reads of a server that is not trusted are set aside.
	trusts   func(addr string) bool
	setAside []porcupine.Operation
}

func startRecorder(t *testing.T, c *testbed.Cluster) *recorder {
	return startRecorderThatTrusts(t, c, func(string) bool { return true })
}

func startRecorderThatTrusts(t *testing.T, c *testbed.Cluster, trusts func(addr string) bool) *recorder {
	rec, setUp := &recorder{crowd: newCrowd(t), began: time.Now(), trusts: trusts}, connect(t, c.Servers[0])
	for i := range registers {
		setUp.do(create(fmt.Sprint("/register", i), ""))
	}
	for id := range 2 * len(c.Servers) {
		r, choose, versions, count := newRoamer(t, c.Addrs(), id), rand.New(rand.NewPCG(*seed, uint64(id))), map[string]int32{}, 0
		check(t, r.reconnect())
		rec.repeat(r, func() error {
			count++
			// Half of the clients only read: a writer on a deposed leader is stuck
			// before it can see anything stale.
			in := access{path: fmt.Sprint("/register", choose.IntN(registers)), writes: id < len(c.Servers) && choose.IntN(3) > 0}
			in.register = register{fmt.Sprint(id, "-", count), []int32{wire.AnyVersion, versions[in.path]}[choose.IntN(2)]}
			out, err := rec.perform(id, r, in)
			versions[in.path] = max(versions[in.path], out.version)
			time.Sleep(2 * time.Millisecond) // Keeps the history short enough to check.
			return err
		})
	}
	return rec
}

func (rec *recorder) perform(client int, r *roamer, in access) (out outcome, err error) {
	requests := []testbed.Request{testbed.Sync(), testbed.GetData(in.path)}
	if in.writes {
		requests = []testbed.Request{testbed.SetData(in.path, []byte(in.value), in.version)}
	}
	called, trusted := time.Since(rec.began), rec.trusts(r.addrs[(r.next-1)%len(r.addrs)])
	results, err := r.pipeline(requests...)
	if errors.Is(err, errLost) {
		// The write must take effect before the session has moved, or never.
		if out.unknown, err = true, r.reconnect(); !in.writes {
			return out, err
		}
	} else if err == nil {
		last := results[len(results)-1]
		out = outcome{register: register{string(last.Data), last.Stat.Version}, badVersion: last.Code == wire.ErrBadVersion}
		if !out.badVersion {
			err = errors.Join(results[0].Err(), last.Err())
		}
		if in.writes {
			rec.done.Add(1)
		}
	}
	op := porcupine.Operation{ClientId: client, Input: in, Output: out, Call: int64(called), Return: int64(time.Since(rec.began))}
	rec.mu.Lock()
	defer rec.mu.Unlock()
	if !trusted && !in.writes {
		rec.setAside = append(rec.setAside, op)
	} else {
		rec.history = append(rec.history, op)
	}
	return out, err
}

func (rec *recorder) wantLinearizable() {
	rec.stop()
	result, info := porcupine.CheckOperationsVerbose(registerModel(), rec.history, 10*time.Minute)
	rec.t.Logf("%d operations: %v", len(rec.history), result)
	if result != porcupine.Ok {
		page := rec.t.ArtifactDir() + "/history.html"
		check(rec.t, porcupine.VisualizePath(registerModel(), info, page))
		rec.t.Errorf("the history is not linearizable; with -artifacts, it is kept in %s", page)
	}
}

// A disruption breaks a victim, and returns what mends it.
type disruption struct {
	name  string
	apply func(t *testing.T, c *testbed.Cluster, victim *testbed.Server) (mend func())
}

var disruptions = []disruption{
	{"partition", func(_ *testing.T, c *testbed.Cluster, victim *testbed.Server) func() {
		c.Partition(victim)
		return c.Heal
	}},
	{"pause", func(t *testing.T, _ *testbed.Cluster, victim *testbed.Server) func() {
		check(t, victim.Pause())
		return func() { check(t, victim.Resume()) }
	}},
	{"kill", func(t *testing.T, _ *testbed.Cluster, victim *testbed.Server) func() {
		victim.Kill()
		return func() { check(t, victim.Start()) }
	}},
	{"cut links", func(_ *testing.T, c *testbed.Cluster, victim *testbed.Server) func() {
		c.CutLinks(victim)
		return func() {}
	}},
	{"terminate", func(t *testing.T, _ *testbed.Cluster, victim *testbed.Server) func() {
		check(t, victim.Terminate(t.Context()))
		return func() { check(t, victim.Start()) }
	}},
	{"kill all", func(t *testing.T, c *testbed.Cluster, victim *testbed.Server) func() {
		for _, s := range c.Servers {
			s.Kill()
		}
		launch(t, c.Others(victim)...)
		return func() { check(t, victim.Start()) }
	}},
}

func TestLinearizableUnderFaults(t *testing.T) {
	t.Parallel()
	for _, shape := range []struct{ voters, observers int }{{3, 0}, {5, 1}} {
		t.Run(fmt.Sprintf("%d voters %d observers", shape.voters, shape.observers), func(t *testing.T) {
			t.Parallel()
			c := start(t, testbed.Options{Voters: shape.voters, Observers: shape.observers, Proxied: true, Settings: churn()})
			rec, load, r := startRecorder(t, c), startWriteLoad(t, c.Servers...), random()
			for i := range *faults {
				// First the leader suffers each disruption in turn; then chance decides.
				d, victim := disruptions[i%len(disruptions)], leaderOf(t, c)
				if i >= len(disruptions) {
					d, victim = disruptions[r.IntN(len(disruptions))], []*testbed.Server{victim, c.Servers[r.IntN(len(c.Servers))]}[r.IntN(2)]
				}
				t.Logf("%s: %v", d.name, victim)
				mend := d.apply(t, c, victim)
				rec.awaitProgress(20 + r.IntN(100))
				mend()
				if r.IntN(2) == 0 { // Otherwise the next fault meets a member that is catching up.
					check(t, c.Start(t.Context()))
				}
			}
			check(t, c.Start(t.Context()))
			rec.awaitProgress(20)
			rec.wantLinearizable()
			load.finish(c.Servers...)
		})
	}
}

func TestRegisterModelRejectsAnomalies(t *testing.T) {
	write := func(value string, out outcome) porcupine.Operation {
		return porcupine.Operation{Input: access{writes: true, register: register{value, wire.AnyVersion}}, Output: out}
	}
	read := func(value string, version int32) porcupine.Operation {
		return porcupine.Operation{Input: access{}, Output: outcome{register: register{value, version}}}
	}
	acked, unknown := outcome{register: register{version: 1}}, outcome{unknown: true}
	for name, test := range map[string]struct {
		history []porcupine.Operation
		valid   bool
	}{
		"fresh read":        {[]porcupine.Operation{write("a", acked), read("a", 1)}, true},
		"unknown, applied":  {[]porcupine.Operation{write("a", unknown), read("a", 1)}, true},
		"unknown, dropped":  {[]porcupine.Operation{write("a", unknown), read("", 0)}, true},
		"stale read":        {[]porcupine.Operation{write("a", acked), read("", 0)}, false},
		"applied twice":     {[]porcupine.Operation{write("a", unknown), read("a", 2)}, false},
		"applied when gone": {[]porcupine.Operation{write("a", unknown), read("", 0), read("a", 1)}, false},
	} {
		for i := range test.history {
			test.history[i].Call, test.history[i].Return = int64(2*i), int64(2*i+1)
		}
		if got := porcupine.CheckOperations(registerModel(), test.history); got != test.valid {
			t.Errorf("%s: linearizable is %v", name, got)
		}
	}
}
