package tlsconf

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"net"
	"os"
	"slices"
	"sync"
)

// Source hands out TLS configurations that follow the stores on disk. It is safe
// for concurrent use, and has no goroutine.
type Source struct {
	settings Settings
	policy   policy
	logger   *slog.Logger
	resolver resolver

	mu       sync.Mutex
	files    []os.FileInfo // as they were at the last attempt to load
	material material
}

// material is what the stores hold.
type material struct {
	own   *tls.Certificate // nil without a key store
	roots *x509.CertPool   // nil for the system's
}

// Load reads the settings of a server, which needs a key store. The logger hears
// of reloads, and may be nil.
func Load(settings Settings, logger *slog.Logger) (*Source, error) {
	if settings.KeyStore.Location == "" {
		return nil, fmt.Errorf("%skeyStore.location: not set, and a server cannot speak TLS without it", settings.Prefix)
	}
	return LoadClient(settings, logger)
}

// LoadClient is Load for a program that only dials, and so may have no key store.
func LoadClient(settings Settings, logger *slog.Logger) (*Source, error) {
	if logger == nil {
		logger = slog.New(slog.DiscardHandler)
	}
	policy, err := settings.policy()
	if err != nil {
		return nil, fmt.Errorf("%s%w", settings.Prefix, err)
	}
	if len(policy.unknownSuites) > 0 {
		logger.Warn("leaving out cipher suites that are not supported", "key", settings.Prefix+"ciphersuites", "suites", policy.unknownSuites)
	}
	s := &Source{settings: settings, policy: policy, logger: logger, resolver: net.DefaultResolver, files: settings.files()}
	if s.material, err = settings.load(); err != nil {
		return nil, err
	}
	return s, nil
}

// Server returns the configuration for accepting connections.
func (s *Source) Server() *tls.Config {
	return s.server(s.policy.clientAuth, s.settings.ClientHostnameVerification && !s.settings.SkipHostnameVerification)
}

// Web is Server for a port whose callers are people: a certificate is optional
// unless it is needed, and does not have to name the caller's address.
func (s *Source) Web(needCertificate bool) *tls.Config {
	if needCertificate {
		return s.server(tls.RequireAndVerifyClientCert, false)
	}
	return s.server(tls.VerifyClientCertIfGiven, false)
}

func (s *Source) server(clientAuth tls.ClientAuthType, checkCallers bool) *tls.Config {
	return &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		current := s.current()
		config := s.policy.config()
		config.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return current.own, nil }
		config.ClientCAs, config.ClientAuth = current.roots, clientAuth
		config.VerifyConnection = func(state tls.ConnectionState) error {
			if err := s.policy.checkSuite(state); err != nil {
				return err
			}
			if len(state.PeerCertificates) == 0 || !checkCallers {
				return nil
			}
			return s.checkCaller(hello.Context(), state.PeerCertificates[0], hello.Conn.RemoteAddr())
		}
		return config, nil
	}}
}

// Client returns the configuration for dialling a server that goes by any of the
// names, which are host names or addresses without a port. Given none, it checks
// the host name that the connection asks for, which cannot be an address.
func (s *Source) Client(names ...string) *tls.Config {
	config := s.policy.config()
	if len(names) > 0 {
		config.ServerName = names[0]
	}
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		if own := s.current().own; own != nil {
			return own, nil
		}
		return new(tls.Certificate), nil
	}
	// Go's own check knows one name, fixed roots and no common names.
	config.InsecureSkipVerify = true
	config.VerifyConnection = func(state tls.ConnectionState) error {
		if err := s.policy.checkSuite(state); err != nil {
			return err
		}
		if err := checkChain(state.PeerCertificates, s.current().roots); err != nil || s.settings.SkipHostnameVerification {
			return err
		}
		if len(names) == 0 {
			return checkNames(state.PeerCertificates[0], []string{state.ServerName})
		}
		return checkNames(state.PeerCertificates[0], names)
	}
	return config
}

// current reloads the stores if a file has changed. Stores that do not load, as
// when a renewal is half done, leave the old ones in use until the next change.
func (s *Source) current() material {
	s.mu.Lock()
	defer s.mu.Unlock()
	files := s.settings.files()
	if slices.EqualFunc(files, s.files, unchanged) {
		return s.material
	}
	s.files = files
	if renewed, err := s.settings.load(); err != nil {
		s.logger.Warn("keeping the old certificates", "error", err)
	} else {
		s.material = renewed
		s.logger.Info("reloaded certificates", "settings", s.settings.Prefix+"*")
	}
	return s.material
}

func (s Settings) files() (infos []os.FileInfo) {
	for _, path := range []string{s.KeyStore.Location, s.KeyStore.PasswordPath, s.TrustStore.Location, s.TrustStore.PasswordPath} {
		info, _ := os.Stat(path) // nil if unset or missing
		infos = append(infos, info)
	}
	return infos
}

func unchanged(a, b os.FileInfo) bool {
	if a == nil || b == nil {
		return a == b
	}
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

func (s Settings) load() (m material, err error) {
	if s.KeyStore.Location != "" {
		if m.own, err = s.KeyStore.identity(); err != nil {
			return m, fmt.Errorf("%skeyStore.%w", s.Prefix, err)
		}
	}
	if s.TrustStore.Location != "" {
		if m.roots, err = s.TrustStore.roots(); err != nil {
			return m, fmt.Errorf("%strustStore.%w", s.Prefix, err)
		}
	}
	return m, nil
}
