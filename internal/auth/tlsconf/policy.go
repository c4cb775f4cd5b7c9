package tlsconf

import (
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// policy is the part of the settings that is not in the stores.
type policy struct {
	clientAuth     tls.ClientAuthType
	oldest, newest uint16
	suites         []uint16 // nil for Go's defaults
	unknownSuites  []string // named, and left out
}

// policy's errors start with the key, less its prefix.
func (s Settings) policy() (p policy, err error) {
	switch {
	case s.CRL:
		return p, errors.New("crl: revocation lists are not supported; use short-lived certificates")
	case s.OCSP:
		return p, errors.New("ocsp: revocation checks are not supported; use short-lived certificates")
	}
	switch strings.ToLower(strings.TrimSpace(s.ClientAuth)) {
	case "", "need":
		p.clientAuth = tls.RequireAndVerifyClientCert
	case "want":
		p.clientAuth = tls.VerifyClientCertIfGiven
	case "none":
		p.clientAuth = tls.NoClientCert
	default:
		return p, fmt.Errorf("clientAuth: %q is not none, want or need", s.ClientAuth)
	}
	versions, err := s.versions()
	if err != nil {
		return p, err
	}
	if len(s.CipherSuites) > 0 {
		if versions, err = p.chooseSuites(s.CipherSuites, versions); err != nil {
			return p, fmt.Errorf("ciphersuites: %w", err)
		}
	}
	p.oldest, p.newest = slices.Min(versions), slices.Max(versions)
	return p, nil
}

// versions leaves out those before TLS 1.2, as a current JVM does.
func (s Settings) versions() (versions []uint16, err error) {
	key, names := "enabledProtocols", s.EnabledProtocols
	if len(names) == 0 {
		key, names = "protocol", []string{s.Protocol}
		if name := normal(s.Protocol); name == "" || name == "TLS" || name == "TLSV1.3" {
			names = []string{"TLSv1.2", "TLSv1.3"}
		}
	}
	for _, name := range names {
		switch normal(name) {
		case "TLSV1.3":
			versions = append(versions, tls.VersionTLS13)
		case "TLSV1.2":
			versions = append(versions, tls.VersionTLS12)
		case "TLSV1.1", "TLSV1":
		default:
			return nil, fmt.Errorf("%s: %q is not TLSv1.2 or TLSv1.3", key, name)
		}
	}
	if len(versions) == 0 {
		return nil, fmt.Errorf("%s: versions before TLSv1.2 are not supported", key)
	}
	return versions, nil
}

// chooseSuites takes the named suites, and returns the versions that can work with them.
//
// Go lets nobody choose among the suites of TLS 1.3, and as a rule picks AES-128.
// A list without that one leaves only TLS 1.2.
func (p *policy) chooseSuites(names []string, allowed []uint16) (versions []uint16, err error) {
	known := append(tls.CipherSuites(), tls.InsecureCipherSuites()...)
	for _, name := range names {
		i := slices.IndexFunc(known, func(suite *tls.CipherSuite) bool { return suite.Name == normal(name) })
		if i < 0 {
			p.unknownSuites = append(p.unknownSuites, name)
			continue
		}
		p.suites = append(p.suites, known[i].ID)
		for _, version := range known[i].SupportedVersions {
			if slices.Contains(allowed, version) && (version != tls.VersionTLS13 || known[i].ID == tls.TLS_AES_128_GCM_SHA256) {
				versions = append(versions, version)
			}
		}
	}
	if len(p.suites) == 0 {
		return nil, fmt.Errorf("none of %q is a supported cipher suite", names)
	}
	if len(versions) == 0 {
		return nil, errors.New("none works with the enabled protocols (TLSv1.3 needs TLS_AES_128_GCM_SHA256 in the list)")
	}
	return versions, nil
}

func normal(name string) string { return strings.ToUpper(strings.TrimSpace(name)) }

func (p policy) config() *tls.Config {
	return &tls.Config{
		MinVersion: p.oldest, MaxVersion: p.newest, CipherSuites: p.suites,
		SessionTicketsDisabled:      true, // connections are long, and each meets today's trust store
		DynamicRecordSizingDisabled: true, // a frame is of no use until it is whole
	}
}

func (p policy) checkSuite(state tls.ConnectionState) error {
	if p.suites != nil && !slices.Contains(p.suites, state.CipherSuite) {
		return fmt.Errorf("%s is not in ciphersuites", tls.CipherSuiteName(state.CipherSuite))
	}
	return nil
}
