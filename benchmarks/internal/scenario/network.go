package scenario

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/zabra/zabra/benchmarks/internal/limit"
	"github.com/zabra/zabra/benchmarks/internal/raw"
	"github.com/zabra/zabra/benchmarks/internal/results"
	"github.com/zabra/zabra/internal/rig/testbed"
)

// What a real network and disk add.
const (
	oneWay    = 500 * time.Microsecond
	slowFlush = 2 * time.Millisecond
)

func realNetwork(t *trial) {
	t.alternate(append(slices.Clone(t.cast), t.nullContender(usualTree)), func(c *contender) error {
		if c.null != nil {
			return t.distantWriteLimit(c)
		}
		leader, followers, err := t.roles(c)
		if err != nil {
			return err
		}
		return errors.Join(t.distantWrite(c, leader, atLeader), t.distantWrite(c, followers[0], atFollower))
	})
	closedLoop(longParents, clickHouse)(t)
}

// through returns a view of c whose loads all go to one address.
func (c *contender) through(address string) *contender {
	return &contender{Subject: c.Subject, servers: raw.At(address), data: c.data}
}

func (t *trial) distantWrite(c *contender, server *testbed.Server, metric results.Metric) error {
	result, err := t.load(c.through(server.Addr), shape(1, 1, 100), t.Round/2)
	if err != nil {
		return err
	}
	took := result.Percentile(50)
	if took < slowFlush+2*oneWay {
		return fmt.Errorf("a write took %v, so it escaped the delay of the flush or of the network", took)
	}
	t.recordTime(c.Subject, metric, took)
	return nil
}

// distantWriteLimit measures each step that a write needs, under the same delays as the servers.
func (t *trial) distantWriteLimit(null *contender) error {
	proxy, err := testbed.NewDistantProxy(null.servers.Addresses[0], oneWay)
	if err != nil {
		return err
	}
	defer proxy.Close()
	near, nearErr := t.load(null, shape(1, 1, 0), t.Round/8)
	far, farErr := t.load(null.through(proxy.Addr()), shape(1, 1, 0), t.Round/8)
	var flush time.Duration
	var flushErr error
	err = testbed.WithSlowFlushes(slowFlush, func() { flush, flushErr = limit.Flush(os.TempDir(), recordSize(usualTree), t.Round/4) })
	if err = errors.Join(nearErr, farErr, flushErr, err); err != nil {
		return err
	}
	subject, client, peer := results.Subject{Server: flushTrips}, near.Percentile(50), far.Percentile(50)
	t.recordTime(subject, atLeader, client+peer+flush)
	t.recordTime(subject, atFollower, client+2*peer+flush)
	return nil
}
