package scenario

import (
	"fmt"
	"slices"
	"time"

	"github.com/zabra/zabra/internal/rig/testbed"
)

// Scenario is one experiment.
type Scenario struct {
	Name, Part, About string

	who   audience
	stage *stage        // Nil if it starts its own servers.
	lasts time.Duration // Set if it needs more than the usual time limit.
	run   func(*trial)
}

type audience int

const (
	both audience = iota
	// zabraByDefault compares Zabra with itself. It runs on ZooKeeper only if
	// that alone is asked for, and then its own servers are hardly warmed.
	zabraByDefault
	zabraOnly // It needs Zabra's own settings.
)

func (s Scenario) kinds(asked []testbed.Kind) []testbed.Kind {
	switch {
	case s.who == both:
		return asked
	case slices.Contains(asked, testbed.Zabra):
		return []testbed.Kind{testbed.Zabra}
	case s.who == zabraOnly:
		return nil
	}
	return asked
}

var (
	standalone = &stage{nodes: usualNodes, warmUp: 25 * time.Second}
	ensemble   = &stage{nodes: usualNodes, warmUp: 90 * time.Second, options: testbed.Options{Voters: 3, Observers: 2}}
	distant    = &stage{nodes: usualNodes, warmUp: 90 * time.Second, options: testbed.Options{Voters: 3, Proxied: true, Latency: oneWay, FlushDelay: slowFlush}}
	trio       = &stage{nodes: usualNodes, warmUp: 90 * time.Second, options: testbed.Options{Voters: 3}}
)

const aboutBystander = "A bystander sends 500 requests a second, with 10% writes, for up to two rounds."

