package scenario

import (
	"fmt"

	"github.com/zabra/zabra/benchmarks/internal/results"
)

// Plan returns the targets and charts of the report.
func Plan() results.Plan {
	return results.Plan{Comparisons: comparisons(), Bounds: bounds(), Charts: charts()}
}

// nearLimit is how close to its limit a figure meets its target, whatever ZooKeeper does.
const nearLimit = 0.15

func comparisons() []results.Comparison {
	rate := func(label, scenario string, factor float64, limit string) results.Comparison {
		c := results.Comparison{Label: label, Scenario: scenario, Metric: throughput, Factor: factor, Limit: limit}
		if limit != "" {
			c.Within = nearLimit
		}
		return c
	}
	neverWorse := func(percent float64) results.Comparison {
		label := fmt.Sprintf("p99 at %v%% of ZooKeeper's capacity", percent)
		return results.Comparison{Label: label, Scenario: "equal-rate", Metric: at(p99AtEqualRate, percent), Factor: 1}
	}
	return []results.Comparison{
		rate("Pipelined reads", "reads", 25, nullServer),
		rate("Unpipelined reads", "unpipelined-reads", 2, nullServer),
		rate("Listing 1,000 children", "long-listings", 4, nullServer),
		{Label: "Listing 1,000 children, p99", Scenario: "long-listings", Metric: p99, Factor: 2, Limit: nullServer, Within: nearLimit},
		rate("Listing 20 children", "short-listings", 6, nullServer),
		rate("ClickHouse's mix", "clickhouse", 5, ""),
		{Label: "ClickHouse's mix, p99", Scenario: "clickhouse", Metric: p99, Factor: 3},
		{Label: "Discovery herd of 500", Scenario: "herd", Metric: lastListing, Factor: 3},
		rate("10% writes", "ten-percent", 16, ""),
		rate("Pipelined writes", "writes", 8, bareFlush),
		rate("Unpipelined writes", "unpipelined-writes", 2, bareFlush),
		{Label: "A lone write, median", Scenario: "lone-write", Metric: median, Factor: 2, Limit: flushTrip, Within: nearLimit},
		rate("Creating and deleting ephemerals", "ephemerals", 6, ""),
		rate("Reads of 10 KiB", "large-reads", 3.9, nullServer),
		rate("Writes of 10 KiB", "large-writes", 2.5, bareFlush),
		rate("Reads of 500 KB", "huge-reads", 2, nullServer),
		rate("Writes of 500 KB", "huge-writes", 2.5, bareFlush),
		rate("Three servers, 10% writes", "mixed", 18, ""),
		{Label: "Three servers, 10% writes, p99", Scenario: "mixed", Metric: p99, Factor: 10},
		rate("Three servers, writes", "replicated-writes", 10, ""),
		{Label: "Writes with two observers", Scenario: "observers", Variant: observed, Metric: throughput, Factor: 4},
		{Label: "A real network, a lone write", Scenario: "real-network", Metric: atLeader, Limit: flushTrips, Within: 0.2},
		rate("A real network, ClickHouse's mix", "real-network", 2, ""),
		neverWorse(equalRates[0]), neverWorse(equalRates[1]), neverWorse(equalRates[2]),
		{Label: "p99.9 through snapshots", Scenario: "snapshots", Metric: at(byPercentile, 99.9), Factor: 10},
		{Label: "Lock hand-offs", Scenario: "lock", Metric: handOffs, Factor: 2},
		{Label: "Watch fan-out to 5,000", Scenario: "fan-out", Metric: lastEvent, Factor: 2},
		{Label: "Opening 10,000 sessions", Scenario: "connections", Variant: manySessions, Metric: openTime, Factor: 2, Limit: nullServer, Within: nearLimit},
		{Label: "Memory for 10,000 idle sessions", Scenario: "idle-sessions", Metric: rss, Factor: 4},
		{Label: "Memory for a million nodes", Scenario: "million", Metric: rss, Factor: 3, Limit: payload},
		{Label: "Restart with a million nodes", Scenario: "million", Metric: restartTime, Factor: 6},
		{Label: "Starting on ZooKeeper's million nodes", Scenario: "import", Metric: restartTime, Factor: 3},
		{Label: "Leader killed", Scenario: "leader-killed", Metric: longestGap, Factor: 92},
		{Label: "Leader terminated", Scenario: "leader-terminated", Metric: longestGap, Factor: 260},
		{Label: "Leader frozen", Scenario: "leader-frozen", Metric: longestGap, Factor: 10},
	}
}

func figure(scenario, variant string, metric results.Metric) results.Figure {
	return results.Figure{Scenario: scenario, Subject: results.Subject{Server: results.Zabra, Variant: variant}, Metric: metric}
}

