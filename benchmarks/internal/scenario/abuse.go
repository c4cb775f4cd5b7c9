package scenario

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/zabra/zabra/benchmarks/internal/load"
	"github.com/zabra/zabra/benchmarks/internal/raw"
	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/wire"
)

// abuse is one way in which a buggy client can treat a server.
type abuse struct {
	name string
	// commit returns when ctx ends, or when it has done its worst.
	commit func(ctx context.Context, a *abuser) error
}

var (
	floodOfWrites   = abuse{"a flood of writes", overwrite(1 << 10)}
	largeOverwrites = abuse{"overwrites of 1 MB", overwrite(1_000_000)}
	deafWatchers    = abuse{"50 watchers that never read", writeUnderDeafWatchers}
	manyWatchers    = abuse{"500 recursive watchers", writeUnderManyWatchers}
	hugeListings    = abuse{"60 listings of a million", listWithoutReading}
	hugeQuota       = abuse{"a quota on a million nodes", setQuota}
	leak            = abuse{"leaked connections", leakConnections}
	endlessCreates  = abuse{"creates without end", createWithoutEnd}
)

// abuser is what an abuse has to work with.
type abuser struct {
	*trial
	victim  *contender
	session *raw.Session
	// began tells that the preparations are over, and starts the bystander and the clock.
	began  func()
	others []io.Closer
}

// underAbuse measures a bystander beside each abuse, on the stage's servers. They do
// not alternate, since one that is still working off an abuse would delay the other's bystander.
func underAbuse(nodes tree, list ...abuse) func(*trial) {
	return func(t *trial) {
		views := t.plantAll(t.cast, nodes)
		for victim := range slices.Chunk(t.cast, 1) {
			for _, each := range list {
				t.alternate(victim, func(c *contender) error { return t.suffer(c, views[c], each) })
			}
		}
	}
}

// scarcity is underAbuse for servers that are short of something, and so start anew in each round.
func scarcity(t *trial) {
	t.alternate(t.contenders(""), func(c *contender) error {
		options := testbed.Options{Wrapper: []string{"prlimit", "--nofile=256", "--"}, Env: []string{"GOMEMLIMIT=256MiB"}}
		return t.onFresh(c, options, func() (err error) {
			if c.data, err = t.fill(c, usualNodes, perParent); err != nil {
				return err
			}
			if _, err := t.load(c, shape(18, 64, 50), t.warmUp(c, 2*rehearsal)); err != nil {
				return err
			}
			return errors.Join(t.suffer(c, c, endlessCreates), t.suffer(c, c, leak))
		})
	})
}

func (t *trial) suffer(c, view *contender, harm abuse) error {
	sessions, err := c.servers.OpenMany(t.ctx, 2)
	if err != nil {
		return err
	}
	a := &abuser{trial: t, victim: view, session: sessions[0]}
	defer func() {
		for _, other := range a.others {
			other.Close()
		}
		raw.EndAll(sessions)
	}()

	ctx, stop := context.WithCancel(t.ctx)
	defer stop()
	measured := func() error { return nil }
	a.began = func() {
		result := make(chan error, 1)
		measured = func() error { return <-result }
		go func() {
			defer stop()
			bystander := shape(1, 1, 10)
			bystander.Rate, bystander.Duration = 500, 2*t.Round
			figures, err := load.RunOn(ctx, sessions[1:], c.data, bystander)
			if err == nil {
				t.recordTime(c.as(harm.name), bystanderMedian, figures.Percentile(50))
				t.recordTime(c.as(harm.name), bystanderP99, figures.Percentile(99))
				t.recordTime(c.as(harm.name), bystanderLongest, figures.Percentile(100))
			}
			result <- err
		}()
	}
	if err = harm.commit(ctx, a); errors.Is(err, context.Canceled) {
		err = nil
	}
	stop()
	if err = errors.Join(err, measured()); err != nil {
		return fmt.Errorf("%s: %w", harm.name, err)
	}
	return nil
}

// withoutEnd is more requests than any server answers in a round.
const withoutEnd = 1 << 30

// ownNode creates one with a path of 200 bytes, and returns a write to it.
func (a *abuser) ownNode(size int) (raw.Request, error) {
	path := fmt.Sprint("/abuse", time.Now().UnixNano(), strings.Repeat("x", 175))
	_, err := a.session.Call(raw.Request{Op: wire.OpCreate, Path: path})
	return raw.Request{Op: wire.OpSetData, Path: path, Data: load.AppendValue(nil, size, 0, 1)}, err
}

