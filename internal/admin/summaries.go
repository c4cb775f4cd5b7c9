package admin

import (
	"math"
	"time"

	"github.com/zabra/zabra/internal/latency"
	"github.com/zabra/zabra/wire"
)

// summary is a series of measurements under ZooKeeper's name for it. Times are in milliseconds.
type summary struct {
	name, help string
	figures
	full bool // has high percentiles
}

type figures struct {
	count            int64
	sum, least, most float64
	quantile         func(fraction float64) float64 // nil if there are none
}

func (f figures) mean() float64 { return math.Round(1e4*f.sum/float64(max(1, f.count))) / 1e4 }

func ofTimes(d *latency.Distribution) figures {
	quantile := func(fraction float64) float64 { return milliseconds(d.Quantile(fraction)) }
	return figures{d.Count, milliseconds(d.Sum), milliseconds(d.Min), milliseconds(d.Max), quantile}
}

func ofTally(t latency.Tally) figures {
	return figures{count: t.Count, sum: float64(t.Sum), least: float64(t.Min), most: float64(t.Max)}
}

func ofOne(value float64) figures {
	return figures{1, value, value, value, func(float64) float64 { return value }}
}

// milliseconds keeps the four decimals that ZooKeeper prints.
func milliseconds(d time.Duration) float64 { return math.Round(d.Seconds()*1e7) / 1e4 }

func (m *Monitor) summaries(v *view) []summary {
	flushes := ofTimes(m.flushes.read())
	fired := func(event wire.EventType) figures { return ofTally(m.server.Hub.WatchesFired(event)) }
	return []summary{
		{"fsynctime", "Time to flush the log.", flushes, false},
		{"sync_processor_queue_flush_time_ms", "The same as fsynctime.", flushes, true},
		{"sync_processor_batch_size", "Transactions in one flush of the log.", ofTally(v.Counters.TxnsPerFlush), false},
		{"snapshottime", "Time to write a snapshot.", ofTimes(m.snapshots.read()), false},
		{"election_time", "Time without a leader.", ofTimes(m.elections.read()), false},
		{"follower_sync_time", "Time from finding a leader to being in step with it.", ofTimes(m.synchronizations.read()), false},
		{"dbinittime", "Time to start and recover the data.", ofTimes(m.recovery.read()), false},
		{"startup_snap_load_time", "Time to read the snapshot at the start.", ofOne(milliseconds(v.Startup.SnapshotTook)), false},
		{"startup_txns_loaded", "Transactions replayed at the start.", ofOne(float64(v.Startup.Replayed)), false},
		{"readlatency", "Time from a read's arrival to its reply.", ofTimes(&v.totals.Reads), true},
		{"updatelatency", "Time from a write's arrival to its reply.", ofTimes(&v.totals.Writes), true},
		{"prep_process_time", "Time to prepare a batch.", ofTimes(m.preparations.read()), false},
		{"quorum_ack_latency", "Time from proposal to commit.", ofTimes(m.commits.read()), true},
		{"propagation_latency", "Time from a transaction's stamp, by the leader's clock, until it is applied here.", ofTimes(m.propagations.read()), true},
		{"node_created_watch_count", "Watches fired by the creation of a node.", fired(wire.EventCreated), false},
		{"node_deleted_watch_count", "Watches fired by the deletion of a node.", fired(wire.EventDeleted), false},
		{"node_changed_watch_count", "Watches fired by a change of a node's data.", fired(wire.EventDataChanged), false},
		{"node_children_watch_count", "Watches fired by a change of a node's children.", fired(wire.EventChildrenChanged), false},
	}
}

// figureFields are a summary's lines in mntr.
func (s *summary) figureFields() fields {
	var all fields
	add := func(prefix string, value float64) { all = append(all, numberField(prefix+s.name, value)) }
	add("avg_", s.mean())
	add("min_", s.least)
	add("max_", s.most)
	add("cnt_", float64(s.count))
	add("sum_", s.sum)
	if s.full {
		add("p50_", s.quantile(0.5))
		add("p95_", s.quantile(0.95))
		add("p99_", s.quantile(0.99))
		add("p999_", s.quantile(0.999))
	}
	return all
}
