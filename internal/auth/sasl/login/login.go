// Package login sets up SASL for a server from its JAAS file: Kerberos for a
// section with the Kerberos module, and DIGEST-MD5 for any other.
//
// What cannot be honoured is an error that names the setting.
package login

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/zabra/zabra/internal/auth/sasl"
	"github.com/zabra/zabra/internal/auth/sasl/kerberos"
)

const (
	jaasKey = "java.security.auth.login.config"
	krb5Key = "java.security.krb5.conf"
)

// ErrNoSection means that there is no JAAS file, or that it lacks the section.
var ErrNoSection = errors.New("no such JAAS section")

// Files names the files that Java's properties point at.
type Files struct {
	JAAS       string            // java.security.auth.login.config
	Krb5       string            // java.security.krb5.conf; /etc/krb5.conf if empty
	Realm, KDC string            // java.security.krb5.realm and .kdc, which win over that file
	Properties map[string]string // for ${name} in the JAAS file
	// Warn, if set, is told of what may surprise. It may be told the same again.
	Warn func(text string)
}

func (f Files) warn(text string) {
	if f.Warn != nil {
		f.Warn(text)
	}
}

// ClientSettings says how clients authenticate.
type ClientSettings struct {
	Files
	Section       string // sasl.serverconfig; Server if empty
	SuperPassword string // SASLAuthenticationProvider.superPassword
	RemoveHost    bool   // kerberos.removeHostFromPrincipal
	RemoveRealm   bool   // kerberos.removeRealmFromPrincipal
	AuthToLocal   string // security.auth_to_local
}

// ForClients returns the function that starts the server's side of an exchange.
func ForClients(settings ClientSettings) (func() sasl.ServerExchange, error) {
	name := cmp.Or(settings.Section, "Server")
	section, err := settings.section(name)
	if err != nil {
		return nil, err
	}
	if !section.Kerberos() {
		passwords := section.Passwords()
		switch _, listed := passwords["super"]; {
		case settings.SuperPassword == "":
		case listed:
			passwords["super"] = settings.SuperPassword
		default:
			settings.warn(fmt.Sprintf("SASLAuthenticationProvider.superPassword is ignored, as by ZooKeeper, until the JAAS section %s has a user_super", name))
		}
		return func() sasl.ServerExchange { return sasl.NewDigestServer(sasl.ClientURI, passwords) }, nil
	}
	rules, err := kerberos.ParseRules(settings.AuthToLocal)
	if err != nil {
		return nil, fmt.Errorf("security.auth_to_local: %w", err)
	}
	acceptor, realm, err := settings.acceptor(name, section)
	if err != nil {
		return nil, err
	}
	namer := kerberos.Namer{DefaultRealm: realm, RemoveHost: settings.RemoveHost, RemoveRealm: settings.RemoveRealm, Rules: rules}
	admit := func(client kerberos.Principal, _ string) (string, error) { return namer.Name(client) }
	return func() sasl.ServerExchange { return acceptor.Exchange(admit) }, nil
}

func (f Files) section(name string) (sasl.Section, error) {
	if f.JAAS == "" {
		return nil, fmt.Errorf("%s is not set, so there is no section %s: %w", jaasKey, name, ErrNoSection)
	}
	// Java takes a URL too, and a leading = for "this file alone".
	path := strings.TrimPrefix(strings.TrimPrefix(f.JAAS, "="), "file:")
	section, err := sasl.ReadJAAS(path, name, f.Properties)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", jaasKey, err)
	}
	if len(section) == 0 {
		return nil, inSection(name, ErrNoSection)
	}
	return section, nil
}

func inSection(name string, err error) error {
	return fmt.Errorf("%s: section %s: %w", jaasKey, name, err)
}

var keytabType = regexp.MustCompile(`^(?i:FILE|ANY):`)

// keytabLogin reads a Kerberos section. The principal is zero for "*".
func keytabLogin(section sasl.Section, defaultRealm string) (keytab string, principal kerberos.Principal, err error) {
	keytab, name := keytabType.ReplaceAllString(section.Option("keyTab"), ""), section.Option("principal")
	switch principal = kerberos.ParsePrincipal(name, defaultRealm); {
	case keytab == "" || name == "":
		err = errors.New("keyTab and principal must be set: a ticket cache or a password will not do")
	case name == "*":
		principal = kerberos.Principal{}
	case principal.Realm == "":
		err = fmt.Errorf("principal: %s has no realm, and %s names no default_realm", name, krb5Key)
	}
	return keytab, principal, err
}

// acceptor also returns the default realm.
func (f Files) acceptor(name string, section sasl.Section) (*kerberos.Acceptor, string, error) {
	krb5, err := f.krb5()
	if err != nil {
		return nil, "", err
	}
	keytab, principal, err := keytabLogin(section, krb5.LibDefaults.DefaultRealm)
	if err != nil {
		return nil, "", inSection(name, err)
	}
	acceptor, err := kerberos.NewAcceptor(keytab, principal, krb5.LibDefaults.Clockskew)
	if err != nil {
		return nil, "", inSection(name, err)
	}
	return acceptor, cmp.Or(krb5.LibDefaults.DefaultRealm, principal.Realm), nil
}
