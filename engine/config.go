package engine

import (
	"log/slog"

	"github.com/zabra/zabra/internal/admin"
	"github.com/zabra/zabra/internal/auth"
	"github.com/zabra/zabra/internal/zookeeper/config"
	"github.com/zabra/zabra/transport"
)

// Config says how to run a Server. The zero value serves 127.0.0.1:2181 from ./data.
type Config struct {
	// File is the path of a zoo.cfg, if there is one.
	File string
	// Settings holds zoo.cfg keys, such as "dataDir". They win over File.
	// A port of 0 picks a free one.
	Settings map[string]string
	// Properties holds Java's -D properties by their full names, such as
	// "zookeeper.snapCount". File wins over them, as it does in ZooKeeper.
	Properties map[string]string

	// Logger defaults to slog.Default().
	Logger *slog.Logger
	// Listener serves clients in place of the plaintext port. The server closes
	// it, also when Start fails.
	Listener transport.Listener
	// AuthProviders adds ACL schemes. Every member of an ensemble needs the same.
	AuthProviders []AuthProvider
}

// AuthProvider is an ACL scheme. The built-in schemes implement it too.
// Its methods are called concurrently:
//
//	// Scheme is the name that auth packets and ACL entries give.
//	Scheme() string
//	// Authenticate turns an auth packet into an id. An error closes the
//	// connection and is logged, so it must not quote the credentials.
//	Authenticate(peer AuthPeer, credentials []byte) (id string, err error)
//	// ValidID reports whether an ACL entry may be stored with this id.
//	ValidID(aclID string) bool
//	// Matches reports whether an id from Authenticate satisfies an ACL entry's.
//	Matches(id, aclID string) bool
//
// Only Authenticate may block, and none may keep its arguments.
type AuthProvider = auth.Provider

// AuthPeer is what the server knows of a client before it authenticates: its
// address (Addr, a netip.Addr), and its handshake (TLS, a *tls.ConnectionState)
// unless it speaks plaintext.
type AuthPeer = auth.Peer

func (c *Config) logger() *slog.Logger {
	if c.Logger == nil {
		return slog.Default()
	}
	return c.Logger
}

func (c *Config) load() (*config.Config, error) {
	settings, err := config.Load(config.Sources{File: c.File, Settings: c.Settings, Properties: c.Properties})
	if err != nil {
		return nil, err
	}
	return settings, admin.Check(settings.Admin)
}

// Check returns the error that Start would give for a setting, a key store or
// a JAAS file. It binds no port and touches no data: [Rehearse] covers those too.
func Check(c Config) error {
	settings, err := c.load()
	if err != nil {
		return err
	}
	_, err = loadSecurity(settings, c.AuthProviders, c.logger())
	return err
}