// All lists the scenarios in the order in which they run. On each stage, those
// that leave the servers cold or large come last.
func All() []Scenario {
	return slices.Concat(
		part("standalone", standalone, []Scenario{
			{Name: "reads", run: closedLoop(usualTree, shape(16, 64, 0)), About: "Pipelined reads: one server, 16 × 64."},
			{Name: "unpipelined-reads", run: closedLoop(usualTree, shape(64, 1, 0)), About: "Unpipelined reads: one server, 64 × 1."},
			{Name: "ten-percent", run: closedLoop(usualTree, shape(16, 64, 10)), About: "10% writes: one server, 16 × 64."},
			{Name: "writes", run: closedLoop(usualTree, shape(16, 64, 100)), About: "Pipelined writes: one server, 16 × 64."},
			{Name: "unpipelined-writes", run: closedLoop(usualTree, shape(64, 1, 100)), About: "Unpipelined writes: one server, 64 × 1."},
			{Name: "ephemerals", run: closedLoop(usualTree, ephemerals), About: "Each session creates and deletes an ephemeral node in turn: one server, 16 × 64."},
			{Name: "lone-write", run: loneWrite, About: "One write at a time on one server, beside a bare flush and a round trip to the null server."},
			{Name: "write-share", run: writeShare, About: "Throughput of one server at 16 × 64, as the share of writes rises. Rounds are a third as long as usual."},
			{Name: "latency-curve", run: latencyCurve, About: "10% writes at fixed rates, which are shares of each server's own capacity at 16 × 64. Rounds are half as long as usual."},
			{Name: "equal-rate", run: equalRate, About: "10% writes at the same fixed rates for both, which are shares of ZooKeeper's capacity at 16 × 64, or of Zabra's if it runs alone. Rounds are half as long as usual."},
			{Name: "herd", run: herd, About: "500 sessions watch a parent of their 500 ephemeral nodes, and list it again at each event. The time is from sending one change until all have the new list. A round is the median of the changes in half the usual time."},
			{Name: "fan-out", run: fanOut, About: "From sending one write until the last of 5,000 watching sessions has its event. A round is the median of seven writes."},
			{Name: "connections", run: manyConnections, About: "Opening 10,000 sessions, 48 at a time, and reading with them open. At 16 × 64 the others idle; in place of 64 × 1, all 10,000 read."},
			{Name: "short-listings", run: closedLoop(shortParents, listings), About: "`getChildren2` of 100 parents of 20, with names of 13 bytes: one server, 64 × 4."},
			{Name: "long-listings", run: closedLoop(longParents, listings), About: "`getChildren2` of 100 parents of 1,000, with names of 13 bytes: one server, 64 × 4."},
			{Name: "clickhouse", run: closedLoop(longParents, clickHouse), About: "ClickHouse's mix on 100 parents of 1,000: one server, 64 × 4. Of nine requests four get, two list, and three are multis: two creates and a `setData` in one parent, and deletes of the session's last two creates."},
			{Name: "large-reads", run: closedLoop(largeValues, shape(16, 16, 0)), About: "Reads of 2,000 values of 10 KiB: one server, 16 × 16."},
			{Name: "large-writes", run: closedLoop(largeValues, shape(16, 16, 100)), About: "Writes of 2,000 values of 10 KiB: one server, 16 × 16."},
			{Name: "huge-reads", run: closedLoop(hugeValues, shape(16, 2, 0)), About: "Reads of 100 values of 500 KB: one server, 16 × 2."},
			{Name: "huge-writes", run: closedLoop(hugeValues, shape(8, 2, 100)), About: "Writes of 100 values of 500 KB: one server, 8 × 2."},
			{Name: "million-listing", run: hugeListing, who: zabraByDefault, About: "One client lists a million children, just after a change to them. A bystander sends 1,000 requests a second, with 10% writes."},
			{Name: "huge-abuse", run: underAbuse(hugeParent, hugeListings, hugeQuota), About: "With a million children of one parent: 60 sessions list them and read nothing; one sets a quota above them and removes it, over and over. " + aboutBystander},
			{Name: "wide-parent", run: wideParent, who: zabraByDefault, About: "80% reads, 10% writes and 10% creates and deletes at 16 × 64, on a million children of one parent and on the usual 10,000 nodes."},
			{Name: "abuse", run: underAbuse(usualTree, floodOfWrites, largeOverwrites, deafWatchers, manyWatchers), About: "One client overwrites a node with 1 KiB, or with 1 MB, as fast as TCP lets it; pipelines up to 120,000 writes to a path of 200 bytes under 50 recursive watchers that never read; or makes 3,000 writes a second under 500 recursive watchers. " + aboutBystander},
		}),
		part("ensemble", ensemble, []Scenario{
			{Name: "mixed", run: closedLoop(usualTree, shape(18, 64, 10)), About: "10% writes: three servers, 18 × 64."},
			{Name: "replicated-writes", run: closedLoop(usualTree, shape(18, 64, 100)), About: "Pipelined writes: three servers, 18 × 64."},
			{Name: "lock", run: lockHandOff, About: "100 sessions on three servers take turns at one lock, each watching the one ahead of it."},
			{Name: "observers", run: withObservers, About: "Writes at 18 × 64 to three voters, without and with two observers. Lag is from the leader's reply until an observer's watch event, so it is a few µs if the event came first."},
			{Name: "stopped-follower", run: stoppedFollower, who: zabraByDefault, About: "The leader's peak RSS under writes at 18 × 64: for one round with all running, then for two with a follower under SIGSTOP."},
			{Name: "leader-killed", run: failover(kill), About: "The longest gap between one follower client's writes, when the leader gets SIGKILL."},
			{Name: "leader-terminated", run: failover(terminate), About: "The longest gap between one follower client's writes, when the leader gets SIGTERM."},
			{Name: "leader-frozen", run: failover(freeze), About: "The longest gap between one follower client's writes, when the leader gets SIGSTOP."},
			{Name: "leader-killed-large", run: failoverWithLargeTree, who: zabraByDefault, About: "The longest gap when the leader gets SIGKILL, with a million more nodes in the tree."},
			{Name: "join", run: blankMemberJoins, who: zabraByDefault, About: "A wiped member starts and catches up with a million nodes, while the other two take writes at 18 × 64."},
		}),
		part("network", distant, []Scenario{
			{Name: "real-network", run: realNetwork, About: "Three servers with 1 ms added to each round trip between them, and 2 ms to each flush. Lone writes, in rounds half as long as usual, and then ClickHouse's mix at 64 × 4."},
		}),
		part("size", nil, []Scenario{
			{Name: "million", run: millionNodes, About: "Eight sessions create and read a million nodes on a fresh server, whose RSS is then taken. Restart is from SIGKILL until the last node is read. The JVM's heap is 1000 MB."},
			{Name: "import", run: importMillion, About: "ZooKeeper is filled with a million nodes and killed. Each server then starts on its files, and is timed until the last node is read. Zabra imports them afresh in every round."},
			{Name: "snapshots", run: throughSnapshots, About: "A million nodes and 10% writes, at a fixed rate of half ZooKeeper's capacity. With `snapCount=20000`, each round lasts for at least that many writes, so that a snapshot falls in it."},
			{Name: "idle-sessions", run: idleSessions, About: "RSS of a fresh server with 10,000 idle sessions. The JVM's heap is 1000 MB."},
		}),
		part("scaling", nil, []Scenario{
			{Name: "ten-million", run: tenMillionNodes, who: zabraByDefault, lasts: 5 * time.Minute, About: "Creating, reading and restarting with 10 million nodes, beside 1 million, created ten to a multi. Each is measured once."},
			{Name: "clickhouse-snapshot", run: clickHouseThroughSnapshot, who: zabraOnly, About: "ClickHouse's mix on 4,000 parents of 1,000: one server, 64 sessions, at a fixed 30,000 requests a second. A round lasts from asking for a snapshot until that is durable, and no less than usual."},
			{Name: "many-children", run: scaling(million, manyChildren), who: zabraByDefault, About: "Creating, listing and deleting a million children of one parent, beside 100,000."},
			{Name: "many-watches", run: scaling(100_000, manyWatches), who: zabraByDefault, About: "Setting and firing 100,000 watches on one connection, beside 10,000."},
			{Name: "deep-path", run: scaling(1000, deepPath), who: zabraByDefault, About: "A path 1,000 levels deep, beside 100: creating every level, then 20,000 reads and writes of the deepest."},
			{Name: "scarcity", run: scarcity, About: "On a fresh server with 256 descriptors, one client creates nodes of 1 KiB without end, and then one leaks 1,000 connections a second. Zabra has a memory limit of 256 MiB; the JVM, which would die of one, has none. " + aboutBystander},
			{Name: "flood", run: flood, who: zabraByDefault, About: "One client pipelines a gigabyte of 1 KiB writes, or asks for a gigabyte of 1 MB nodes and reads nothing for a round. It must get every reply in the end. A bystander sends 500 requests a second."},
		}),
		part("settings", nil, []Scenario{
			{Name: "transports", run: transports, who: zabraOnly, About: "The netpoll transport beside standard `net`. Rounds are half as long as usual. Memory is with 10,000 idle sessions."},
			{Name: "tls", run: costOfTLS, who: zabraByDefault, About: "One server's plain port beside its secure one, with P-256 certificates on both sides and no resumption. Rounds are half as long as usual."},
			{Name: "persistence", run: persistence, who: zabraOnly, About: "Settings changed from their defaults, on one server with 100,000 nodes. Rounds are half as long as usual."},
		}),
		part("history", nil, []Scenario{
			{Name: "history-cost", run: costOfHistory, who: zabraOnly, About: "One server with history kept, as by default, beside one without. Small writes and reads have four times the usual rounds. Except for small writes, rounds are a quarter as long as usual."},
			{Name: "history-query", run: historyQuery, who: zabraOnly, lasts: 3 * time.Minute, About: "The changes of one path, and the node as it was halfway, after ten million small writes to one server."},
			{Name: "undo", run: undoDelete, who: zabraOnly, About: "A subtree of 100,000 nodes is deleted on one server, found in the history of `/`, and put back, with the plan made twice as `zabractl undo` has it. A bystander sends 1,000 requests a second, with 10% writes."},
		}),
		part("soak", trio, []Scenario{
			{Name: "soak", run: soak, who: zabraByDefault, lasts: soakTime, About: "Ten minutes at 18 × 64 on three servers, with all writes and 10% writes in turn."},
		}),
	)
}

