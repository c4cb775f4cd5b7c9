package config

// This file checks keys against each other, and fills in the defaults that
// depend on other keys.

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/zabra/zabra/internal/auth/tlsconf"
	"github.com/zabra/zabra/internal/zookeeper/member"
)

const (
	defaultClientPort = 2181
	fewestSnapshots   = 3
)

func (l *loader) settleStorage() error {
	s := &l.Storage
	if s.DataDir == "" {
		return errors.New("dataDir is not set")
	}
	s.LogDir = cmp.Or(s.LogDir, s.DataDir)
	l.show("dataLogDir", s.LogDir)
	s.KeepAll, s.KeepChosen = l.purgeHours == 0, l.has("autopurge.snapRetainCount")
	if s.SnapBytes <= 0 {
		s.SnapBytes = -1
	}
	if s.KeepSnapshots < fewestSnapshots {
		l.warn("autopurge.snapRetainCount is raised to its minimum, %d", fewestSnapshots)
		s.KeepSnapshots = fewestSnapshots
		l.show("autopurge.snapRetainCount", fewestSnapshots)
	}
	// People often write bytes here. ZooKeeper's files are sparse, so it goes unnoticed.
	if s.SegmentSize > gib {
		l.warn("preAllocSize is lowered to its maximum, 1GiB; a plain number counts KiB")
		s.SegmentSize = gib
		l.show("preAllocSize", "1GiB")
	}
	return l.checkAutocreate()
}

// checkAutocreate guards against starting afresh on a disk that failed to mount.
func (l *loader) checkAutocreate() error {
	s := &l.Storage
	for _, dir := range []string{s.DataDir, s.LogDir} {
		if _, err := os.Stat(dir); err != nil && !l.createDirs {
			return fmt.Errorf("datadir.autocreate is false: %w", err)
		}
	}
	present := func(name string) bool {
		_, err := os.Stat(filepath.Join(s.DataDir, name))
		return err == nil
	}
	if !l.createData && !present("zabra") && !present("version-2") && !present("initialize") {
		return fmt.Errorf("db.autocreate is false, and %s holds no data: to start without any, create a file named initialize there", s.DataDir)
	}
	return nil
}

func (l *loader) settleTimes() error {
	s, e := &l.Sessions, &l.Ensemble
	ticks := func(n int) time.Duration { return min(time.Duration(n), longest/s.Tick) * s.Tick }
	if s.MinTimeout < 0 {
		s.MinTimeout = ticks(2)
		l.show("minSessionTimeout", s.MinTimeout.Milliseconds())
	}
	if s.MaxTimeout < 0 {
		s.MaxTimeout = ticks(20)
		l.show("maxSessionTimeout", s.MaxTimeout.Milliseconds())
	}
	e.InitTimeout, e.SyncTimeout = ticks(e.InitLimit), ticks(e.SyncLimit)
	switch {
	case s.MinTimeout > s.MaxTimeout:
		return fmt.Errorf("minSessionTimeout (%v) is above maxSessionTimeout (%v)", s.MinTimeout, s.MaxTimeout)
	case s.MaxTimeout < time.Millisecond:
		return errors.New("maxSessionTimeout is under 1 ms, so no session could live")
	case e.PeerTimeout < 2*e.Heartbeat:
		return fmt.Errorf("zabra.peer.timeout (%v) is under twice zabra.peer.heartbeat (%v)", e.PeerTimeout, e.Heartbeat)
	}
	// A granted timeout of 0 would tell the client that its session has expired.
	s.MinTimeout = max(s.MinTimeout, time.Millisecond)
	return nil
}

