// Package config turns zoo.cfg, Java properties and flags into typed settings.
//
// One table (keys.go and its neighbours) lists every key with its default, its
// parser and its description. Load, the server's flags, --check and
// docs/configuration.md all follow it.
//
// A malformed value is an error that names its key, and so is a setting that
// bears on security, membership or durability and cannot be honoured. Any other
// key that is unknown or means nothing here gives one warning. Neither errors
// nor warnings hold a secret.
//
// Load reads zoo.cfg, the dynamic config file and myid. It writes nothing,
// resolves no name, and leaves key stores and JAAS files to their packages.
package config

import (
	"log/slog"
	"slices"
	"time"

	"github.com/zabra/zabra/internal/auth/tlsconf"
	"github.com/zabra/zabra/internal/zookeeper/member"
	"github.com/zabra/zabra/wire"
)

// Sources is where settings come from. Settings wins over File, and File over
// Properties, as in ZooKeeper; readings.go has the exceptions.
type Sources struct {
	File       string            // a zoo.cfg; optional
	Settings   map[string]string // by their zoo.cfg keys
	Properties map[string]string // Java's -D properties, by their full names
}

// Config holds every setting, checked and with its default filled in.
type Config struct {
	File string // as given; empty without one

	Clients  Clients
	Limits   Limits
	Sessions Sessions
	Nodes    Nodes
	Keeper   Keeper
	Storage  Storage
	Ensemble Ensemble
	Auth     Auth
	SASL     SASL
	PeerSASL PeerSASL
	Audit    Audit
	Admin    Admin
	Metrics  Metrics
	Log      Log

	// WildcardIsIPv4 keeps every port on 0.0.0.0 or :: from taking IPv6.
	WildcardIsIPv4 bool

	// Properties is Sources.Properties, for ${name} in a JAAS file.
	Properties map[string]string
	// Effective lists the settings in force, with secrets masked.
	Effective []Setting
	// Warnings has one line for each key that was ignored or adjusted.
	Warnings []string

	// ownsMembers says that the membership came from File alone, so that
	// SaveMembers may rewrite it.
	ownsMembers bool
}

// Setting is one line of Config.Effective.
type Setting struct {
	Key, Value string
	Source     Source
}

// Source says where a setting's value came from.
type Source string

// The sources, from the weakest to the strongest.
const (
	FromDefault  Source = "default"
	FromProperty Source = "property"
	FromFile     Source = "file"
	FromOverride Source = "override"
)

// Clients says how clients reach the server. An address is host:port, or empty
// for no listener; port 0 picks a free one.
type Clients struct {
	Addr, SecureAddr string
	// AddrFromMembers says that this server's line gave Addr, so that a reconfig
	// may move it.
	AddrFromMembers bool
	PortUnification bool // Addr takes TLS as well as plaintext
	TLS             tlsconf.Settings
	Transport       string // "netpoll" or "net"
	Backlog         int    // the system's default unless positive
	KeepAlive       bool
	Words           []string // the whitelist as written; see Config.AllowsWord
}

// UsesTLS reports whether any client listener needs the TLS settings.
func (c Clients) UsesTLS() bool { return c.SecureAddr != "" || c.PortUnification }

// AllowsWord reports whether the server answers a four-letter word.
func (c *Config) AllowsWord(word string) bool {
	return word == "srvr" || word == "isro" && c.Ensemble.ReadOnlyMode ||
		slices.Contains(c.Clients.Words, word) || slices.Contains(c.Clients.Words, "*")
}

// Limit is a bound, and the key that an operator raises to move it.
type Limit[T int | time.Duration] struct {
	Value   T
	Setting string
}

// Limits bounds what clients can make the server hold. Sizes are in bytes.
type Limits struct {
	Frame, SetWatchesFrame             Limit[int]
	ConnectionsPerAddress, Connections Limit[int] // 0 is no bound
	Handshake, SlowRequest             Limit[time.Duration]
	// These four are for each connection.
	BufferedBytes, UnreadEvents, Watches, Identities Limit[int]
	InFlightBytes, OutputBytes                       Limit[int]
	// Memory is what the whole server may use; 0 is no bound.
	Memory int64
}

// Sessions says how long sessions live, and what kind they are.
type Sessions struct {
	Tick                   time.Duration
	MinTimeout, MaxTimeout time.Duration
	Local, LocalUpgrading  bool
	// ZooKeeperPasswords derives passwords from session ids, as ZooKeeper does.
	ZooKeeperPasswords bool
}

