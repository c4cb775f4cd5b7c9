package scenario

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/zabra/zabra/internal/rig/testbed"
)

// productionTree has the size of a large ClickHouse installation's.
var productionTree = tree{nodes: 4 * million, perParent: perParent, nameSize: 13, valueSize: valueSize}

const productionRate = 30_000

func clickHouseThroughSnapshot(t *trial) {
	spec := clickHouse
	spec.Rate = float64(max(scaled(t, productionRate), spec.Sessions))
	contenders := t.contenders("")
	t.each(contenders, func(c *contender) error {
		if err := t.start(c, withSetting("zabra.keeper.enabled", true)); err != nil {
			return err
		}
		c.data = t.dataset(productionTree)
		if err := c.data.Create(t.ctx, c.servers); err != nil {
			return err
		}
		t.settleWithin(time.Minute)
		_, err := t.load(c, clickHouse, 2*t.Round) // It lists each parent for the first time.
		return err
	})
	t.alternate(contenders, func(c *contender) error {
		t.settleWithin(time.Minute) // Or the end of an earlier snapshot would pass for this one's.
		result, err := t.beside(c, spec, func() error {
			end := time.Now().Add(t.Round)
			err := t.timed(c.Subject, duration("time for the snapshot"), func() error { return t.snapshot(c.members()[0]) })
			t.sleep(time.Until(end))
			return err
		})
		if err != nil {
			return err
		}
		t.record(c.Subject, throughput, result.PerSecond())
		for _, percentile := range []float64{50, 99, 99.9} {
			t.recordTime(c.Subject, at(byPercentile, percentile), result.Percentile(percentile))
		}
		return nil
	})
}

// snapshot asks for one as Keeper's tools do, and waits until it is durable.
func (t *trial) snapshot(server *testbed.Server) error {
	answer, err := server.Word("csnp")
	if err != nil {
		return err
	}
	wanted, err := strconv.ParseInt(answer, 10, 64)
	if err != nil {
		return fmt.Errorf("csnp answered %q", answer)
	}
	return testbed.Await(t.ctx, func() error {
		info, err := server.Word("lgif")
		if err != nil {
			return err
		}
		_, last, _ := strings.Cut(info, "last_snapshot_idx\t")
		if taken, err := strconv.ParseInt(strings.TrimSpace(last), 10, 64); err != nil || taken < wanted {
			return fmt.Errorf("no snapshot holds %d: lgif answered %q", wanted, info)
		}
		return nil
	})
}
