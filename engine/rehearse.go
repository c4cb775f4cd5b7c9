package engine

import (
	"errors"
	"fmt"

	"github.com/zabra/zabra/internal/admin"
	"github.com/zabra/zabra/internal/peer"
	"github.com/zabra/zabra/internal/sockets"
	"github.com/zabra/zabra/internal/vfs"
)

// Rehearse goes through Start up to the point of serving, and returns its error or
// a sentence about the data. It logs what Start would, and needs as much memory.
//
// It writes no file, takes no lock and binds no port, so it may run beside the
// server that is to be replaced. It supposes that the ports will be free.
func Rehearse(c Config) (data string, err error) {
	// A running server may purge or roll its files meanwhile. A real fault is met again.
	const attempts = 4
	var previous string
	for range attempts {
		if data, err = rehearseOnce(c); err == nil || err.Error() == previous {
			break
		}
		previous = err.Error()
	}
	return data, err
}

func rehearseOnce(c Config) (data string, err error) {
	s := newServer(c)
	s.ports.plain, s.rehearsal = nil, vfs.NewRehearsal()
	defer s.shutDown() //nolint:errcheck // Nothing that it would save is real.
	if err := s.configure(c); err != nil {
		return "", err
	}
	if err := s.planAddresses(c); err != nil {
		return "", err
	}
	imported, err := s.open()
	if errors.Is(err, vfs.ErrLocked) {
		return "not read, because a running Zabra or zabractl holds it", nil
	} else if err != nil {
		return "", err
	}
	source, counts := "to be served from", s.hub.Tree().Counts()
	if imported {
		source = "to be imported from ZooKeeper's files in"
	}
	return fmt.Sprintf("%d nodes and %d sessions, %s %s", counts.Nodes, counts.Sessions, source, s.config.Storage.DataDir), nil
}

// planAddresses stands in for binding them.
func (s *Server) planAddresses(c Config) error {
	var plan sockets.Plan
	clients := []string{s.config.Clients.SecureAddr}
	if c.Listener == nil {
		clients = append(clients, s.config.Clients.Addr)
	}
	for _, addr := range clients {
		if addr == "" {
			continue
		}
		if err := plan.Add(addr); err != nil {
			return fmt.Errorf("cannot serve clients: %w", err)
		}
	}
	if err := admin.Plan(s.config, &plan); err != nil || s.config.Ensemble.Standalone() {
		return err
	}
	return peer.Plan(s.peerOptions(), &plan)
}
