package scenario

import (
	"os"
	"slices"
	"time"

	"github.com/zabra/zabra/benchmarks/internal/limit"
	"github.com/zabra/zabra/benchmarks/internal/load"
	"github.com/zabra/zabra/benchmarks/internal/results"
	"github.com/zabra/zabra/internal/rig/testbed"
)

// The loads beside those of getData and setData.
var (
	listings   = load.Spec{Sessions: 64, Depth: 4, Mix: load.Mix{"list": 1}}
	clickHouse = load.Spec{Sessions: 64, Depth: 4, Mix: load.Mix{"get": 4, "list": 2, "multi": 3}}
	ephemerals = load.Spec{Sessions: 16, Depth: 64, Mix: load.Mix{"churn": 1}}
)

// closedLoop measures one load. Beside a load of reads is the null server, and
// beside a load of setData a bare flush of all that it keeps in flight.
func closedLoop(nodes tree, spec load.Spec) func(*trial) {
	return func(t *trial) {
		contenders := slices.Clone(t.cast)
		if spec.Mix["set"]+spec.Mix["churn"]+spec.Mix["multi"] == 0 {
			contenders = append(contenders, t.nullContender(nodes))
		}
		views := t.plantAll(contenders, nodes)
		if nodes != usualTree {
			t.each(contenders, func(c *contender) error {
				_, err := t.load(views[c], spec, t.warmUp(c, rehearsal))
				return err
			})
		}
		disk := &contender{Subject: results.Subject{Server: bareFlush}}
		if spec.Mix["set"] == 100 && t.stage == standalone {
			contenders = append(contenders, disk)
		}
		t.alternate(contenders, func(c *contender) error {
			if c == disk {
				return t.flushLimit(nodes, spec.Sessions*spec.Depth)
			}
			return t.closedRound(c, views[c], spec)
		})
	}
}

func (t *trial) closedRound(c, view *contender, spec load.Spec) error {
	before, length := c.usage().CPU, t.Round
	if c.null != nil {
		length /= 2
	}
	result, err := t.load(view, spec, length)
	if err != nil {
		return err
	}
	t.record(c.Subject, throughput, result.PerSecond())
	t.recordTime(c.Subject, median, result.Percentile(50))
	t.recordTime(c.Subject, p99, result.Percentile(99))
	if c.null == nil {
		t.record(c.Subject, duration("server CPU for each request"), micros(c.usage().CPU-before)/float64(result.Replies()))
	}
	return nil
}

// recordSize is about what a log holds for one setData: the value, its path and a header.
func recordSize(nodes tree) int { return nodes.valueSize + 100 }

func (t *trial) flushLimit(nodes tree, batch int) error {
	flush, err := limit.Flush(os.TempDir(), batch*recordSize(nodes), t.Round/8)
	if err == nil {
		t.record(results.Subject{Server: bareFlush}, throughput, float64(batch)/flush.Seconds())
	}
	return err
}

func loneWrite(t *trial) {
	t.alternate(append(slices.Clone(t.cast), t.nullContender(usualTree)), func(c *contender) error {
		if c.null != nil {
			return t.loneWriteLimit(c)
		}
		result, err := t.load(c, shape(1, 1, 100), t.Round)
		if err == nil {
			t.recordTime(c.Subject, median, result.Percentile(50))
			t.recordTime(c.Subject, p99, result.Percentile(99))
		}
		return err
	})
}

func (t *trial) loneWriteLimit(null *contender) error {
	trip, err := t.load(null, shape(1, 1, 0), t.Round/4)
	if err != nil {
		return err
	}
	flush, err := limit.Flush(os.TempDir(), recordSize(usualTree), t.Round/4)
	if err != nil {
		return err
	}
	t.recordTime(null.Subject, median, trip.Percentile(50))
	t.recordTime(results.Subject{Server: bareFlush}, median, flush)
	t.recordTime(results.Subject{Server: flushTrip}, median, flush+trip.Percentile(50))
	return nil
}

