package config

import (
	"errors"
	"strings"

	"github.com/zabra/zabra/internal/auth/tlsconf"
)

func (l *loader) authKeys() []key {
	a := &l.Auth
	return []key{
		row("skipACL", "no", safeguard(&a.SkipACL, "yes"), "With `yes`, no ACL is checked."),
		row("authProvider.*", "", optional(l.addProvider), "A class in `org.apache.zookeeper.server.auth`: `SASLAuthenticationProvider`, `X509AuthenticationProvider` or `EnsembleAuthenticationProvider`. Those for `ip` and `digest` are built in. Any other stops the start."),
		row("DigestAuthenticationProvider.enabled", "true", boolean(&a.Digest), "Offer the `digest` scheme."),
		row("DigestAuthenticationProvider.digestAlg", "SHA1", verbatim(&a.DigestAlg), "The hash of `digest` ids, by its Java name."),
		row("DigestAuthenticationProvider.superDigest", "", optional(digestID(&a.SuperDigest)), "The superuser, as `user:base64(hash(\"user:password\"))`.").masked(),
		row("X509AuthenticationProvider.superUser", "", verbatim(&a.X509SuperUser), "The subject of the superuser's certificate."),
		row("IPAuthenticationProvider.usexforwardedfor", "false", only("a caller could claim any address in that header; remove the key, and use digest or x509 behind a proxy", "false"),
			"`true` stops the start: no header gives a caller its address."),
		row("ensembleAuthName", "", list(&a.EnsembleNames), "The names by which clients of the `ensemble` scheme may know this ensemble."),
		row("enforce.auth.enabled", "false", boolean(&l.enforceAuth), "Close a session that makes a request before it has authenticated."),
		row("enforce.auth.schemes", "", list(&a.RequiredSchemes), "The schemes that count for that, separated by commas."),
	}
}

func (l *loader) addProvider(class string) error {
	switch class {
	case authPackage + "SASLAuthenticationProvider":
		l.SASL.Provider = true
	case authPackage + "X509AuthenticationProvider":
		l.Auth.X509 = true
	case authPackage + "EnsembleAuthenticationProvider":
		l.Auth.EnsembleProvider = true
	case authPackage + "DigestAuthenticationProvider":
		l.digestNamed = true
	case authPackage + "IPAuthenticationProvider":
	default:
		return errors.New("cannot be honoured: Zabra has ZooKeeper's SASL, X509, Ensemble, Digest and IP providers, and loads no Java class")
	}
	return nil
}

const authPackage = "org.apache.zookeeper.server.auth."

func digestID(p *string) parser {
	return func(text string) error {
		if _, hash, _ := strings.Cut(text, ":"); hash == "" {
			return errors.New("is not user:hash")
		}
		*p = text
		return nil
	}
}

func (l *loader) saslKeys() []key {
	s, p := &l.SASL, &l.PeerSASL
	superUser := optional(func(name string) error { s.SuperUsers = append(s.SuperUsers, name); return nil })
	return []key{
		row("java.security.auth.login.config", "", jaasPath(&s.JAASFile), "The JAAS file, which lists users or names a Kerberos keytab.").unprefixed(),
		row("sasl.serverconfig", "Server", verbatim(&s.Section), "Its section for clients."),
		row("sessionRequireClientSASLAuth", "false", boolean(&s.Required), "Close a session that makes a request before it has passed SASL."),
		row("allowSaslFailedClients", "false", boolean(&s.AllowFailed), "Keep the connection of a client that fails SASL."),
		row("superUser", "", superUser, "A SASL id that is a superuser."),
		row("superUser.*", "", superUser, "More of them."),
		row("SASLAuthenticationProvider.superPassword", "", verbatim(&s.SuperPassword), "The password of the DIGEST-MD5 user `super`, in place of the one that the JAAS file must give it.").masked(),
		row("letAnySaslUserDoX", "", verbatim(&s.SharedID), "An id that stands for every SASL user in an ACL: with `anyone`, all of them match `sasl:anyone`."),
		row("java.security.krb5.conf", "", verbatim(&s.Krb5File), "The Kerberos configuration, in place of the system's.").unprefixed(),
		row("java.security.krb5.realm", "", verbatim(&s.Realm), "The default realm, in place of that file's.").unprefixed(),
		row("java.security.krb5.kdc", "", verbatim(&s.KDC), "Its KDCs, separated by colons.").unprefixed(),
		row("kerberos.removeHostFromPrincipal", "false", boolean(&s.RemoveHost), "Leave the host out of a Kerberos client's id."),
		row("kerberos.removeRealmFromPrincipal", "false", boolean(&s.RemoveRealm), "Leave the realm out of it."),
		row("security.auth_to_local", "DEFAULT", verbatim(&s.AuthToLocal), "Rules that turn a principal into a name."),
		row("quorum.auth.enableSasl", "false", boolean(&p.Enabled), "Servers authenticate to each other."),
		row("quorum.auth.learnerRequireSasl", "false", boolean(&p.LearnerRequires), "This server authenticates when it calls another. It needs the key above."),
		row("quorum.auth.serverRequireSasl", "false", boolean(&p.ServerRequires), "This server turns away callers that do not. It needs both keys above."),
		row("quorum.auth.learner.saslLoginContext", "QuorumLearner", verbatim(&p.LearnerSection), "The JAAS section for calling."),
		row("quorum.auth.server.saslLoginContext", "QuorumServer", verbatim(&p.ServerSection), "The JAAS section for answering."),
		row("quorum.auth.kerberos.servicePrincipal", "zkquorum/localhost", verbatim(&p.ServicePrincipal), "The other servers' principal; `_HOST` stands for each one's host."),
		row("kerberos.canonicalizeHostNames", "false", boolean(&l.canonicalHosts), "With `quorum.auth.enableSasl`, `true` stops the start: write the canonical names in the server lines."),
	}
}

