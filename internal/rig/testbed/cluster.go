// Package testbed runs real server processes on loopback, for tests and
// benchmarks: Zabra, built from this module, or Apache ZooKeeper.
//
//	c, err := testbed.Start(ctx, testbed.Options{Voters: 3})
//	defer c.Close()
//	leader, err := c.Leader(ctx)
//	leader.Kill()
//
// It also has a Proxy that breaks connections, and a Conn that speaks the client
// protocol frame by frame. Everything that waits ends when its context does, or
// after Patience if the context has no deadline. On Linux, servers die with the
// program that started them. One goroutine at a time may change a Cluster or
// start and stop a Server; asking them questions is safe from any.
package testbed

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/zabra/zabra/wire"
)

// Patience bounds a wait that has no deadline of its own. It is long because a
// loaded machine is slow, not because anything should take that long.
const Patience = 90 * time.Second

// Kind is a server implementation.
type Kind int

// The servers that can be run.
const (
	Zabra Kind = iota
	ZooKeeper
)

func (k Kind) String() string { return [...]string{"Zabra", "ZooKeeper"}[k] }

// Options describes a cluster. The zero value is a standalone Zabra.
type Options struct {
	Kind Kind
	// Voters is the size of the ensemble; 0 and 1 mean standalone.
	Voters, Observers int
	// Dir holds configuration, data and logs. By default it is a temporary
	// directory, which Close removes.
	Dir string
	// Settings are zoo.cfg keys. They replace the defaults (tickTime=2000,
	// initLimit=10, syncLimit=5, every four-letter word, no connection limit, no
	// AdminServer), and an empty value leaves a key out.
	Settings map[string]string
	// Properties are Java properties, given to either kind as -Dkey=value.
	Properties map[string]string
	// Binary is the Zabra to run, in place of ServerBinary.
	Binary string
	// ClassPath is the ZooKeeper to run, in place of ZooKeeperClassPath.
	ClassPath string
	// Args are further flags for Zabra, and JVMFlags for ZooKeeper.
	Args, JVMFlags []string
	// Env is added to the environment, as "KEY=value".
	Env []string
	// FullSpeed gives ZooKeeper a stock JVM without logging, for benchmarks.
	// Otherwise its JVM is tuned to start cheaply.
	FullSpeed bool
	// Wrapper is a command that is given the server's command line. It must become
	// the server, as "strace -D" and "prlimit" do, so that signals reach it.
	Wrapper []string
	// Proxied routes traffic between members through proxies, for Partition and Link.
	Proxied bool
	// Latency is how long traffic between Proxied members takes, each way.
	Latency time.Duration
	// FlushDelay slows a server's flushes, as WithSlowFlushes does.
	FlushDelay time.Duration
}

// Cluster is a standalone server or an ensemble.
type Cluster struct {
	// Servers is in order of id, from 1, with voters before observers.
	Servers []*Server

	options Options
	ownsDir bool
	proxies map[route][]*Proxy
}

// Start starts a cluster and waits until every server is serving.
func Start(ctx context.Context, options Options) (*Cluster, error) {
	c, err := New(options)
	if err != nil {
		return nil, err
	}
	if err := c.Start(ctx); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// New reserves a cluster's ports and directories, and starts no server.
func New(options Options) (*Cluster, error) {
	c := &Cluster{options: options, ownsDir: options.Dir == "", proxies: map[route][]*Proxy{}}
	if c.ownsDir {
		dir, err := os.MkdirTemp("", "zabra-testbed-")
		if err != nil {
			return nil, err
		}
		c.options.Dir = dir
	}
	voters := max(options.Voters, 1)
	for i := range voters + options.Observers {
		s, err := c.Add()
		if err != nil {
			return nil, errors.Join(err, c.Close())
		}
		s.Observer = i >= voters
	}
	return c, nil
}

// Add makes one more voter, not yet started. Other servers list it in their
// zoo.cfg from their next start.
func (c *Cluster) Add() (*Server, error) {
	s, err := newServer(c, wire.ServerID(len(c.Servers)+1))
	if err != nil {
		return nil, err
	}
	c.Servers = append(c.Servers, s)
	if c.options.Proxied {
		err = c.interpose(s)
	}
	return s, err
}

// Start starts the servers that are not running, and waits until all are serving.
func (c *Cluster) Start(ctx context.Context) error {
	for _, s := range c.Servers {
		if !s.Running() {
			if err := s.Start(); err != nil {
				return err
			}
		}
	}
	for _, s := range c.Servers {
		if err := s.WaitServing(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Addrs returns every server's client address.
func (c *Cluster) Addrs() []string {
	addrs := make([]string, len(c.Servers))
	for i, s := range c.Servers {
		addrs[i] = s.Addr
	}
	return addrs
}

// Leader waits until exactly one server that is neither stopped nor paused says
// that it leads, or is standalone.
func (c *Cluster) Leader(ctx context.Context) (leader *Server, err error) {
	err = Await(ctx, func() error {
		var leaders []*Server
		for _, s := range c.Servers {
			if !s.Running() || s.paused.Load() {
				continue
			}
			if mode := s.Mode(); mode == "leader" || mode == "standalone" {
				leaders = append(leaders, s)
			}
		}
		if len(leaders) != 1 {
			return fmt.Errorf("want one leader, have %v", leaders)
		}
		leader = leaders[0]
		return nil
	})
	return leader, err
}

// Others returns every server but s.
func (c *Cluster) Others(s *Server) []*Server {
	var others []*Server
	for _, other := range c.Servers {
		if other != s {
			others = append(others, other)
		}
	}
	return others
}

// Close kills the servers and frees their ports.
func (c *Cluster) Close() error {
	for _, s := range c.Servers {
		s.Kill()
		s.ports.Release()
	}
	c.eachProxy(func(_ route, p *Proxy) { p.Close() })
	if c.ownsDir {
		return os.RemoveAll(c.options.Dir)
	}
	return nil
}

// Await polls until condition returns nil. If time runs out first, the error
// includes the condition's last.
func Await(ctx context.Context, condition func() error) error {
	if _, bounded := ctx.Deadline(); !bounded {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, Patience)
		defer cancel()
	}
	for {
		err := condition()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", ctx.Err(), err)
		case <-time.After(10 * time.Millisecond):
		}
	}
}
