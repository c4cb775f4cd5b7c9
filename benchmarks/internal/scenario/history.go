package scenario

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/zabra/zabra/benchmarks/internal/load"
	"github.com/zabra/zabra/benchmarks/internal/raw"
	"github.com/zabra/zabra/benchmarks/internal/results"
	"github.com/zabra/zabra/internal/past"
	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/wire"
)

const historyKept, historyOff = "history kept", "history off"

var (
	queryTime = duration("time to list a path's changes")
	undoTime  = duration("time to find and undo")
)

func costOfHistory(t *trial) {
	contenders := append(t.contenders(historyKept), t.contenders(historyOff)...)
	options := map[string]testbed.Options{historyOff: withSetting("zabra.history.retention", 0)}
	t.each(contenders, func(c *contender) error {
		return t.prepare(c, &stage{options: options[c.Variant], nodes: usualNodes, warmUp: standalone.warmUp})
	})
	for range 4 { // The difference is smaller than that between two rounds.
		t.alternate(contenders, func(c *contender) error {
			return errors.Join(t.rate(c, pipelinedWrites, shape(16, 64, 100), t.Round), t.rate(c, pipelinedReads, shape(16, 64, 0), t.Round/4))
		})
		slices.Reverse(contenders)
	}
	large := t.plantAll(contenders, largeValues)
	t.alternate(contenders, func(c *contender) error {
		return t.rate(large[c], perSecond("writes of 10 KiB, 16 × 16"), shape(16, 16, 100), t.Round/4)
	})
	huge := t.plantAll(contenders, hugeValues)
	t.alternate(contenders, func(c *contender) error {
		return t.rate(huge[c], perSecond("writes of 500 KB, 8 × 2"), shape(8, 2, 100), t.Round/4)
	})
}

func withAdminPort() *stage {
	return &stage{options: withSetting("admin.enableServer", true), nodes: usualNodes, warmUp: 200 * time.Millisecond}
}

// command runs one on the admin port, as an operator on the server's machine.
func (t *trial) command(c *contender, method, command string, into any) error {
	request, err := http.NewRequestWithContext(t.ctx, method, fmt.Sprintf("http://127.0.0.1:%d/commands/%s", c.members()[0].AdminPort, command), nil)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "ip")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var answer json.RawMessage
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil || response.StatusCode != http.StatusOK {
		return errors.Join(err, fmt.Errorf("%s: %s", command, answer))
	}
	return json.Unmarshal(answer, into)
}

func historyQuery(t *trial) {
	contenders, writes := t.contenders(""), int64(scaled(t, 10*million))
	t.each(contenders, func(c *contender) error {
		err := t.prepare(c, withAdminPort())
		for left := writes; err == nil && left > 0 && t.ctx.Err() == nil; {
			result, loadErr := t.load(c, shape(16, 256, 100), scaled(t, time.Second))
			left, err = left-result.Replies(), loadErr
		}
		return err
	})
	t.alternate(contenders, func(c *contender) error {
		var found past.Changes
		var then past.NodeThen
		peak, err := peakRSS(c.members()[0], func() error {
			return t.timed(c.Subject, queryTime, func() error { return t.command(c, http.MethodGet, "history?path="+c.data.Path(0), &found) })
		})
		if err != nil {
			return err
		}
		if len(found.Changes) == 0 || found.Reach[0].From != "0x0" {
			return fmt.Errorf("found %d changes, and %v: is a tenth of the volume too small?", len(found.Changes), found.Reach)
		}
		t.record(c.Subject, size("peak RSS"), float64(peak))
		t.record(c.Subject, results.Metric{Name: "changes found"}, float64(len(found.Changes)+found.Omitted))
		return t.timed(c.Subject, duration("time to get an old value"), func() error {
			return t.command(c, http.MethodGet, fmt.Sprintf("node_at?path=%s&at=%v", c.data.Path(0), wire.NewZxid(1, uint32(writes/2))), &then)
		})
	})
}

func undoDelete(t *trial) {
	contenders, bystander := t.contenders(""), fixedRate(1000)
	t.each(contenders, func(c *contender) error {
		if err := t.prepare(c, withAdminPort()); err != nil {
			return err
		}
		lost, err := t.fill(c, 100_000, perParent)
		if err != nil {
			return err
		}
		for range t.Rounds {
			if err := t.deleteAll(c, lost); err != nil {
				return err
			}
			result, err := t.beside(c, bystander, func() error {
				return t.timed(c.Subject, undoTime, func() error { return t.findAndUndo(c) })
			})
			if err = errors.Join(err, lost.ReadAll(t.ctx, c.servers)); err != nil {
				return err
			}
			t.recordTime(c.Subject, bystanderLongest, result.Percentile(100))
		}
		return nil
	})
}

// deleteAll uses one session, and transactions of a thousand nodes, as zkCli does.
func (t *trial) deleteAll(c *contender, data *load.Dataset) error {
	session, err := c.servers.Open(t.ctx, 0)
	if err != nil {
		return err
	}
	defer session.Close()
	var deletes []raw.Request
	for node := range data.Nodes {
		deletes = append(deletes, raw.Request{Op: wire.OpDelete, Path: data.Path(node)})
	}
	for node := 0; node < data.Nodes; node += data.PerParent {
		deletes = append(deletes, raw.Request{Op: wire.OpDelete, Path: data.Parent(node)})
	}
	for batch := range slices.Chunk(append(deletes, raw.Request{Op: wire.OpDelete, Path: data.Root()}), 1000) {
		if _, err := session.Call(raw.Request{Op: wire.OpMulti, Parts: batch}); err != nil {
			return err
		}
	}
	return nil
}

func (t *trial) findAndUndo(c *contender) error {
	var found past.Changes
	if err := t.command(c, http.MethodGet, "history?path=/&recursive=true", &found); err != nil {
		return err
	}
	for _, change := range slices.Backward(found.Changes) {
		if change.Operation == past.OpDeleteAll {
			undo := fmt.Sprintf("undo?path=%s&at=%s", change.Path, change.Before)
			return errors.Join(t.command(c, http.MethodPost, undo+"&dry_run=true", new(past.Report)), t.command(c, http.MethodPost, undo, new(past.Report)))
		}
	}
	return errors.New("the history shows no recursive delete")
}
