package scenario

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/zabra/zabra/benchmarks/internal/load"
	"github.com/zabra/zabra/benchmarks/internal/raw"
	"github.com/zabra/zabra/benchmarks/internal/results"
	"github.com/zabra/zabra/internal/rig/testbed"
)

// The usual dataset, and the large one.
const (
	usualNodes = 10_000
	million    = 1_000_000
	perParent  = 1000
	valueSize  = 100
)

// contender is a server or an ensemble that a scenario measures.
type contender struct {
	results.Subject
	kind    testbed.Kind
	servers raw.Servers   // The voters.
	data    *load.Dataset // What loads work on.
	extra   planted

	cluster atomic.Pointer[testbed.Cluster] // Nil until started, and for a limit.
	null    *exec.Cmd

	onStage, failed bool
	large           bool // It holds a million more nodes.
}

// contenders names one contender of each kind, without starting them.
func (t *trial) contenders(variant string) (all []*contender) {
	for _, kind := range t.kinds {
		c := &contender{Subject: results.Subject{Server: kind.String(), Variant: variant}, kind: kind}
		t.adopt(c)
		all = append(all, c)
	}
	return all
}

// as returns the subject for a variant of the load on c.
func (c *contender) as(variant string) results.Subject {
	return results.Subject{Server: c.Server, Variant: variant}
}

// members returns the voters and then the observers.
func (c *contender) members() []*testbed.Server {
	if cluster := c.cluster.Load(); cluster != nil {
		return cluster.Servers
	}
	return nil
}

func (c *contender) voters() []*testbed.Server { return c.members()[:len(c.servers.Addresses)] }

// usage sums what the running servers have consumed.
func (c *contender) usage() (total testbed.Usage) {
	for _, s := range c.members() {
		if usage, err := s.Usage(); err == nil && s.Running() {
			total.CPU += usage.CPU
			total.RSS += usage.RSS
		}
	}
	return total
}

func (c *contender) kill() {
	for _, s := range c.members() {
		s.Kill()
	}
}

func (c *contender) close() error {
	if c.null != nil {
		_ = c.null.Process.Kill() // It may have ended already.
		_ = c.null.Wait()         // It reports the kill.
	}
	if cluster := c.cluster.Swap(nil); cluster != nil {
		return cluster.Close()
	}
	return nil
}

func (c *contender) showLogs(w io.Writer) {
	for _, s := range c.members() {
		for line := range strings.Lines(s.LogTail(15)) {
			fmt.Fprintf(w, "    %v: %s", s, line)
		}
	}
}

// cappedHeap gives the JVM the heap that zkServer.sh does.
func cappedHeap() testbed.Options { return testbed.Options{JVMFlags: []string{"-Xmx1000m"}} }

// start gives c fresh servers, and waits until its voters serve. Observers stay stopped.
func (t *trial) start(c *contender, options testbed.Options) error {
	if err := t.reserve(c, options); err != nil {
		return err
	}
	return t.launch(c.voters())
}

// reserve replaces c's servers with new ones that are not yet started.
func (t *trial) reserve(c *contender, options testbed.Options) error {
	if err := c.close(); err != nil {
		return err
	}
	// The load generator never pings.
	settings := map[string]string{"maxSessionTimeout": fmt.Sprint(raw.Timeout.Milliseconds())}
	maps.Copy(settings, options.Settings)
	options.Kind, options.FullSpeed, options.Settings, options.Args = c.kind, true, settings, t.ServerArgs
	cluster, err := testbed.New(options)
	if err != nil {
		return err
	}
	c.cluster.Store(cluster)
	c.servers = raw.At(cluster.Addrs()[:max(options.Voters, 1)]...)
	return nil
}

// launch starts servers together, and waits until they serve.
func (t *trial) launch(servers []*testbed.Server) (err error) {
	for _, s := range servers {
		if err := errors.Join(t.ctx.Err(), s.Start()); err != nil {
			return err
		}
	}
	for _, s := range servers {
		if err := s.WaitServing(t.ctx); err != nil {
			return err
		}
	}
	if kind := servers[0].Options.Kind; t.versions[kind] == "" {
		t.versions[kind], err = versionOf(servers[0])
	}
	return err
}