func (l *loader) settleClients() error {
	c := &l.Clients
	if l.WildcardIsIPv4 {
		l.warn("%s keeps IPv6 off the ports on 0.0.0.0, as in ZooKeeper; remove it to take both", preferIPv4Key)
	}
	if l.has("secureClientPort") {
		c.SecureAddr = l.secure.String()
	} else if l.has("secureClientPortAddress") {
		return errors.New("secureClientPortAddress is set without secureClientPort")
	}
	switch {
	case !c.AddrFromMembers && l.has("clientPort") && l.given["clientPort"].Source == FromFile && l.client.port == 0 && l.secure.port != 0:
		l.warn("clientPort=0 beside secureClientPort means no plaintext port, as up to ZooKeeper 3.8; for a random one, pass --set clientPort=0")
		return nil
	case c.AddrFromMembers, l.has("clientPort"):
	case l.File == "" && c.SecureAddr == "":
		l.client.port = defaultClientPort
	case l.has("clientPortAddress"):
		return errors.New("clientPortAddress is set without clientPort")
	case c.SecureAddr != "":
		return nil
	case l.Ensemble.Standalone():
		return errors.New("neither clientPort nor secureClientPort is set")
	default:
		l.warn("neither clientPort nor secureClientPort is set, so this member takes no clients")
		return nil
	}
	c.Addr = l.client.String()
	l.show("clientPort", l.client.port)
	l.show("clientPortAddress", l.client.host)
	if l.Limits.Connections.Value > 0 && c.SecureAddr != "" {
		l.warn("maxCnxns counts both client ports together, where ZooKeeper allows as many on each")
	}
	if c.Addr == c.SecureAddr && l.client.port != 0 {
		return errors.New("clientPort and secureClientPort are the same: for one port that takes both, set client.portUnification")
	}
	return nil
}

// takeClientAddr merges the client part of this server's line with clientPort
// and clientPortAddress.
func (l *loader) takeClientAddr(self member.Member) error {
	if self.ClientPort == 0 {
		return nil
	}
	if l.has("clientPort") && l.client.port != self.ClientPort {
		if l.given["clientPort"].Source == FromOverride {
			return nil
		}
		return fmt.Errorf("clientPort is %d, but server.%d gives the client port %d", l.client.port, self.ID, self.ClientPort)
	}
	l.Clients.AddrFromMembers, l.client.port = true, self.ClientPort
	switch {
	case l.given["clientPortAddress"].Source == FromOverride:
	case !l.has("clientPortAddress") || member.IsWildcard(l.client.host):
		l.client.host = self.ClientHost
	case l.client.host != self.ClientHost && isSingleIP(l.client.host) && isSingleIP(self.ClientHost):
		return fmt.Errorf("clientPortAddress is %s, but server.%d gives the client address %s", l.client.host, self.ID, self.ClientHost)
	}
	return nil
}

func isSingleIP(host string) bool {
	addr, err := netip.ParseAddr(host)
	return err == nil && !addr.IsUnspecified()
}

func (l *loader) settleAuth() error {
	a, s, p := &l.Auth, &l.SASL, &l.PeerSASL
	if s.SharedID != "" {
		l.warn("letAnySaslUserDoX gives every SASL user what ACLs give to %.100q, as in ZooKeeper", s.SharedID)
	}
	a.X509 = a.X509 || l.Clients.UsesTLS()
	switch {
	case s.Required:
		a.RequiredSchemes = []string{"sasl"}
	case !l.enforceAuth:
		a.RequiredSchemes = nil
	case len(a.RequiredSchemes) == 0:
		return errors.New("enforce.auth.enabled is true, but enforce.auth.schemes names no scheme")
	}
	requiredBy := "enforce.auth.schemes"
	if s.Required {
		requiredBy = "sessionRequireClientSASLAuth"
	}
	s.Required = slices.Contains(a.RequiredSchemes, "sasl")
	switch {
	case s.Required && s.JAASFile == "":
		return fmt.Errorf("%s requires SASL, but java.security.auth.login.config names no JAAS file", requiredBy)
	case l.digestNamed && !a.Digest:
		return errors.New("DigestAuthenticationProvider.enabled is false, but ZooKeeper offers that scheme when an authProvider key names it: remove one of the two")
	case l.canonicalHosts && p.Enabled && !l.Ensemble.Standalone():
		return errors.New("kerberos.canonicalizeHostNames cannot be honoured: write the canonical names in the server lines, and remove it")
	case p.LearnerRequires && !p.Enabled:
		return errors.New("quorum.auth.learnerRequireSasl needs quorum.auth.enableSasl=true")
	case p.ServerRequires && !p.LearnerRequires:
		return errors.New("quorum.auth.serverRequireSasl needs quorum.auth.learnerRequireSasl=true")
	case p.Enabled && s.JAASFile == "" && !l.Ensemble.Standalone():
		return errors.New("quorum.auth.enableSasl is true, but java.security.auth.login.config names no JAAS file")
	}
	return nil
}