func writeShare(t *trial) {
	for _, percent := range []int{0, 10, 25, 50, 100} {
		t.alternate(t.cast, func(c *contender) error {
			return t.rate(c, at(byWriteShare, float64(percent)), shape(16, 64, percent), t.Round/3)
		})
	}
}

// fixedRate is an open loop with 10% writes.
func fixedRate(rate float64) load.Spec {
	spec := shape(16, 64, 10)
	spec.Rate = rate
	return spec
}

func latencyCurve(t *trial) {
	capacity := map[*contender]float64{}
	t.each(t.cast, func(c *contender) error {
		t.settle()
		result, err := t.load(c, shape(16, 64, 10), t.Round)
		if err == nil {
			capacity[c] = result.PerSecond()
		}
		return err
	})
	for _, percent := range []float64{5, 25, 50, 75, 90} {
		t.alternate(t.cast, func(c *contender) error {
			result, err := t.load(c, fixedRate(capacity[c]*percent/100), t.Round/2)
			if err == nil {
				t.record(c.Subject, at(offered, percent), result.PerSecond())
				t.recordTime(c.Subject, at(p99AtShare, percent), result.Percentile(99))
			}
			return err
		})
	}
}

// equalRates are shares of ZooKeeper's capacity, in percent.
var equalRates = []float64{5, 50, 90}

func equalRate(t *trial) {
	// The cast ends with ZooKeeper, if that runs at all.
	var capacities []float64
	t.alternate(t.cast[len(t.cast)-1:], func(c *contender) error {
		result, err := t.load(c, shape(16, 64, 10), t.Round/2)
		if err == nil {
			capacities = append(capacities, result.PerSecond())
		}
		return err
	})
	if len(capacities) == 0 {
		return
	}
	for _, percent := range equalRates {
		rate := results.Median(capacities) * percent / 100
		t.record(results.Subject{Server: "both"}, at(perSecond("fixed rate at {}%"), percent), rate)
		t.alternate(t.cast, func(c *contender) error {
			result, err := t.load(c, fixedRate(rate), t.Round/2)
			if err == nil {
				t.recordTime(c.Subject, at(p99AtEqualRate, percent), result.Percentile(99))
			}
			return err
		})
	}
}

func throughSnapshots(t *trial) {
	const writeShare = 0.1
	snapCount := scaled(t, 20_000)
	setup := &stage{nodes: million, warmUp: standalone.warmUp, options: withSetting("snapCount", snapCount)}
	contenders := t.contenders("")
	var rate float64
	t.each(contenders, func(c *contender) error {
		if err := t.prepare(c, setup); err != nil {
			return err
		}
		t.settle()
		result, err := t.load(c, shape(16, 64, 10), t.Round)
		if err != nil {
			return err
		}
		t.record(c.Subject, perSecond("capacity"), result.PerSecond())
		if c.kind == testbed.ZooKeeper || rate == 0 {
			rate = result.PerSecond() / 2
		}
		return nil
	})
	t.alternate(contenders, func(c *contender) error {
		// Either server starts a snapshot within snapCount writes.
		enough := time.Duration(float64(snapCount) / (rate * writeShare) * float64(time.Second))
		result, err := t.load(c, fixedRate(rate), max(t.Round, enough))
		if err != nil {
			return err
		}
		t.record(c.Subject, perSecond("fixed rate"), rate)
		for _, percentile := range []float64{50, 90, 99, 99.9, 99.99} {
			t.recordTime(c.Subject, at(byPercentile, percentile), result.Percentile(percentile))
		}
		return nil
	})
}

func wideParent(t *trial) {
	wide := t.plantAll(t.cast, hugeParent)
	spec := load.Spec{Sessions: 16, Depth: 64, Mix: load.Mix{"get": 80, "set": 10, "churn": 10}, Duration: t.Round}
	t.alternate(t.cast, func(c *contender) error {
		for _, variant := range []struct {
			name string
			data *load.Dataset
		}{{usualParent, c.data}, {oneParent, wide[c].data}} {
			result, err := load.Run(t.ctx, c.servers, variant.data, spec)
			if err != nil {
				return err
			}
			t.record(c.as(variant.name), throughput, result.PerSecond())
		}
		return nil
	})
}
