package zabratest

import (
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/zabra/zabra/engine"
	"github.com/zabra/zabra/internal/rig/ports"
	"github.com/zabra/zabra/wire"
)

// The uses of a member's block of ports.
const (
	clientPort = iota
	quorumPort
	electionPort
)

// Member is one server of a cluster. It keeps its address and its data when it
// stops. It is safe for concurrent use.
type Member struct {
	id      wire.ServerID
	ports   ports.Block
	config  engine.Config
	network *network

	mu      sync.Mutex                    // held while it starts or stops
	server  atomic.Pointer[engine.Server] // nil while stopped
	retired bool
}

// ID returns the member's server id. Ids count from 1.
func (m *Member) ID() wire.ServerID { return m.id }

// Addr returns the host:port at which this member serves clients.
func (m *Member) Addr() string { return m.network.address(route{to: m}, clientPort) }

// Start starts a stopped member. It does not wait for a quorum, which may need
// other members to start: [Cluster.WaitReady] does.
func (m *Member) Start() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.retired {
		return engine.ErrClosed
	}
	if m.server.Load() != nil {
		return nil
	}
	server, err := engine.Start(m.config)
	if err != nil {
		return fmt.Errorf("member %d: %w", m.id, err)
	}
	m.server.Store(server)
	return nil
}

// Stop shuts the member down, if it is running. A leader hands over first.
func (m *Member) Stop() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if server := m.server.Swap(nil); server != nil {
		return server.Close()
	}
	return nil
}

func (m *Member) retire() error {
	m.mu.Lock()
	m.retired = true
	m.mu.Unlock()
	defer m.ports.Release()
	return m.Stop()
}