func (l *loader) settleTLS() error {
	e, a := &l.Ensemble, &l.Admin
	for _, use := range []struct {
		key string
		on  bool
		tls *tlsconf.Settings
	}{
		{"secureClientPort", l.Clients.SecureAddr != "", &l.Clients.TLS},
		{"client.portUnification", l.Clients.PortUnification, &l.Clients.TLS},
		{"sslQuorum", e.UseTLS && !e.Standalone(), &e.TLS},
		{"portUnification", e.PortUnification && !e.Standalone(), &e.TLS},
		{"admin.forceHttps", a.Enabled && a.ForceHTTPS, &e.TLS},
		{"admin.portUnification", a.Enabled && a.PortUnification, &e.TLS},
		{"metricsProvider.httpsPort", l.metricsClass == prometheusProvider && l.has("metricsProvider.httpsPort"), &l.Metrics.TLS},
	} {
		switch {
		case !use.on:
		case use.tls.KeyStore.Location == "":
			return fmt.Errorf("%s needs %skeyStore.location", use.key, use.tls.Prefix)
		case use.tls.TrustStore.Location == "" && l.Properties["javax.net.ssl.trustStore"] != "":
			// Falling back on the system's roots would trust more than the JVM did.
			return fmt.Errorf("javax.net.ssl.trustStore cannot be honoured: set %strustStore.location", use.tls.Prefix)
		}
	}
	return l.settleProtocols()
}

// settleProtocols keeps out the versions of TLS that ZooKeeper would not speak.
func (l *loader) settleProtocols() error {
	c, e := &l.Clients.TLS, &l.Ensemble
	if l.Clients.UsesTLS() && strings.EqualFold(c.Protocol, "TLSv1.3") && len(c.EnabledProtocols) == 0 && l.given["ssl.protocol"].Source != FromOverride {
		l.warn("ssl.protocol=TLSv1.3 shuts out TLS 1.2, as in ZooKeeper 3.9; ssl.enabledProtocols chooses the versions")
		c.EnabledProtocols = []string{c.Protocol}
	}
	// These narrow the JVM's default, which only the links between servers follow.
	for _, property := range []string{"jdk.tls.server.protocols", "jdk.tls.client.protocols"} {
		if l.Properties[property] != "" && e.UseTLS && !e.Standalone() && len(e.TLS.EnabledProtocols) == 0 {
			return fmt.Errorf("%s cannot be honoured: set ssl.quorum.enabledProtocols", property)
		}
	}
	return nil
}

const (
	knownWords  = "* conf cons crst dirs dump envi gtmk hash isro mntr ruok srst srvr stat stmk wchc wchp wchs zmbr"
	keeperWords = "apiv csnp ftfl lgif rqld ydld"
)

func (l *loader) settleMonitoring() error {
	l.Admin.Addr, l.Admin.PortChosen = l.admin.String(), l.has("admin.serverPort")
	if l.Admin.Pprof && !l.Admin.Enabled {
		l.warn("zabra.pprof has no effect: admin.enableServer is false")
	}
	switch l.metricsClass {
	case prometheusProvider:
		if err := l.settleMetricsPorts(); err != nil {
			return err
		}
	case "", builtInProvider:
	default:
		l.warn("metricsProvider.className %.200q has no effect: metrics are at /metrics on the admin port", l.metricsClass)
	}
	for i, word := range l.Clients.Words {
		l.Clients.Words[i] = strings.ToLower(word)
		switch keepers := slices.Contains(strings.Fields(keeperWords), l.Clients.Words[i]); {
		case keepers && !l.Keeper.Enabled:
			l.warn("4lw.commands.whitelist lists %q, which is answered only with zabra.keeper.enabled", word)
		case !keepers && !slices.Contains(strings.Fields(knownWords), l.Clients.Words[i]):
			l.warn("4lw.commands.whitelist lists %.100q, which is no four-letter word", word)
		}
	}
	return nil
}

func (l *loader) settleMetricsPorts() error {
	m, secure := &l.Metrics, l.has("metricsProvider.httpsPort")
	if !secure || l.has("metricsProvider.httpPort") {
		m.Addr = l.metrics.String()
	} else {
		delete(l.shown, "metricsProvider.httpPort")
		l.warn("metricsProvider.httpsPort closes the plain port for metrics; to keep it, set metricsProvider.httpPort")
	}
	if !secure {
		return nil
	}
	m.SecureAddr = endpoint{l.metrics.host, l.metricsTLSPort}.String()
	if m.NeedClientAuth && m.TLS.TrustStore.Location == "" {
		return errors.New("metricsProvider.httpsPort needs metricsProvider.ssl.trustStore.location, or metricsProvider.ssl.need.client.auth=false")
	}
	return nil
}
