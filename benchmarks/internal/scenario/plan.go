package scenario

import "github.com/zabra/zabra/benchmarks/internal/results"

// Plan returns the targets and charts of the report.
func Plan() results.Plan {
	return results.Plan{Comparisons: comparisons(), Bounds: bounds(), Charts: charts()}
}

func comparisons() []results.Comparison {
	return []results.Comparison{
		{Label: "Pipelined reads", Scenario: "reads", Metric: throughput, Factor: 15, Limit: nullServer},
		{Label: "Unpipelined reads", Scenario: "unpipelined-reads", Metric: throughput, Factor: 1.8, Limit: nullServer, ShareOfLimit: 0.9},
		{Label: "Pipelined writes", Scenario: "writes", Metric: throughput, Factor: 6},
		{Label: "A lone write, median", Scenario: "lone-write", Metric: median, Factor: 1.5, Limit: flushTrip},
		{Label: "Three servers, 10% writes", Scenario: "mixed", Metric: throughput, Factor: 10},
		{Label: "Three servers, 10% writes, p99", Scenario: "mixed", Metric: p99, Factor: 5},
		{Label: "Three servers, writes", Scenario: "replicated-writes", Metric: throughput, Factor: 5},
		{Label: "Writes with two observers", Scenario: "observers", Variant: observed, Metric: throughput, Factor: 4},
		{Label: "Lock hand-offs", Scenario: "lock", Metric: handOffs, Factor: 2},
		{Label: "Leader killed", Scenario: "leader-killed", Metric: longestGap, Factor: 4},
		{Label: "Leader terminated", Scenario: "leader-terminated", Metric: longestGap, Factor: 4},
		{Label: "Leader frozen", Scenario: "leader-frozen", Metric: longestGap, Factor: 4},
		{Label: "Memory for a million nodes", Scenario: "million", Metric: rss, Factor: 2, Limit: payload},
		{Label: "Restart with a million nodes", Scenario: "million", Metric: restartTime, Factor: 4},
		{Label: "Starting on ZooKeeper's million nodes", Scenario: "import", Metric: restartTime, Factor: 1},
		{Label: "p99.9 through snapshots", Scenario: "snapshots", Metric: at(byPercentile, 99.9), Factor: 5},
		{Label: "Watch fan-out to 5,000", Scenario: "fan-out", Metric: lastEvent, Factor: 2},
		{Label: "Opening 10,000 sessions", Scenario: "connections", Variant: manySessions, Metric: openTime, Factor: 2, Limit: nullServer},
		{Label: "Memory for 10,000 idle sessions", Scenario: "idle-sessions", Metric: rss, Factor: 4},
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
		{Label: "Bystander's p99 under a flood of writes", Figure: figure("flood", writeFlood, bystanderP99), Value: 50 * millisecond},
		{Label: "Bystander's p99 with replies never read", Figure: figure("flood", readFlood, bystanderP99), Value: 50 * millisecond},
		{Label: "Elections in ten minutes at full load", Figure: figure("soak", "", elections), Value: 0},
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
