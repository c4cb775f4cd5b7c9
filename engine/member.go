package engine

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/zabra/zabra/internal/conn"
	"github.com/zabra/zabra/internal/peer"
	"github.com/zabra/zabra/internal/prepare"
	"github.com/zabra/zabra/internal/replica"
	"github.com/zabra/zabra/internal/store"
	"github.com/zabra/zabra/internal/zookeeper/apache"
	membership "github.com/zabra/zabra/internal/zookeeper/member"
	"github.com/zabra/zabra/internal/zookeeper/migrate"
	"github.com/zabra/zabra/snapshot"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// member is the replica and its links to the others.
type member struct {
	replica *replica.Replica
	// stop may be called again, and then gives the same result.
	stop func() error
}

func (s *Server) replica() *replica.Replica { return s.member.Load().replica }

// currentReplica is the hub's way to whichever replica is running.
type currentReplica struct{ s *Server }

func (c currentReplica) Submit(requests []byte) { c.s.replica().Submit(requests) }
func (c currentReplica) Wake()                  { c.s.replica().Wake() }
func (c currentReplica) Sync() uint64           { return c.s.replica().Sync() }

// clients passes the replica's reports to the hub, and some to others too.
type clients struct {
	*conn.Hub
	s *Server
}

func (c clients) Serving(serving bool) {
	c.Hub.Serving(serving)
	c.s.ready.set(serving)
}

func (c clients) Applied(txn *tree.Txn, outcomes []tree.Outcome) {
	c.Hub.Applied(txn, outcomes)
	c.s.monitor.Applied(txn)
}

func (s *Server) storeOptions() store.Options {
	c := s.config.Storage
	return store.Options{
		FS: s.rehearsal, DataDir: c.DataDir, LogDir: c.LogDir, SegmentSize: c.SegmentSize, SmallBatch: c.SmallBatch, NoSync: !c.Sync,
		Codec: snapshot.NewCodec(c.ZstdLevel), KeepSnapshots: c.KeepSnapshots, KeepChosen: c.KeepChosen, KeepAll: c.KeepAll, Logger: s.logger,
	}
}

func (s *Server) importZooKeeper(handover *store.Handover) (imported bool, _ error) {
	c, options := s.config.Storage, s.storeOptions()
	options.Handover = handover
	return migrate.Import(context.Background(), migrate.ImportOptions{
		Store: options, Read: apache.Options{TrustEmpty: c.TrustEmptySnapshot, TTL353: c.Emulate353TTL, AcceptMismatch: c.AcceptDigestMismatch},
		Prefer: migrate.Side(c.Prefer), PreferSetting: "zabra.migration.prefer", MismatchSetting: "zabra.migration.acceptDigestMismatch",
		HasPeers: len(s.config.Ensemble.Members.Members) > 1, Logger: s.logger,
	})
}

func (s *Server) replicaOptions() replica.Options {
	c := s.config
	hooks := s.monitor.Hooks()
	hooks.MembersChanged, hooks.DiskFull = s.membersChanged, s.hub.DiskFull
	return replica.Options{
		ID: c.Ensemble.ID, Members: c.Ensemble.Members,
		Reconfig: c.Ensemble.Reconfig, MinVoters: c.Ensemble.MinVoters, ForceVote: c.Ensemble.ForceVote,
		MaxLevel: c.Ensemble.MaxLevel, MemoryLimit: c.Limits.Memory, Leases: s.leases,
		Clients: clients{s.hub, s}, Store: s.storeOptions(), Logger: s.logger, Hooks: hooks, Answer: s.monitor.Answer,
		Prepare: prepare.Options{
			Auth: s.security.schemes, TTL: c.Nodes.TTL, EnforceQuota: c.Nodes.EnforceQuota,
			MaxNeverUsed: c.Nodes.ReapUnusedAfter, Logger: s.logger,
		},
		Tick: c.Sessions.Tick, InitTimeout: c.Ensemble.InitTimeout, SyncTimeout: c.Ensemble.SyncTimeout,
		FlushDelay: c.Storage.FlushDelay, MaxBatch: c.Storage.MaxBatch, SlowFlush: c.Storage.SlowFlush,
		SnapCount: c.Storage.SnapCount, ScrubInterval: c.Storage.ScrubInterval, SnapBytes: c.Storage.SnapBytes, KeepAll: c.Storage.KeepAll,
		ReapInterval: c.Nodes.ReapInterval, ReapPerMinute: c.Nodes.ReapPerMinute,
	}
}