// jaasPath also takes Java's spellings: a file URL, and a leading = for "this file alone".
func jaasPath(p *string) parser {
	return func(text string) error {
		*p = strings.TrimPrefix(text, "=")
		if path, isURL := strings.CutPrefix(*p, "file:"); isURL {
			*p = strings.TrimPrefix(path, "//")
		}
		return nil
	}
}

func (l *loader) clientTLSKeys() []key {
	return append([]key{
		row("client.portUnification", "false", boolean(&l.Clients.PortUnification), "`clientPort` takes TLS as well as plaintext."),
		row("client.certReload", "true", l.alwaysOn("client.certReload"), "Renewed stores are always picked up."),
		row("ssl.authProvider", "x509", only("certificates are checked by the x509 scheme alone", "x509"), "Any other value stops the start."),
	}, tlsKeys(&l.Clients.TLS, "ssl.", "false")...)
}

func (l *loader) peerTLSKeys() []key {
	e := &l.Ensemble
	return append([]key{
		row("sslQuorum", "false", boolean(&e.UseTLS), "Servers speak TLS to each other."),
		row("portUnification", "false", boolean(&e.PortUnification), "The quorum port takes both TLS and plaintext, for turning TLS on by rolling restarts."),
		row("sslQuorumReloadCertFiles", "true", l.alwaysOn("sslQuorumReloadCertFiles"), "Renewed stores are always picked up."),
	}, tlsKeys(&e.TLS, "ssl.quorum.", "true")...)
}

// tlsKeys lists one of the two families. Package tlsconf checks their values.
func tlsKeys(s *tlsconf.Settings, prefix, checksCallers string) []key {
	s.Prefix = prefix
	keys := storeKeys(&s.KeyStore, prefix+"keyStore.", "This server's key and certificate chain.")
	keys = append(keys, storeKeys(&s.TrustStore, prefix+"trustStore.", "The certificates to trust; if unset, the system's.")...)
	return append(keys,
		row(prefix+"clientAuth", "need", optional(oneOf(&s.ClientAuth, "none", "want", "need")), "Whether a caller shows a certificate: `none`, `want` or `need`."),
		row(prefix+"protocol", "", verbatim(&s.Protocol), "The newest version to speak, such as `TLSv1.2`. On a client port it is the only one, unless the next key is set.").byDefault("TLS 1.2 and 1.3"),
		row(prefix+"enabledProtocols", "", list(&s.EnabledProtocols), "The versions to speak, separated by commas."),
		row(prefix+"ciphersuites", "", list(&s.CipherSuites), "The cipher suites to allow, by their Java names. Those that Go lacks are left out, with a warning."),
		row(prefix+"hostnameVerification", "true", negated(&s.SkipHostnameVerification), "Check that a certificate names its host."),
		row(prefix+"clientHostnameVerification", checksCallers, boolean(&s.ClientHostnameVerification), "Check a caller's certificate for that too."),
		row(prefix+"allowReverseDnsLookup", checksCallers, boolean(&s.AllowReverseDNSLookup), "That check may look up the names of the caller's address."),
		row(prefix+"crl", "false", boolean(&s.CRL), "Revocation lists are not supported: `true` stops the start."),
		row(prefix+"ocsp", "false", boolean(&s.OCSP), "OCSP is not supported: `true` stops the start."),
		row(prefix+"context.supplier.class", "", only("Zabra loads no Java class", ""), "Not supported: any value stops the start."),
	)
}

func storeKeys(s *tlsconf.Store, prefix, doc string) []key {
	return []key{
		row(prefix+"location", "", verbatim(&s.Location), doc),
		row(prefix+"type", "", verbatim(&s.Type), "`PEM`, `PKCS12` or `JKS`.").byDefault("by extension"),
		row(prefix+"password", "", verbatim(&s.Password), "The store's password.").masked(),
		row(prefix+"passwordPath", "", verbatim(&s.PasswordPath), "A file that holds the password. It wins over the key above."),
	}
}