func bounds() []results.Bound {
	ratio := func(label, scenario, variant, base string, metric results.Metric, value float64) results.Bound {
		return results.Bound{Label: label, Figure: figure(scenario, variant, metric), Base: figure(scenario, base, metric), Value: value}
	}
	// Ten times the work, and a quarter more for the caches that it outgrows.
	linear := func(label, scenario string, metric results.Metric) results.Bound {
		return ratio(label+", against a tenth", scenario, fullSize, aTenth, metric, 12.5)
	}
	const mebibyte, millisecond = 1 << 20, 1000
	beside := func(scenario string, harm abuse) results.Bound {
		ours := figure(scenario, harm.name, bystanderP99)
		theirs := ours
		theirs.Subject.Server = results.ZooKeeper
		return results.Bound{Label: "Bystander's p99 beside " + harm.name + ", and ZooKeeper's", Figure: ours, Base: theirs, Absolute: true, Value: 20 * millisecond}
	}
	return []results.Bound{
		linear("Creating 10 million nodes", "ten-million", createTime),
		linear("Memory for 10 million nodes", "ten-million", rss),
		linear("Restart with 10 million nodes", "ten-million", restartTime),
		linear("Creating a million children", "many-children", createTime),
		linear("Listing a million children", "many-children", listTime),
		linear("Deleting a million children", "many-children", deleteTime),
		linear("Setting 100,000 watches", "many-watches", watchTime),
		linear("Firing 100,000 watches", "many-watches", fireTime),
		linear("Using a path 1,000 deep", "deep-path", useTime),
		ratio("A parent of a million, against the usual", "wide-parent", oneParent, usualParent, throughput, 0.5),
		ratio("Reads beside 10,000 idle sessions, against the usual", "connections", manySessions, fewSessions, pipelinedReads, 0.5),
		ratio("Reads from 10,000 sessions, against 64", "connections", manySessions, fewSessions, unpipelinedReads, 0.5),
		ratio("Pipelined reads, netpoll against net", "transports", netpoll, standardNet, pipelinedReads, 1),
		ratio("Unpipelined reads, netpoll against net", "transports", netpoll, standardNet, unpipelinedReads, 1),
		ratio("Memory for an idle connection, netpoll against net", "transports", netpoll, standardNet, perConnection, 1),
		ratio("Leader's memory with a follower stopped, against running", "stopped-follower", oneStopped, allRunning, rss, 1.5),
		{
			Label: "Leader killed with a million nodes, against 10,000", Value: 2,
			Figure: figure("leader-killed-large", "", longestGap), Base: figure("leader-killed", "", longestGap),
		},
		{Label: "Growth under a flood of writes", Figure: figure("flood", writeFlood, rssGrowth), Value: 128 * mebibyte},
		{Label: "Growth with replies never read", Figure: figure("flood", readFlood, rssGrowth), Value: 128 * mebibyte},
		{Label: "Bystander's p99 with replies never read", Figure: figure("flood", readFlood, bystanderP99), Value: 20 * millisecond},
		beside("abuse", floodOfWrites), beside("abuse", largeOverwrites), beside("abuse", deafWatchers), beside("abuse", manyWatchers),
		beside("huge-abuse", hugeListings), beside("huge-abuse", hugeQuota), beside("scarcity", leak), beside("scarcity", endlessCreates),
		{Label: "Bystander's longest delay while a million children are listed", Figure: figure("million-listing", "", bystanderLongest), Value: 20 * millisecond},
		{Label: "ClickHouse's mix on 4 million nodes through a snapshot, p99.9", Figure: figure("clickhouse-snapshot", "", at(byPercentile, 99.9)), Value: 50 * millisecond},
		ratio("Writes with history kept, against none", "history-cost", historyKept, historyOff, pipelinedWrites, 0.95),
		{Label: "A path's changes in ten million transactions", Figure: figure("history-query", "", queryTime), Value: 2000 * millisecond},
		{Label: "Finding and undoing the deletion of 100,000 nodes", Figure: figure("undo", "", undoTime), Value: 10_000 * millisecond},
		{Label: "Bystander's longest delay during that", Figure: figure("undo", "", bystanderLongest), Value: 100 * millisecond},
		{Label: "Elections in ten minutes at full load", Figure: figure("soak", "", elections), Value: 0, Optional: true},
	}
}

func charts() []results.Chart {
	return []results.Chart{
		{
			File: "latency-by-percentile", Title: "Latency through snapshots of a million nodes, at the same fixed rate",
			Scenario: "snapshots", Y: byPercentile, Percentiles: true, XLabel: "Percentile", YLabel: "Latency",
		},
		{
			File: "latency-against-throughput", Title: "Latency against throughput: one server, 10% writes",
			Scenario: "latency-curve", X: offered, Y: p99AtShare, XLabel: "Requests a second", YLabel: "p99 latency",
		},
		{
			File: "throughput-against-write-share", Title: "Throughput against write share: one server, 16 × 64",
			Scenario: "write-share", Y: byWriteShare, XLabel: "Share of writes", YLabel: "Requests a second",
		},
	}
}
