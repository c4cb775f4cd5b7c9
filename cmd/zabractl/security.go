package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/magiconair/properties"
	"github.com/spf13/pflag"

	"github.com/zabra/zabra/client"
	"github.com/zabra/zabra/internal/auth/sasl"
	"github.com/zabra/zabra/internal/auth/tlsconf"
	"github.com/zabra/zabra/internal/textfile"
	"github.com/zabra/zabra/internal/zookeeper/jvmflags"
)

// The Java client's properties that have flags of their own.
const (
	secureKey     = "zookeeper.client.secure"
	keyStoreKey   = "zookeeper.ssl.keyStore.location"
	trustStoreKey = "zookeeper.ssl.trustStore.location"
	jaasKey       = "java.security.auth.login.config"
)

// security holds the flags that say how to protect and authenticate a connection.
type security struct {
	auth, defines                          []string
	configFile, keyStore, trustStore, jaas string
	tls                                    bool
	// zkCli makes a JAAS file without a client's section mean no login, as it does to Java.
	zkCli bool
}

func (s *security) bind(flags *pflag.FlagSet) {
	flags.StringArrayVar(&s.auth, "auth", s.auth, "present `scheme:credentials`, such as digest:user:password")
	flags.BoolVar(&s.tls, "tls", s.tls, "use TLS; either store implies it")
	flags.StringVar(&s.trustStore, "trust-store", s.trustStore, "PEM, PKCS12 or JKS `file` of the authorities to trust")
	flags.StringVar(&s.keyStore, "key-store", s.keyStore, "PEM, PKCS12 or JKS `file` with our key and certificate")
	flags.StringVar(&s.jaas, "jaas", s.jaas, "log in with DIGEST-MD5, from the Client section of this `file`")
	flags.StringVar(&s.configFile, "client-configuration", s.configFile, "`file` of the Java client's properties")
	flags.StringArrayVarP(&s.defines, "define", "D", s.defines, "one such property, as `key=value`")
	for _, name := range []string{"auth", "define"} {
		flags.Lookup(name).DefValue = "[]" // The shell's help must not show the secrets in force.
	}
}

// javaProperties is the Java client's settings. It remembers the bad values that it was asked for.
type javaProperties struct {
	values map[string]string
	err    error
}

func (s *security) properties() (*javaProperties, error) {
	values := map[string]string{}
	if s.configFile != "" {
		file, err := textfile.ReadProperties(s.configFile, properties.UTF8)
		if err != nil {
			return nil, err
		}
		values = file.Map()
	}
	for _, define := range append(jvmflags.HandedOver(), s.defines...) {
		key, value, ok := strings.Cut(define, "=")
		if !ok {
			return nil, usagef("-D takes key=value")
		}
		values[key] = value
	}
	for key, value := range map[string]string{keyStoreKey: s.keyStore, trustStoreKey: s.trustStore, jaasKey: s.jaas} {
		if value != "" {
			values[key] = value
		}
	}
	if s.tls || s.keyStore != "" || s.trustStore != "" {
		values[secureKey] = "true"
	}
	return &javaProperties{values: values}, nil
}

func (p *javaProperties) text(key string) string { return strings.TrimSpace(p.values[key]) }

func (p *javaProperties) list(key string) []string {
	return strings.Fields(strings.ReplaceAll(p.values[key], ",", " "))
}

func (p *javaProperties) bool(key string, otherwise bool) bool {
	switch value := strings.ToLower(p.text(key)); value {
	case "true", "false":
		return value == "true"
	case "":
	default:
		p.err = errors.Join(p.err, usagef("%s: %q is neither true nor false", key, value))
	}
	return otherwise
}

func (p *javaProperties) store(prefix string) tlsconf.Store {
	return tlsconf.Store{
		Location: p.text(prefix + "location"), Type: p.text(prefix + "type"),
		Password: p.text(prefix + "password"), PasswordPath: p.text(prefix + "passwordPath"),
	}
}

func (s *security) apply(options *client.Options) error {
	for _, text := range s.auth {
		scheme, secret, ok := strings.Cut(text, ":")
		if !ok {
			return usagef("--auth takes scheme:credentials")
		}
		options.Credentials = append(options.Credentials, client.Credential{Scheme: scheme, Secret: secret})
	}
	p, err := s.properties()
	if err != nil {
		return err
	}
	if text := p.text("jute.maxbuffer"); text != "" {
		size, err := strconv.ParseInt(text, 0, 32)
		if err != nil || size < 1 {
			return usagef("jute.maxbuffer: %q is not a number of bytes", text)
		}
		options.MaxRequestSize = int(size)
	}
	return errors.Join(p.applyTLS(options), p.applySASL(options, s.zkCli), p.err)
}

func (p *javaProperties) applyTLS(options *client.Options) error {
	const prefix = "zookeeper.ssl."
	if !p.bool(secureKey, false) {
		return nil
	}
	source, err := tlsconf.LoadClient(tlsconf.Settings{
		Prefix: prefix, KeyStore: p.store(prefix + "keyStore."), TrustStore: p.store(prefix + "trustStore."),
		Protocol: p.text(prefix + "protocol"), EnabledProtocols: p.list(prefix + "enabledProtocols"),
		CipherSuites:             p.list(prefix + "ciphersuites"),
		SkipHostnameVerification: !p.bool(prefix+"hostnameVerification", true),
		CRL:                      p.bool(prefix+"crl", false), OCSP: p.bool(prefix+"ocsp", false),
	}, nil)
	// Options.TLS is one configuration, and a Source makes one for each host.
	options.Dial = func(ctx context.Context, address string) (net.Conn, error) {
		host, _, _ := net.SplitHostPort(address) // The client has checked it.
		return (&tls.Dialer{Config: source.Client(host)}).DialContext(ctx, "tcp", address)
	}
	return err
}

func (p *javaProperties) applySASL(options *client.Options, optional bool) error {
	file, name := p.text(jaasKey), cmp.Or(p.text("zookeeper.sasl.clientconfig"), "Client")
	if file == "" || !p.bool("zookeeper.sasl.client", true) {
		return nil
	}
	section, err := sasl.ReadJAAS(file, name, p.values)
	if err != nil {
		return err
	}
	if len(section) == 0 && optional {
		return nil
	}
	if section.Kerberos() {
		return fmt.Errorf("%s: section %s asks for Kerberos, and zabractl has only DIGEST-MD5", file, name)
	}
	if section.Option("username") == "" {
		return fmt.Errorf("%s: there is no section %s with a username", file, name)
	}
	options.SASL = &client.Login{User: section.Option("username"), Password: section.Option("password")}
	return nil
}
