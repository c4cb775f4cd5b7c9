package engine

import (
	"errors"
	"fmt"
	"log/slog"

	"github.com/zabra/zabra/internal/auth"
	"github.com/zabra/zabra/internal/auth/sasl"
	"github.com/zabra/zabra/internal/auth/sasl/login"
	"github.com/zabra/zabra/internal/auth/tlsconf"
	"github.com/zabra/zabra/internal/zookeeper/config"
)

// security is what the settings ask for, with every file read. What is off is nil.
type security struct {
	schemes            *auth.Registry
	clientTLS, peerTLS *tlsconf.Source
	metricsTLS         *tlsconf.Source
	clientSASL         func() sasl.ServerExchange
	peerSASL           *sasl.PeerAuth
}

func loadSecurity(c *config.Config, providers []AuthProvider, logger *slog.Logger) (*security, error) {
	s := &security{}
	if err := s.loadTLS(c, logger); err != nil {
		return nil, err
	}
	if err := s.loadSASL(c, logger); err != nil {
		return nil, err
	}
	var err error
	s.schemes, err = auth.NewRegistry(auth.Options{
		SkipACL:       c.Auth.SkipACL,
		DisableDigest: !c.Auth.Digest, DigestAlg: c.Auth.DigestAlg, SuperDigest: c.Auth.SuperDigest,
		SASL: c.SASL.Provider || s.clientSASL != nil, SASLSuperUsers: c.SASL.SuperUsers, SASLSharedID: c.SASL.SharedID,
		X509: c.Auth.X509, X509SuperUser: c.Auth.X509SuperUser,
	}, providers...)
	if err != nil {
		return nil, err
	}
	for _, scheme := range c.Auth.RequiredSchemes {
		if scheme == auth.SchemeWorld || !s.schemes.Knows(scheme) {
			return nil, fmt.Errorf("enforce.auth.schemes: no client can authenticate by %q, which has no provider", scheme)
		}
	}
	return s, nil
}

func (s *security) loadTLS(c *config.Config, logger *slog.Logger) (err error) {
	if c.Clients.UsesTLS() {
		if s.clientTLS, err = tlsconf.Load(c.Clients.TLS, logger); err != nil {
			return err
		}
	}
	if c.Metrics.SecureAddr != "" {
		if s.metricsTLS, err = tlsconf.Load(c.Metrics.TLS, logger); err != nil {
			return err
		}
	}
	if peersUseTLS(c) || c.Admin.Enabled && (c.Admin.ForceHTTPS || c.Admin.PortUnification) {
		s.peerTLS, err = tlsconf.Load(c.Ensemble.TLS, logger)
	}
	return err
}

func peersUseTLS(c *config.Config) bool {
	return !c.Ensemble.Standalone() && (c.Ensemble.UseTLS || c.Ensemble.PortUnification)
}

func (s *security) loadSASL(c *config.Config, logger *slog.Logger) (err error) {
	files := login.Files{JAAS: c.SASL.JAASFile, Krb5: c.SASL.Krb5File, Realm: c.SASL.Realm, KDC: c.SASL.KDC, Properties: c.Properties}
	warned := map[string]bool{}
	files.Warn = func(text string) {
		if !warned[text] {
			warned[text] = true
			logger.Warn(text)
		}
	}
	if c.SASL.Provider || c.SASL.Required || c.SASL.JAASFile != "" {
		s.clientSASL, err = login.ForClients(login.ClientSettings{
			Files: files, Section: c.SASL.Section, SuperPassword: c.SASL.SuperPassword,
			RemoveHost: c.SASL.RemoveHost, RemoveRealm: c.SASL.RemoveRealm, AuthToLocal: c.SASL.AuthToLocal,
		})
		// Charts often name the provider and give no users. That opens nothing.
		if harmless := errors.Is(err, login.ErrNoSection) && !c.SASL.Required; err != nil && !harmless {
			return err
		} else if harmless && c.SASL.Provider {
			logger.Warn("SASL is off, although its provider is named", "cause", err)
		}
	}
	if c.Ensemble.Standalone() {
		return nil
	}
	p := c.PeerSASL
	s.peerSASL, err = login.ForPeers(login.PeerSettings{
		Files: files, Enable: p.Enabled, LearnerRequire: p.LearnerRequires, ServerRequire: p.ServerRequires,
		LearnerSection: p.LearnerSection, ServerSection: p.ServerSection, ServicePrincipal: p.ServicePrincipal,
	})
	return err
}