func overwrite(size int) func(context.Context, *abuser) error {
	return func(ctx context.Context, a *abuser) error {
		request, err := a.ownNode(size)
		if err != nil {
			return err
		}
		a.began()
		return a.pour(ctx, a.session, torrent{request: request, count: withoutEnd})
	}
}

// accomplices opens sessions that each send one request and await its reply.
func (a *abuser) accomplices(count int, first raw.Request) ([]*raw.Session, error) {
	sessions, err := a.victim.servers.OpenMany(a.ctx, count)
	for _, s := range sessions {
		a.others = append(a.others, s)
		if err == nil {
			_, err = s.Call(first)
		}
	}
	return sessions, err
}

func writeUnderDeafWatchers(ctx context.Context, a *abuser) error {
	request, err := a.ownNode(valueSize)
	if err != nil {
		return err
	}
	if _, err := a.accomplices(50, raw.Request{Op: wire.OpAddWatch, Path: request.Path}); err != nil {
		return err
	}
	a.began()
	return a.session.Pipeline(ctx, scaled(a.trial, 120_000), func(int) raw.Request { return request }, nil)
}

func writeUnderManyWatchers(ctx context.Context, a *abuser) error {
	const perSecond = 3000
	data := a.dataset(tree{nodes: 100, perParent: 100, valueSize: valueSize})
	if err := data.Create(a.ctx, a.victim.servers); err != nil {
		return err
	}
	watchers, err := a.accomplices(500, raw.Request{Op: wire.OpAddWatch, Path: data.Root()})
	if err != nil {
		return err
	}
	var reading sync.WaitGroup
	defer reading.Wait()
	for _, w := range watchers {
		defer w.Close()
		reading.Go(func() { _, _ = io.Copy(io.Discard, w) }) // It ends with the connection.
	}
	a.began()
	_, err = load.RunOn(ctx, []*raw.Session{a.session}, data, load.Spec{Depth: 1, Mix: load.Writes(100), Rate: perSecond, Duration: time.Hour})
	return err
}

// listWithoutReading has each listing follow a change, so that no cache has the answer.
func listWithoutReading(ctx context.Context, a *abuser) error {
	parent := a.victim.data.Parent(0)
	listers, err := a.accomplices(60, raw.Request{Op: wire.OpExists, Path: parent})
	if err != nil {
		return err
	}
	v := visitor{data: a.victim.data}
	if _, err := a.session.Call(v.turn()); err != nil {
		return err
	}
	a.began()
	for _, s := range listers {
		if _, err := s.Write(raw.Request{Op: wire.OpGetChildren, Path: parent}.Append(nil, 1)); err != nil {
			return err
		}
	}
	<-ctx.Done()
	return nil
}

// setQuota sets one as zkCli does, and removes it, over and over.
func setQuota(ctx context.Context, a *abuser) error {
	dir := "/zookeeper/quota" + a.victim.data.Root()
	nodes := []raw.Request{
		{Op: wire.OpCreate, Path: dir},
		{Op: wire.OpCreate, Path: dir + "/zookeeper_limits", Data: []byte("count=-1,bytes=-1")},
		{Op: wire.OpCreate, Path: dir + "/zookeeper_stats", Data: []byte("count=0,bytes=0")},
	}
	requests := slices.Clone(nodes)
	for _, node := range slices.Backward(nodes) {
		requests = append(requests, raw.Request{Op: wire.OpDelete, Path: node.Path})
	}
	for a.began(); ctx.Err() == nil; {
		for _, request := range requests {
			if _, err := a.session.Call(request); err != nil {
				return err
			}
		}
	}
	return nil
}

func leakConnections(ctx context.Context, a *abuser) error {
	hello := wire.AppendConnectRequest(nil, &wire.Handshake{Timeout: raw.Timeout, Password: make([]byte, wire.PasswordSize)})
	var dialer net.Dialer
	a.began()
	for tick := time.Tick(time.Millisecond); ctx.Err() == nil; <-tick {
		// A server may refuse them in any way that it likes.
		if conn, err := dialer.DialContext(ctx, "tcp", a.victim.servers.Addresses[0]); err == nil {
			a.others = append(a.others, conn)
			_, _ = conn.Write(hello)
		}
	}
	return nil
}

func createWithoutEnd(ctx context.Context, a *abuser) error {
	request, err := a.ownNode(1 << 10)
	if err != nil {
		return err
	}
	request.Op, request.Path, request.Mode = wire.OpCreate, request.Path+"/", wire.ModeSequential
	a.began()
	return a.session.Pipeline(ctx, withoutEnd, func(int) raw.Request { return request }, func(int, *raw.Reply) error { return nil })
}
