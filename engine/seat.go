package engine

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/zabra/zabra/internal/peer"
	"github.com/zabra/zabra/internal/replica"
	"github.com/zabra/zabra/internal/store"
	"github.com/zabra/zabra/internal/zookeeper/apache"
	"github.com/zabra/zabra/internal/zookeeper/quorum"
	"github.com/zabra/zabra/wire"
)

// followsZooKeeper reports whether the setting is on, and the cut-over not yet complete.
func (s *Server) followsZooKeeper() bool {
	return s.config.Ensemble.Follow && !s.config.Ensemble.Standalone() && !s.isFounded()
}

func (s *Server) isFounded() bool {
	state, _ := store.ReadState(s.storeOptions()) // Opening the store reports its faults.
	return state.Ensemble != 0
}

// planSeat makes the checks that need no socket, and returns ZooKeeper's directory if this member is to follow.
func (s *Server) planSeat(options *replica.Options) (*apache.Directory, error) {
	dir := apache.At(s.config.Storage.DataDir)
	if !s.followsZooKeeper() {
		options.MustHaveLeft = dir.Sealed()
		return nil, nil
	}
	if auth := s.security.peerSASL; auth != nil && auth.Kerberos {
		return nil, errors.New("zabra.migration.follow: a seat cannot authenticate to ZooKeeper's servers with Kerberos; move in with a stop")
	}
	return dir, nil
}

// takeSeat binds the election port, and seals ZooKeeper's files before the member can acknowledge anything.
func (s *Server) takeSeat(dir *apache.Directory, network *peer.Network, options *replica.Options) (closeLinks func(), _ error) {
	e, p := s.config.Ensemble, s.peerOptions()
	links, err := quorum.Listen(quorum.Options{
		ID: e.ID, Members: e.Members, ListenOnAllIPs: e.ListenOnAllIPs, WildcardIsIPv4: p.WildcardIsIPv4,
		HandshakeTimeout: e.SyncTimeout, Silence: e.InitTimeout,
		TLS: p.TLS, AcceptPlaintext: p.AcceptPlaintext, DialPlaintext: p.DialPlaintext, Auth: p.Auth,
		Read: apache.Options{TTL353: s.config.Storage.Emulate353TTL, Warn: func(text string) { s.logger.Warn(text) }}, Logger: s.logger,
	})
	if err != nil {
		return nil, err
	}
	if self, _ := e.Members.Find(e.ID); !self.Observer {
		if err := dir.Seal(); err != nil {
			links.Close()
			return nil, fmt.Errorf("cannot seal ZooKeeper's files: %w", err)
		}
	}
	s.seated.Store(true)
	options.Migration = &replica.Migration{Links: links, Founded: network.Founded, Left: func() {
		s.seated.Store(false)
		network.Activate()
	}}
	return links.Close, nil
}

// password is one that ZooKeeper's servers take too, until the cut-over.
func (s *Server) password(id wire.SessionID) (password [wire.PasswordSize]byte) {
	if s.seated.Load() {
		return apache.Password(id)
	}
	rand.Read(password[:])
	return password
}

// warnOfZooKeeper looks for an open election port, which a Zabra has only while it follows ZooKeeper.
func (s *Server) warnOfZooKeeper() {
	const patience = 200 * time.Millisecond
	for _, m := range s.config.Ensemble.Members.Voters() {
		if m.ID == s.config.Ensemble.ID {
			continue
		}
		if socket, err := net.DialTimeout("tcp", m.Peers[0].ElectionAddr(), patience); err == nil {
			socket.Close()
			s.logger.Warn("ZooKeeper seems to run on a peer: stop it or, to replace the servers one at a time, restart this one with zabra.migration.follow=true", "peer", m.ID)
			return
		}
	}
}
