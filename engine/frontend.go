package engine

import (
	"fmt"
	"net/netip"
	"os/user"
	"slices"
	"time"

	"github.com/zabra/zabra/internal/admin"
	"github.com/zabra/zabra/internal/auth/audit"
	"github.com/zabra/zabra/internal/conn"
	"github.com/zabra/zabra/internal/replica"
	"github.com/zabra/zabra/internal/session"
	"github.com/zabra/zabra/internal/vfs"
	"github.com/zabra/zabra/internal/zookeeper/apache"
)

// buildFrontEnd makes what faces clients and operators. It outlives a member that is replaced.
func (s *Server) buildFrontEnd() error {
	if err := s.openAuditLog(); err != nil {
		return fmt.Errorf("zabra.audit.file: %w", err)
	}
	s.hub = conn.NewHub(s.hubOptions())
	s.monitor = admin.NewMonitor(admin.Server{
		Config: s.config, Logger: s.logger, Hub: s.hub, Replica: s.replica, Audit: s.audit,
		Schemes: s.security.schemes, ClientTLS: s.security.clientTLS, ClientAddrs: s.ports.addrs,
		StoreOptions: s.storeOptions(), Restore: s.restore, Past: s.past,
	})
	return nil
}

func (s *Server) openAuditLog() (err error) {
	settings := s.config.Audit
	switch {
	case !settings.Enabled, s.rehearsal != nil && settings.File == "":
		return nil
	case s.rehearsal != nil:
		return vfs.MayAppend(settings.File)
	}
	name := ""
	if account, err := user.Current(); err == nil {
		name = account.Username
	}
	s.audit, err = audit.Open(settings.File, name, s.auditLogger)
	return err
}

func (s *Server) hubOptions() conn.Options {
	c := s.config
	options := conn.Options{
		Logger: s.logger, Auth: s.security.schemes, Limits: c.Limits, Audit: s.audit, Leases: s.leases,
		SessionIDs:        session.NewIDs(c.Ensemble.ID, time.Now()),
		MinSessionTimeout: c.Sessions.MinTimeout, MaxSessionTimeout: c.Sessions.MaxTimeout,
		RefuseEphemerals: c.Sessions.Local && !c.Sessions.LocalUpgrading && !c.Ensemble.Standalone(),

		Keeper: c.Keeper.Enabled, KeeperFlags: c.KeeperFlags(), Seated: s.seated.Load,

		Words: func(word string, argument []byte, caller netip.Addr) []byte {
			return s.monitor.Word(word, argument, caller)
		},

		CountAhead: func(subject string) { s.monitor.CountAhead(subject) },

		SASL: s.security.clientSASL, AllowFailedSASL: c.SASL.AllowFailed, RequiredSchemes: c.Auth.RequiredSchemes,
	}
	if most, all := s.descriptors.Clients, &options.Limits.Connections; most > 0 && s.ports.useSockets() && (all.Value == 0 || all.Value > most) {
		all.Value, all.Setting = most, "ulimit -n"
	}
	if !c.Ensemble.Standalone() {
		options.Member = fmt.Sprint(c.Ensemble.ID)
	}
	if c.Sessions.ZooKeeperPasswords {
		options.Password = apache.Password
	} else if c.Ensemble.Follow {
		options.Password = s.password
	}
	if !c.Ensemble.LeaderServes {
		options.TakesSessions = func() bool { return s.replica().Status().Role != replica.Leader }
	}
	if c.Ensemble.ReadOnlyMode {
		options.ReadOnly = func() bool { return !s.replica().Status().Repairing }
	}
	if names := c.Auth.EnsembleNames; c.Auth.EnsembleProvider {
		options.IsOurEnsemble = func(name string) bool { return name == "" || len(names) == 0 || slices.Contains(names, name) }
	}
	return options
}