func part(name string, on *stage, scenarios []Scenario) []Scenario {
	for i := range scenarios {
		scenarios[i].Part, scenarios[i].stage = name, on
	}
	return scenarios
}

// Names lists every scenario's name, in order.
func Names() (names []string) {
	for _, s := range All() {
		names = append(names, s.Name)
	}
	return names
}

// IsWhole reports whether scenarios has all that run by default.
func IsWhole(scenarios []Scenario) bool {
	usual, _ := Select(nil) // No name can be wrong.
	return !slices.ContainsFunc(usual, func(wanted Scenario) bool {
		return !slices.ContainsFunc(scenarios, func(s Scenario) bool { return s.Name == wanted.Name })
	})
}

// Select returns the scenarios with the given names or in the given parts. With
// no names it returns all but the soak.
func Select(names []string) ([]Scenario, error) {
	all := All()
	for _, name := range names {
		if !slices.ContainsFunc(all, func(s Scenario) bool { return s.Name == name || s.Part == name }) {
			return nil, fmt.Errorf("there is no scenario or part %q; see --list", name)
		}
	}
	return slices.DeleteFunc(all, func(s Scenario) bool {
		if len(names) == 0 {
			return s.Part == "soak"
		}
		return !slices.Contains(names, s.Name) && !slices.Contains(names, s.Part)
	}), nil
}