func (s *Server) peerOptions() peer.Options {
	e := s.config.Ensemble
	options := peer.Options{
		ID: e.ID, Level: e.MaxLevel, Members: e.Members, ListenOnAllIPs: e.ListenOnAllIPs, WildcardIsIPv4: s.config.WildcardIsIPv4,
		AcceptUnlisted: e.Reconfig, // A joiner links before it is a member.
		Heartbeat:      e.Heartbeat, Timeout: e.PeerTimeout, StreamTimeout: e.InitTimeout,
		MaxHandshakes: s.descriptors.PeerHandshakes, Auth: s.security.peerSASL, Logger: s.logger,
	}
	if peersUseTLS(s.config) {
		options.TLS, options.AcceptPlaintext, options.DialPlaintext = s.security.peerTLS, e.PortUnification, !e.UseTLS
	}
	return options
}

func (s *Server) startMember(imported *store.Handover) error {
	options := s.replicaOptions()
	options.Store.Handover = imported
	if s.past != nil {
		options.Store.Heir = s.past
	}
	closeNetwork := func() error { return nil }
	zooKeeperDir, err := s.planSeat(&options)
	if err != nil {
		return err
	}
	if !s.config.Ensemble.Standalone() && s.rehearsal == nil {
		peers := s.peerOptions()
		peers.Passive = zooKeeperDir != nil
		network, err := peer.Listen(peers)
		if err != nil {
			return fmt.Errorf("cannot serve peers: %w", err)
		}
		options.Network, closeNetwork = network, network.Close
		if zooKeeperDir != nil {
			closeLinks, err := s.takeSeat(zooKeeperDir, network, &options)
			if err != nil {
				return errors.Join(err, network.Close())
			}
			closeNetwork = func() error { closeLinks(); return network.Close() }
		}
	}
	r, err := replica.Start(options)
	if err != nil {
		_ = closeNetwork() // The first error is the cause.
		return err
	}
	stopped := make(chan struct{})
	var watcher sync.WaitGroup
	watcher.Go(func() {
		select {
		case err := <-r.Failed():
			s.fail(err)
		case <-stopped:
		}
	})
	s.member.Store(&member{r, sync.OnceValue(func() error {
		close(stopped)
		watcher.Wait()
		return errors.Join(r.Close(), closeNetwork())
	})})
	return nil
}

func (s *Server) membersChanged(members membership.Config) {
	if !s.config.Ensemble.Reconfig || s.rehearsal != nil {
		return
	}
	if err := s.config.SaveMembers(members); err != nil {
		s.logger.Warn("cannot write the membership to the config directory; the data directory has it", "error", err)
	}
	me, _ := members.Find(s.config.Ensemble.ID)
	if moved, err := s.ports.move(me.ClientAddr()); err != nil {
		s.logger.Error("cannot move to the client address that the membership gives", "error", err)
	} else if moved {
		s.logger.Info("serving clients on the address that the membership gives", "listen", me.ClientAddr())
	}
}

// restore replaces this member's data with t, and starts it again as a member of a new ensemble.
func (s *Server) restore(t *tree.Tree) (wire.Zxid, error) {
	s.lifeMu.Lock()
	defer s.lifeMu.Unlock()
	if s.seated.Load() {
		return 0, replica.ErrSeated
	}
	// Every member that is given the same snapshot must choose the same zxid,
	// although their own epochs differ a little. So they round up.
	latest := max(s.replica().Status().AcceptedEpoch, t.Applied().Epoch())
	zxid, err := migrate.RestoredZxid(t, (latest/migrate.EpochRaise+1)*migrate.EpochRaise)
	if err != nil {
		return 0, err
	}
	s.logger.Warn("replacing all data with a snapshot", "zxid", zxid, "nodes", t.Counts().Nodes)
	clients{s.hub, s}.Serving(false)
	s.hub.Reset(s.hub.Tree())
	stopErr := s.member.Load().stop()
	clients{s.hub, s}.Serving(false)
	restoreErr := migrate.Restore(context.Background(), s.storeOptions(), t, zxid, true)
	if err := s.startMember(nil); err != nil {
		s.fail(err)
		return 0, err
	}
	s.hub.Reset(s.hub.Tree()) // A handshake may have gone to the old replica meanwhile.
	return zxid, errors.Join(stopErr, restoreErr)
}
