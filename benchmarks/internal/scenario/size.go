package scenario

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/zabra/zabra/benchmarks/internal/load"
	"github.com/zabra/zabra/benchmarks/internal/raw"
	"github.com/zabra/zabra/benchmarks/internal/results"
	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/wire"
)

func millionNodes(t *trial) {
	data := load.NewDataset(scaled(t, million), perParent, valueSize)
	t.alternate(t.contenders(""), func(c *contender) error {
		return t.onFresh(c, cappedHeap(), func() error { return t.footprint(c, c.Subject, data) })
	})
	t.record(results.Subject{Server: payload}, rss, float64(data.Nodes*(len(data.Path(0))+valueSize+wire.StatSize)))
}

// importMillion starts each kind in turn on the files of one ZooKeeper.
func importMillion(t *trial) {
	data := load.NewDataset(scaled(t, million), perParent, valueSize)
	source := &contender{Subject: results.Subject{Server: testbed.ZooKeeper.String()}, kind: testbed.ZooKeeper}
	t.adopt(source)
	t.each([]*contender{source}, func(c *contender) error {
		if err := t.start(c, testbed.Options{}); err != nil {
			return err
		}
		return data.Create(t.ctx, c.servers)
	})
	t.alternate([]*contender{source}, func(c *contender) error {
		server := c.members()[0]
		for _, kind := range t.kinds {
			server.Kill()
			server.Options.Kind = kind
			if err := os.RemoveAll(filepath.Join(server.DataDir, "zabra")); err != nil {
				return err
			}
			if err := t.restart(c, results.Subject{Server: kind.String()}, data); err != nil {
				return err
			}
		}
		return nil
	})
}

func tenMillionNodes(t *trial) {
	t.each(t.contenders(""), func(c *contender) error {
		return inTwoSizes(c, scaled(t, 10*million), func(subject results.Subject, n int) error {
			return t.onFresh(c, testbed.Options{}, func() error {
				data := load.NewDataset(n, perParent, valueSize)
				data.PerMulti = 10
				return t.footprint(c, subject, data)
			})
		})
	})
}

// footprint creates nodes, reads them, and restarts the server.
func (t *trial) footprint(c *contender, subject results.Subject, data *load.Dataset) error {
	if err := t.timed(subject, createTime, func() error { return data.Create(t.ctx, c.servers) }); err != nil {
		return err
	}
	if err := t.timed(subject, duration("time to read"), func() error { return data.ReadAll(t.ctx, c.servers) }); err != nil {
		return err
	}
	usage, err := c.members()[0].Usage()
	if err != nil {
		return err
	}
	t.record(subject, rss, float64(usage.RSS))
	return t.restart(c, subject, data)
}

// restart kills the server, and times it until it serves the last node again.
func (t *trial) restart(c *contender, subject results.Subject, data *load.Dataset) error {
	server := c.members()[0]
	if err := t.timed(subject, restartTime, func() error {
		if err := server.Restart(t.ctx); err != nil {
			return err
		}
		session, err := c.servers.Open(t.ctx, 0)
		if err != nil {
			return err
		}
		defer session.Close()
		_, err = session.Call(raw.Request{Op: wire.OpGetData, Path: data.Path(data.Nodes - 1)})
		return err
	}); err != nil {
		return err
	}
	return holdsNodes(server, data.Nodes)
}

func inTwoSizes(c *contender, full int, job func(subject results.Subject, n int) error) error {
	if err := job(c.as(aTenth), max(full/10, 1)); err != nil {
		return err
	}
	return job(c.as(fullSize), full)
}

// job is work whose cost should follow n. It has two sessions of a fresh server.
type job struct {
	*trial
	subject        results.Subject
	n              int
	session, other *raw.Session
}

// scaling runs a job at full size and at a tenth.
func scaling(full int, work func(j *job) error) func(*trial) {
	return func(t *trial) {
		t.alternate(t.contenders(""), func(c *contender) error {
			return inTwoSizes(c, scaled(t, full), func(subject results.Subject, n int) error {
				return t.onFresh(c, testbed.Options{}, func() error {
					sessions, err := c.servers.OpenMany(t.ctx, 2)
					if err != nil {
						return err
					}
					defer raw.EndAll(sessions)
					return work(&job{t, subject, n, sessions[0], sessions[1]})
				})
			})
		})
	}
}

// phase times n pipelined requests.
func (j *job) phase(metric results.Metric, n int, request func(i int) raw.Request) error {
	return j.timed(j.subject, metric, func() error { return j.session.Pipeline(j.ctx, n, request, nil) })
}

// onChildren makes requests for /00000000, /00000001 and so on.
func onChildren(request raw.Request) func(i int) raw.Request {
	return func(i int) raw.Request {
		request.Path = fmt.Sprintf("/%08d", i)
		return request
	}
}

func manyChildren(j *job) error {
	if err := j.phase(createTime, j.n, onChildren(raw.Request{Op: wire.OpCreate})); err != nil {
		return err
	}
	if err := j.timed(j.subject, listTime, func() error {
		reply, err := j.session.Call(raw.Request{Op: wire.OpGetChildren, Path: "/"})
		if count, _ := reply.Body.Count(4); err == nil && count != j.n+1 { // With /zookeeper.
			return fmt.Errorf("got %d children, want %d", count, j.n+1)
		}
		return err
	}); err != nil {
		return err
	}
	return j.phase(deleteTime, j.n, onChildren(raw.Request{Op: wire.OpDelete}))
}

func manyWatches(j *job) error {
	if err := j.other.Pipeline(j.ctx, j.n, onChildren(raw.Request{Op: wire.OpCreate}), nil); err != nil {
		return err
	}
	watch := onChildren(raw.Request{Op: wire.OpExists, Watch: true})
	if err := j.phase(watchTime, j.n, watch); err != nil {
		return err
	}
	return j.timed(j.subject, fireTime, func() error {
		var writer errgroup.Group
		writer.Go(func() error { return j.other.Pipeline(j.ctx, j.n, onChildren(raw.Request{Op: wire.OpSetData}), nil) })
		var err error
		for i := 0; i < j.n && err == nil; i++ {
			err = awaitEvent(j.session, wire.EventDataChanged, watch(i).Path)
		}
		return errors.Join(err, writer.Wait())
	})
}

func deepPath(j *job) error {
	const level = "/level"
	deepest := strings.Repeat(level, j.n)
	if err := j.phase(createTime, j.n, func(i int) raw.Request {
		return raw.Request{Op: wire.OpCreate, Path: deepest[:(i+1)*len(level)]}
	}); err != nil {
		return err
	}
	return j.phase(useTime, scaled(j.trial, 20_000), func(i int) raw.Request {
		return raw.Request{Op: []wire.Op{wire.OpSetData, wire.OpGetData}[i%2], Path: deepest}
	})
}
