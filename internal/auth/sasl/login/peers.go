package login

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/zabra/zabra/internal/auth/sasl"
	"github.com/zabra/zabra/internal/auth/sasl/kerberos"
)

// PeerSettings holds the quorum.auth.* keys.
type PeerSettings struct {
	Files
	Enable           bool   // enableSasl
	LearnerRequire   bool   // learnerRequireSasl
	ServerRequire    bool   // serverRequireSasl
	LearnerSection   string // learner.saslLoginContext; QuorumLearner if empty
	ServerSection    string // server.saslLoginContext; QuorumServer if empty
	ServicePrincipal string // kerberos.servicePrincipal; zkquorum/localhost if empty
}

// ForPeers returns how servers authenticate each other, or nil if they do not.
func ForPeers(settings PeerSettings) (auth *sasl.PeerAuth, err error) {
	switch {
	case settings.ServerRequire && !settings.LearnerRequire:
		return nil, errors.New("quorum.auth.serverRequireSasl needs quorum.auth.learnerRequireSasl")
	case settings.LearnerRequire && !settings.Enable:
		return nil, errors.New("quorum.auth.learnerRequireSasl needs quorum.auth.enableSasl")
	case !settings.Enable:
		return nil, nil
	}
	settings.ServicePrincipal = cmp.Or(settings.ServicePrincipal, "zkquorum/localhost")
	auth = &sasl.PeerAuth{Required: settings.ServerRequire}
	if auth.Challenge, err = settings.challenger(cmp.Or(settings.ServerSection, "QuorumServer")); err == nil && settings.LearnerRequire {
		auth.Prove, err = settings.prover(cmp.Or(settings.LearnerSection, "QuorumLearner"))
	}
	if err != nil {
		return nil, fmt.Errorf("quorum.auth.enableSasl: %w", err)
	}
	for _, name := range []string{cmp.Or(settings.ServerSection, "QuorumServer"), cmp.Or(settings.LearnerSection, "QuorumLearner")} {
		section, err := settings.section(name)
		auth.Kerberos = auth.Kerberos || err == nil && section.Kerberos()
	}
	return auth, nil
}

// peerURI carries the binding: as the digest-uri, or as Kerberos's signed authzid.
func peerURI(binding []byte) string {
	return "zookeeper-quorum/" + cmp.Or(hex.EncodeToString(binding), "zk-quorum-sasl-md5")
}

func (s PeerSettings) challenger(name string) (func([]string, []byte) sasl.ServerExchange, error) {
	section, err := s.section(name)
	if err != nil {
		return nil, err
	}
	if !section.Kerberos() {
		passwords := section.Passwords()
		if len(passwords) == 0 {
			return nil, inSection(name, errors.New("it has no user_<name> option"))
		}
		return func(_ []string, binding []byte) sasl.ServerExchange {
			return sasl.NewDigestServer(peerURI(binding), passwords)
		}, nil
	}
	acceptor, realm, err := s.acceptor(name, section)
	if err != nil {
		return nil, err
	}
	// Any user of the realm can get a ticket for us. A peer is one that logs in
	// as we do, or as the service does, from any member's host.
	patterns := []kerberos.Principal{kerberos.ParsePrincipal(s.ServicePrincipal, realm)}
	if learner, err := s.section(cmp.Or(s.LearnerSection, "QuorumLearner")); err == nil && learner.Kerberos() {
		patterns = append(patterns, kerberos.ParsePrincipal(learner.Option("principal"), realm))
	}
	return func(hosts []string, binding []byte) sasl.ServerExchange {
		return acceptor.Exchange(func(client kerberos.Principal, authzid string) (string, error) {
			if authzid != peerURI(binding) {
				return "", errors.New("GSSAPI: the proof is for another connection")
			}
			if !slices.ContainsFunc(patterns, func(p kerberos.Principal) bool { return isPeer(client, p, hosts) }) {
				return "", fmt.Errorf("GSSAPI: %q is not the principal of a member", client)
			}
			return client.String(), nil
		})
	}, nil
}

// isPeer reports whether client is pattern, or differs only in naming a member's host.
func isPeer(client, pattern kerberos.Principal, hosts []string) bool {
	return client.Equal(pattern) || len(client.Parts) == 2 && len(pattern.Parts) == 2 &&
		client.Realm == pattern.Realm && client.Parts[0] == pattern.Parts[0] &&
		slices.ContainsFunc(hosts, func(host string) bool { return strings.EqualFold(host, client.Parts[1]) })
}

func (s PeerSettings) prover(name string) (func(string, []byte) sasl.Exchange, error) {
	section, err := s.section(name)
	if err != nil {
		return nil, err
	}
	if !section.Kerberos() {
		user, password := section.Option("username"), section.Option("password")
		if user == "" || password == "" {
			return nil, inSection(name, errors.New("username and password must be set"))
		}
		return func(_ string, binding []byte) sasl.Exchange {
			return sasl.NewDigestClient(peerURI(binding), user, password)
		}, nil
	}
	krb5, err := s.krb5()
	if err != nil {
		return nil, err
	}
	keytab, self, err := keytabLogin(section, krb5.LibDefaults.DefaultRealm)
	if err == nil && self.Realm == "" {
		err = errors.New("principal: * cannot log in")
	}
	if err != nil {
		return nil, inSection(name, err)
	}
	initiator, err := kerberos.NewInitiator(keytab, self, krb5)
	if err != nil {
		return nil, inSection(name, err)
	}
	service, _, _ := strings.Cut(s.ServicePrincipal, "@")
	return func(host string, binding []byte) sasl.Exchange {
		return initiator.Exchange(strings.ReplaceAll(service, "_HOST", strings.ToLower(host)), peerURI(binding))
	}, nil
}
