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

// closedLoop measures one load. A load of reads has the null server beside it.
func closedLoop(spec load.Spec) func(*trial) {
	return func(t *trial) {
		contenders := t.cast
		if spec.Mix["set"] == 0 {
			contenders = append(slices.Clone(contenders), t.nullContender())
		}
		t.alternate(contenders, func(c *contender) error {
			before := c.usage().CPU
			result, err := t.load(c, spec, t.Round)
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
		})
	}
}

func loneWrite(t *trial) {
	t.alternate(append(slices.Clone(t.cast), t.nullContender()), func(c *contender) error {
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
	flush, err := limit.Flush(os.TempDir(), t.Round/4)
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
	wide := map[*contender]*load.Dataset{}
	t.each(t.cast, func(c *contender) (err error) {
		wide[c], err = t.fill(c, million, million)
		return err
	})
	spec := load.Spec{Sessions: 16, Depth: 64, Mix: load.Mix{"get": 80, "set": 10, "churn": 10}, Duration: t.Round}
	t.alternate(t.cast, func(c *contender) error {
		for _, variant := range []struct {
			name string
			data *load.Dataset
		}{{usualParent, c.data}, {oneParent, wide[c]}} {
			result, err := load.Run(t.ctx, c.servers, variant.data, spec)
			if err != nil {
				return err
			}
			t.record(c.as(variant.name), throughput, result.PerSecond())
		}
		return nil
	})
}
