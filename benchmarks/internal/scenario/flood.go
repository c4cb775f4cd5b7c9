package scenario

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/zabra/zabra/benchmarks/internal/load"
	"github.com/zabra/zabra/benchmarks/internal/raw"
	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/wire"
)

// torrent is one request sent over and over, with no regard for replies.
type torrent struct {
	variant string
	request raw.Request
	count   int
	deafFor time.Duration // How long it reads nothing.
}

func flood(t *trial) {
	const gigabyte, small, large = 1 << 30, 1 << 10, 1_000_000
	node := raw.Request{Op: wire.OpCreate, Path: "/flood", Data: load.AppendValue(nil, large, 0, 1)}
	torrents := []torrent{
		{writeFlood, raw.Request{Op: wire.OpSetData, Path: node.Path, Data: node.Data[:small]}, scaled(t, gigabyte/small), 0},
		{readFlood, raw.Request{Op: wire.OpGetData, Path: node.Path}, scaled(t, gigabyte/large), t.Round},
	}
	t.alternate(t.contenders(""), func(c *contender) error {
		for _, stream := range torrents {
			// No warm-up: its garbage would hide some of the growth.
			if err := t.onFresh(c, testbed.Options{}, func() error { return t.withstand(c, node, stream) }); err != nil {
				return fmt.Errorf("%s: %w", stream.variant, err)
			}
		}
		return nil
	})
}

func (t *trial) withstand(c *contender, create raw.Request, stream torrent) (err error) {
	if c.data, err = t.fill(c, usualNodes, perParent); err != nil {
		return err
	}
	session, err := c.servers.Open(t.ctx, 0)
	if err != nil {
		return err
	}
	defer session.End()
	if _, err := session.Call(create); err != nil {
		return err
	}
	subject, before := c.as(stream.variant), c.usage().RSS
	var peak int64
	bystander := shape(1, 1, 10)
	bystander.Rate = 500
	result, err := t.beside(c, bystander, func() (err error) {
		peak, err = peakRSS(c.members()[0], func() error {
			return t.timed(subject, duration("time until all is answered"), func() error { return t.pour(session, stream) })
		})
		return err
	})
	if err == nil {
		t.record(subject, rssGrowth, float64(peak-before))
		t.recordTime(subject, duration("bystander's median latency"), result.Percentile(50))
		t.recordTime(subject, bystanderP99, result.Percentile(99))
	}
	return err
}

// pour sends the whole torrent, held back by nothing but TCP, and demands every reply.
func (t *trial) pour(session *raw.Session, stream torrent) error {
	const xid, perWrite = 1, 256
	frame := stream.request.Append(nil, xid)
	chunk := bytes.Repeat(frame, perWrite)
	session.Wait(time.Hour) // The scenario's time limit is shorter.
	var sender errgroup.Group
	sender.Go(func() (err error) {
		for left := stream.count; left > 0 && err == nil; left -= perWrite {
			_, err = session.Write(chunk[:min(left, perWrite)*len(frame)])
		}
		return err
	})
	t.sleep(stream.deafFor)
	for i := range stream.count {
		if reply, err := session.Receive(xid); err != nil || reply.Code != wire.OK {
			session.Close()
			return errors.Join(fmt.Errorf("only %d of %d were answered", i, stream.count), err, reply.Err(), sender.Wait())
		}
	}
	return sender.Wait()
}