// Nodes holds the optional rules of the tree.
type Nodes struct {
	TTL           bool // extendedTypesEnabled
	EnforceQuota  bool
	ReapInterval  time.Duration
	ReapPerMinute int
	// ReapUnusedAfter is the age at which a container that never had a child is
	// removed; 0 is never.
	ReapUnusedAfter time.Duration
}

// Storage says where data lives and how it gets there. Sizes are in bytes.
type Storage struct {
	DataDir, LogDir string
	Sync            bool
	FlushDelay      time.Duration
	MaxBatch        int // 0 is no limit
	SlowFlush       time.Duration
	SegmentSize     int64
	SmallBatch      int64
	SnapCount       int   // 0 if it is not set
	SnapBytes       int64 // negative for no limit
	ZstdLevel       int
	KeepSnapshots   int
	KeepChosen      bool // KeepSnapshots was set, and holds on a short disk too
	KeepAll         bool // never purge
	ScrubInterval   time.Duration
	// The kept history is off if either is 0.
	HistoryAge   time.Duration
	HistoryBytes int64
	LowDisk      int64

	// Prefer is "zabra" or "zookeeper": whose files to start from when both have
	// changed. Empty means to refuse.
	Prefer string
	// These three say how to read ZooKeeper's files.
	TrustEmptySnapshot, Emulate353TTL, AcceptDigestMismatch bool
}

// Ensemble says who the members are and how they talk.
type Ensemble struct {
	ID      wire.ServerID // 1 on a standalone server without a myid
	Members member.Config // empty on a standalone server

	InitLimit, SyncLimit     int           // in ticks
	InitTimeout, SyncTimeout time.Duration // the same, as times
	Heartbeat, PeerTimeout   time.Duration

	Reconfig     bool
	MinVoters    int // the fewest that a reconfig may leave
	LeaderServes bool
	ReadOnlyMode bool
	ForceVote    bool
	Follow       bool // ZooKeeper's leader, until the cut-over
	MaxLevel     wire.FeatureLevel

	ListenOnAllIPs  bool
	UseTLS          bool // sslQuorum
	PortUnification bool
	TLS             tlsconf.Settings // the AdminServer's HTTPS uses these too
}

// Standalone reports whether the server runs without peers.
func (e Ensemble) Standalone() bool { return len(e.Members.Members) == 0 }

// Auth says how clients are identified, and what they may do.
type Auth struct {
	SkipACL     bool
	Digest      bool
	DigestAlg   string
	SuperDigest string
	// X509 is on if its provider is named, or a client listener speaks TLS.
	X509          bool
	X509SuperUser string
	// EnsembleProvider turns on the "ensemble" scheme, by which a client checks
	// that it has reached one of EnsembleNames.
	EnsembleProvider bool
	EnsembleNames    []string
	// RequiredSchemes, if any, closes a client without an identity in one of them.
	RequiredSchemes []string
}

// SASL says how clients authenticate by SASL.
type SASL struct {
	Provider      bool // an authProvider key names SASLAuthenticationProvider
	Required      bool // "sasl" is among Auth.RequiredSchemes
	JAASFile      string
	Section       string
	AllowFailed   bool
	SuperUsers    []string
	SuperPassword string
	SharedID      string // an ACL id that every SASL user matches
	// These shape the id of a Kerberos principal.
	RemoveHost, RemoveRealm bool
	AuthToLocal             string
	Krb5File, Realm, KDC    string
}

// PeerSASL says how servers authenticate to each other, from SASL.JAASFile.
type PeerSASL struct {
	Enabled, LearnerRequires, ServerRequires bool
	LearnerSection, ServerSection            string
	ServicePrincipal                         string
}

// Audit says whether writes are recorded, and where.
type Audit struct {
	Enabled bool
	File    string // empty for the server's log
}

// Admin configures the HTTP port.
type Admin struct {
	Enabled    bool
	Addr       string // host:port
	PortChosen bool   // by the user, so that failing to bind it is an error
	CommandURL string // begins with a slash and does not end with one
	Idle       time.Duration

	PortUnification, ForceHTTPS, NeedClientAuth bool

	TrustLoopback, OpenRootSuffices bool

	Snapshot, Restore bool
	RateLimit         time.Duration // between two snapshots or two restores
	Pprof             bool
}

// Metrics configures the Prometheus provider's own port.
type Metrics struct {
	// Either address is host:port, or empty. If they are equal, one port takes both.
	Addr, SecureAddr string
	TLS              tlsconf.Settings
	NeedClientAuth   bool
	ExportRuntime    bool // exportJvmInfo
}

// Log configures the log of cmd/server. An embedder brings its own logger.
type Log struct {
	Level  slog.Level
	Format string // "text" or "json"
}
