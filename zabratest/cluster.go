// Package zabratest runs real Zabra servers inside a Go test.
//
//	func TestSomething(t *testing.T) {
//		cluster := zabratest.Start(t) // or StartEnsemble, for three servers
//		c := cluster.Connect(t)       // or give cluster.Addr() to any ZooKeeper client
//		...
//	}
//
// The servers listen on free loopback ports and keep their data in a temporary
// directory. A test can expire a session, cut a connection, and stop and
// restart a member. With [StartProxied] it can also pause members and partition them.
//
// Unlike a default server, these have no HTTP port and no limit on connections,
// and their tickTime is 100 ms, so that a session may be as short as 200 ms.
package zabratest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zabra/zabra/engine"
	"github.com/zabra/zabra/internal/rig/ports"
	"github.com/zabra/zabra/wire"
)

const pollInterval = 2 * time.Millisecond

// Options describes a cluster. The zero value is one silent server.
type Options struct {
	// Size is the number of servers. One is standalone.
	Size int
	// Settings holds zoo.cfg keys for every server.
	Settings map[string]string
	// Logger hears from every server.
	Logger *slog.Logger
	// Proxied puts a proxy on every link, for [Cluster.Partition] and
	// [Member.Pause]. Such a cluster cannot have reconfigEnabled.
	Proxied bool
}

// Cluster is a standalone server or an ensemble. It is safe for concurrent use.
type Cluster struct {
	members []*Member
	dir     string
	network network
}

// New starts a cluster and waits until every member serves. It is for examples
// and TestMain, where there is no test to clean up: the caller must Close it.
func New(ctx context.Context, options Options) (*Cluster, error) {
	if options.Size < 0 {
		return nil, fmt.Errorf("a cluster cannot have %d servers", options.Size)
	}
	dir, err := os.MkdirTemp("", "zabratest")
	if err != nil {
		return nil, err
	}
	c := &Cluster{dir: dir}
	if err := c.start(ctx, options); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context, options Options) error {
	for i := range max(options.Size, 1) {
		block, err := ports.Reserve()
		if err != nil {
			return err
		}
		c.members = append(c.members, &Member{id: wire.ServerID(i + 1), ports: block, network: &c.network})
	}
	if options.Proxied {
		if err := c.network.interpose(c.members, options.Settings); err != nil {
			return err
		}
	}
	for _, m := range c.members {
		m.config = c.configure(m, options)
		if err := m.Start(); err != nil {
			return err
		}
	}
	return c.WaitReady(ctx)
}

func (c *Cluster) configure(m *Member, options Options) engine.Config {
	settings := map[string]string{
		"dataDir":    filepath.Join(c.dir, fmt.Sprint(m.id)),
		"clientPort": strconv.Itoa(m.ports.Port(clientPort)), "clientPortAddress": "127.0.0.1",
		"admin.enableServer": "false", "maxClientCnxns": "0",
		"tickTime": "100", "initLimit": "200", "syncLimit": "100", "maxSessionTimeout": "40000",
	}
	if len(c.members) > 1 {
		settings["zabra.myid"] = fmt.Sprint(m.id)
		for _, other := range c.members {
			settings[fmt.Sprint("server.", other.id)] = fmt.Sprintf("%s:%d;%s",
				c.network.address(route{m, other}, quorumPort), other.ports.Port(electionPort), ports.Address(other.ports.Port(clientPort)))
		}
	}
	maps.Copy(settings, options.Settings)
	logger := slog.New(slog.DiscardHandler)
	if options.Logger != nil {
		logger = options.Logger.With("member", m.id)
	}
	return engine.Config{Settings: settings, Logger: logger}
}

// Addr returns the connect string, which lists every member.
func (c *Cluster) Addr() string {
	addrs := make([]string, len(c.members))
	for i, m := range c.members {
		addrs[i] = m.Addr()
	}
	return strings.Join(addrs, ",")
}

// Members returns the servers, running or not, in order of their ids.
func (c *Cluster) Members() []*Member { return slices.Clone(c.members) }

// WaitReady waits until every running member serves.
func (c *Cluster) WaitReady(ctx context.Context) error {
	for _, m := range c.members {
		if server := m.server.Load(); server != nil {
			if err := server.WaitReady(ctx); err != nil {
				return fmt.Errorf("member %d: %w", m.id, err)
			}
		}
	}
	return nil
}

// Leader waits until a member leads. A standalone server counts as leading,
// and a member that is paused or cut off from a majority does not.
func (c *Cluster) Leader(ctx context.Context) (*Member, error) {
	m, _, err := c.leader(ctx)
	return m, err
}

func (c *Cluster) leader(ctx context.Context) (*Member, *engine.Server, error) {
	for {
		for _, m := range c.members {
			if server := m.server.Load(); server != nil && c.network.hasMajority(m) && slices.Contains([]string{"leader", "standalone"}, server.Mode()) {
				return m, server, nil
			}
		}
		select {
		case <-time.After(pollInterval):
		case <-ctx.Done():
			return nil, nil, fmt.Errorf("no member leads: %w", ctx.Err())
		}
	}
}

// Expire ends a session as its timeout would. Its ephemeral nodes go, and its
// client finds out when it reconnects.
func (c *Cluster) Expire(ctx context.Context, session wire.SessionID) error {
	_, server, err := c.leader(ctx)
	if err != nil {
		return err
	}
	return server.ExpireSession(ctx, session)
}

// Disconnect cuts a session's connection, and fails if it has none. The session lives on.
func (c *Cluster) Disconnect(session wire.SessionID) error {
	for _, m := range c.members {
		if server := m.server.Load(); server != nil && server.DropConnection(session) {
			return nil
		}
	}
	return fmt.Errorf("session %v has no connection", session)
}

// Close stops the servers for good, and deletes their data.
func (c *Cluster) Close() (err error) {
	c.network.restore() // A leader would wait to hand over.
	for _, m := range c.members {
		err = errors.Join(err, m.retire())
	}
	c.network.close()
	return errors.Join(err, os.RemoveAll(c.dir))
}