// onFresh runs work on servers that live only as long as it does.
func (t *trial) onFresh(c *contender, options testbed.Options, work func() error) error {
	if err := t.start(c, options); err != nil {
		return err
	}
	if err := work(); err != nil {
		return err
	}
	return c.close()
}

// fill creates a dataset quickly, for a scenario that does not time that.
func (t *trial) fill(c *contender, nodes, perParent int) (*load.Dataset, error) {
	data := t.dataset(tree{nodes: nodes, perParent: perParent, valueSize: valueSize})
	return data, data.Create(t.ctx, c.servers)
}

// stage describes servers that are ready for load.
type stage struct {
	options testbed.Options
	nodes   int
	warmUp  time.Duration // For a JVM.
}

// enter casts the stage's servers, starting those that are missing.
func (t *trial) enter(s *stage) {
	for _, kind := range t.kinds {
		live := t.live()
		if i := slices.IndexFunc(live, func(c *contender) bool { return c.onStage && c.kind == kind }); i >= 0 {
			t.cast = append(t.cast, live[i])
			continue
		}
		c := &contender{Subject: results.Subject{Server: kind.String()}, kind: kind, onStage: true}
		t.adopt(c)
		t.cast = append(t.cast, c)
		t.each([]*contender{c}, func(c *contender) error { return t.prepare(c, s) })
	}
}

// prepare starts, fills and warms a contender.
func (t *trial) prepare(c *contender, s *stage) (err error) {
	if err = t.start(c, s.options); err != nil {
		return err
	}
	if c.data, err = t.fill(c, s.nodes, perParent); err != nil {
		return err
	}
	return t.warm(c, s.warmUp)
}

// rehearsal is a JVM's further warm-up on a load that its stage has not seen in that very shape.
const rehearsal = 3 * time.Second

// warmUp returns how long c needs, if a JVM needs the given time.
func (t *trial) warmUp(c *contender, jvm time.Duration) time.Duration {
	if c.kind == testbed.Zabra {
		return scaled(t, min(jvm/4, time.Second))
	}
	return scaled(t, jvm)
}

// warm takes c through the loads that it will be measured on, several times
// over, so that its compiler has seen them all.
func (t *trial) warm(c *contender, jvm time.Duration) error {
	const passes = 2
	loads := []load.Spec{shape(18, 64, 100), shape(18, 64, 10), shape(18, 64, 0), shape(18, 64, 50), shape(64, 1, 10), clickHouse, ephemerals}
	total := t.warmUp(c, jvm)
	if total > 5*time.Second {
		fmt.Fprintf(t.Progress, "  warming %v for %v\n", c.Subject, total)
	}
	for _, spec := range slices.Repeat(loads, passes) {
		if _, err := t.load(c, spec, total/time.Duration(passes*len(loads))); err != nil {
			return fmt.Errorf("warming up: %w", err)
		}
	}
	return nil
}

// The subjects that are limits.
const (
	nullServer = "null server"
	bareFlush  = "bare flush"
	flushTrip  = "flush and round trip"
	flushTrips = "flush and round trips"
	payload    = "paths, data and Stats"
)

// nullContender starts a null server in a process of its own, as the others are.
func (t *trial) nullContender(nodes tree) *contender {
	c := &contender{Subject: results.Subject{Server: nullServer}, data: t.dataset(nodes)}
	c.data.Canned = true
	t.adopt(c)
	t.each([]*contender{c}, func(c *contender) error {
		cmd := exec.CommandContext(t.ctx, t.NullCommand[0], slices.Concat(t.NullCommand[1:], []string{
			fmt.Sprint("--value-size=", nodes.valueSize), fmt.Sprint("--name-size=", nodes.nameSize),
			fmt.Sprint("--per-parent=", c.data.PerParent),
		})...)
		testbed.DieWithParent(cmd)
		output, err := cmd.StdoutPipe()
		if err == nil {
			err = cmd.Start()
		}
		if err != nil {
			return err
		}
		c.null = cmd
		address, err := bufio.NewReader(output).ReadString('\n')
		c.servers = raw.At(strings.TrimSpace(address))
		return err
	})
	return c
}
