package scenario

import (
	"bytes"
	"context"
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
			return t.timed(subject, duration("time until all is answered"), func() error { return t.pour(t.ctx, session, stream) })
		})
		return err
	})
	if err == nil {
		t.record(subject, rssGrowth, float64(peak-before))
		t.recordTime(subject, bystanderMedian, result.Percentile(50))
		t.recordTime(subject, bystanderP99, result.Percentile(99))
	}
	return err
}

// pour sends the torrent, held back by nothing but TCP, and demands every reply. It stops early when ctx ends.
func (t *trial) pour(ctx context.Context, session *raw.Session, stream torrent) error {
	const xid, chunkBytes = 1, 256 << 10
	frame := stream.request.Append(nil, xid)
	perWrite := 1 + chunkBytes/len(frame)
	chunk := bytes.Repeat(frame, perWrite)
	session.Wait(time.Hour) // The scenario's time limit is shorter.
	var sender errgroup.Group
	sent := 0
	sender.Go(func() (err error) {
		for sent < stream.count && err == nil && ctx.Err() == nil {
			n := min(stream.count-sent, perWrite)
			_, err = session.Write(chunk[:n*len(frame)])
			sent += n
		}
		if err == nil {
			_, err = session.Write(raw.Request{Op: wire.OpSync, Path: "/"}.Append(nil, xid+1))
		}
		return err
	})
	t.sleep(stream.deafFor)
	for answered := 0; ; answered++ {
		var reply raw.Reply
		frame, err := session.Frames.Next()
		if reply.Parse(frame); err != nil || reply.Code != wire.OK {
			session.Close()
			return errors.Join(fmt.Errorf("only %d were answered", answered), err, reply.Err(), sender.Wait())
		}
		if reply.Xid == xid {
			continue
		}
		if err := sender.Wait(); err != nil || answered == sent {
			return err
		}
		return fmt.Errorf("%d of %d were answered", answered, sent)
	}
}
