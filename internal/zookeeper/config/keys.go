package config

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/zabra/zabra/internal/feature"
	"github.com/zabra/zabra/internal/zookeeper/member"
)

// MemoryLimitKey is the key whose default cmd/server finds in its environment.
const MemoryLimitKey = "zabra.memoryLimit"

const preferIPv4Key = "java.net.preferIPv4Stack"

// A key is one row of the table. A name that ends in * stands for a family.
type key struct {
	name     string
	fallback string // the default, which parse reads like any other value
	parse    parser
	doc      string

	flag, placeholder string // its plain flag, if it has one
	derived           string // describes a default that depends on other keys
	secret            bool
	bare              bool // as a Java property it has no "zookeeper." prefix
	idle              bool // it has no effect, for the reason in doc
}

type section struct {
	title string
	keys  []key
}

func row(name, fallback string, parse parser, doc string) key {
	return key{name: name, fallback: fallback, parse: parse, doc: doc, bare: strings.HasPrefix(name, "zabra.")}
}

func (k key) withFlag(flag, placeholder string) key {
	k.flag, k.placeholder = flag, placeholder
	return k
}
func (k key) byDefault(derived string) key { k.derived = derived; return k }
func (k key) masked() key                  { k.secret = true; return k }
func (k key) unprefixed() key              { k.bare = true; return k }

// limit makes the row of a Limit, which learns its key's name from it.
func limit[T int | time.Duration](l *Limit[T], name, fallback string, parse func(*T) parser, doc string) key {
	l.Setting = name
	return row(name, fallback, parse(&l.Value), doc)
}

// table returns every key, with parsers that store into l.
func (l *loader) table() []section {
	return []section{
		{"Client ports", l.clientKeys()},
		{"Sessions", l.sessionKeys()},
		{"Nodes", l.nodeKeys()},
		{"Limits", l.limitKeys()},
		{"Storage", l.storageKeys()},
		{"Ensemble", l.ensembleKeys()},
		{"Moving from ZooKeeper", l.migrationKeys()},
		{"ClickHouse", l.keeperKeys()},
		{"Access control", l.authKeys()},
		{"SASL", l.saslKeys()},
		{"TLS for clients", l.clientTLSKeys()},
		{"TLS between servers", l.peerTLSKeys()},
		{"Monitoring", l.monitoringKeys()},
		{"Logs", l.logKeys()},
		{"Keys without effect", idleKeys()},
	}
}

func (l *loader) clientKeys() []key {
	c := &l.Clients
	return []key{
		row("clientPort", "", optional(port(&l.client.port)), "The plaintext port; 0 picks a free one. This server's `server.N` line may give it instead."),
		row("clientPortAddress", "0.0.0.0", host(&l.client.host), "The address to listen on."),
		row("secureClientPort", "", optional(port(&l.secure.port)), "The TLS port. It may be the only one."),
		row("secureClientPortAddress", "0.0.0.0", host(&l.secure.host), "The address to listen on for TLS."),
		row(preferIPv4Key, "false", boolean(&l.WildcardIsIPv4), "Any of the server's ports that is on `0.0.0.0` takes IPv4 alone. Otherwise it takes IPv6 too.").unprefixed(),
		row("clientPortListenBacklog", "-1", atLeast(&c.Backlog, -1), "The length of the accept queue; -1 leaves it to the system."),
		row("clientTcpKeepAlive", "false", boolean(&c.KeepAlive), "Send TCP keep-alive probes to clients."),
		row("zabra.transport", "netpoll", oneOf(&c.Transport, "netpoll", "net"),
			"`netpoll` answers from a poller for each core, and `net` from a goroutine for each connection. TLS, and systems other than Linux, always use `net`.").
			withFlag("transport", "netpoll|net"),
	}
}

func (l *loader) sessionKeys() []key {
	s := &l.Sessions
	return []key{
		row("tickTime", "3000", duration(&s.Tick, time.Millisecond), "The unit of other timeouts, and the precision of session expiry, in ms."),
		row("minSessionTimeout", "-1", duration(&s.MinTimeout, -time.Millisecond), "The shortest timeout that a client is granted, in ms.").byDefault("2 ticks"),
		row("maxSessionTimeout", "-1", duration(&s.MaxTimeout, -time.Millisecond), "The longest timeout that a client is granted, in ms.").byDefault("20 ticks"),
		row("localSessionsEnabled", "false", boolean(&s.Local), "Sessions may not create ephemeral nodes unless the next key is set. Every session is replicated all the same."),
		row("localSessionsUpgradingEnabled", "false", boolean(&s.LocalUpgrading), "Local sessions may create ephemeral nodes."),
	}
}

func (l *loader) nodeKeys() []key {
	n := &l.Nodes
	return []key{
		row("extendedTypesEnabled", "false", boolean(&n.TTL), "Allow nodes with a time to live."),
		row("enforceQuota", "false", boolean(&n.EnforceQuota), "Refuse writes that would pass a hard quota."),
		row("znode.container.checkIntervalMs", "60000", duration(&n.ReapInterval, time.Millisecond), "The time between searches for empty containers and expired nodes.").unprefixed(),
		row("znode.container.maxPerMinute", "10000", atLeast(&n.ReapPerMinute, 1), "The most such nodes removed in a minute.").unprefixed(),
		row("znode.container.maxNeverUsedIntervalMs", "0", duration(&n.ReapUnusedAfter, 0), "Remove a container that has had no child for this long since its creation; 0 is never.").unprefixed(),
	}
}

func (l *loader) limitKeys() []key {
	s := &l.Limits
	bytes := func(p *int) parser { return size(p, 1, kib, math.MaxInt32) }
	count := func(p *int) parser { return atLeast(p, 1) }
	wait := func(p *time.Duration) parser { return duration(p, time.Millisecond) }
	return []key{
		limit(&s.Frame, "jute.maxbuffer", "1048575", bytes, "The largest request, in bytes.").unprefixed(),
		limit(&s.ConnectionsPerAddress, "maxClientCnxns", "60", unbounded, "Connections from one address; 0 is no limit."),
		limit(&s.Connections, "maxCnxns", "0", unbounded, "Connections on both client ports together, where ZooKeeper allows as many on each; 0 is no limit."),
		limit(&s.Handshake, "zabra.handshakeTimeout", "10s", wait, "The time that a new connection has to open a session."),
		limit(&s.SlowRequest, "zabra.slowRequest", "1s", wait, "Log a request that takes longer to answer."),
		limit(&s.SetWatchesFrame, "zabra.maxSetWatchesBytes", "32MiB", bytes, "The largest request by which a reconnecting client restores its watches."),
		limit(&s.BufferedBytes, "zabra.connection.maxBufferedBytes", "4MiB", bytes, "Unanswered requests of one connection. Beyond it the client is slowed, not dropped."),
		limit(&s.UnreadEvents, "zabra.connection.maxUnreadEventBytes", "64MiB", bytes, "Watch events that one connection may leave unread before it is closed."),
		limit(&s.Watches, "zabra.connection.maxWatches", "10000000", count, "Watches of one connection."),
		limit(&s.Identities, "zabra.connection.maxIdentities", "256", count, "Identities of one connection."),
		limit(&s.InFlightBytes, "zabra.maxInFlightBytes", "32MiB", bytes, "Unanswered writes of all connections. Beyond it clients are slowed."),
		limit(&s.OutputBytes, "zabra.maxOutputBytes", "192MiB", bytes, "Unread output and incomplete requests of all connections: see [limits.md](limits.md#output). At most a quarter of `zabra.memoryLimit` is used."),
		row(MemoryLimitKey, "0", size(&s.Memory, 1, 0, pib), "The memory that the server may use; 0 is no limit. The tree gets [a part of it](limits.md#memory), and beyond that writes that grow it are refused.").
			byDefault("`GOMEMLIMIT` or the container's limit, whichever is less; embedded, none"),
	}
}

func (l *loader) storageKeys() []key {
	s := &l.Storage
	return []key{
		row("dataDir", "", verbatim(&s.DataDir), "Holds snapshots and `myid`. A config file must name it.").withFlag("data-dir", "dir"),
		row("dataLogDir", "", verbatim(&s.LogDir), "Holds the transaction log. A disk of its own keeps snapshots from delaying writes.").withFlag("log-dir", "dir").byDefault("`dataDir`"),
		row("forceSync", "yes", safeguard(&s.Sync, "no"), "Flush each write to disk before acknowledging it. Without it writes are faster and survive a crash of the server, but a power cut can lose acknowledged ones.").withFlag("sync", "on|off"),
		row("flushDelay", "0", duration(&s.FlushDelay, 0), "Wait this many ms for more writes before a flush. It trades the latency of each write for fewer flushes.").withFlag("flush-delay", "time"),
		row("maxBatchSize", "0", unbounded(&s.MaxBatch), "Cut the flush delay short once this many writes wait; 0 is no limit. A lower limit means less waiting under load, and more flushes.").withFlag("max-batch", "count"),
		row("preAllocSize", "16MiB", size(&s.SegmentSize, kib, 4*kib, pib), "The size of a log segment, in KiB, up to 1GiB. Larger segments mean fewer files, and more disk reserved ahead of need.").withFlag("segment-size", "size"),
		row("zabra.smallBatch", "16KiB", size(&s.SmallBatch, 1, 0, kib*kib), "A batch below this size is written to the log with a system call, which makes a lone write faster. Larger ones go through the mapping; with 0, all do.").withFlag("small-batch", "size"),
		row("snapCount", "", optional(atLeast(&s.SnapCount, 1)), "Take a snapshot after 50-100% of this many writes. A higher count means less background work, and a slower restart.").byDefault("after 64 MiB of log, or half the tree's size, and up to half as much again; later for large values").withFlag("snap-count", "count"),
		row("snapSizeLimitInKb", "4GiB", size(&s.SnapBytes, kib, -kib, pib), "Also take one after 50-100% of this many KiB of log; 0 is no limit. It trades as the count does.").withFlag("snap-size", "size"),
		row("zabra.zstdLevel", "1", between(&s.ZstdLevel, 1, 22), "How hard snapshots are compressed, from 1 to 22. Higher levels spend much more CPU for slightly smaller files.").withFlag("zstd-level", "level"),
		row("autopurge.snapRetainCount", "3", unbounded(&s.KeepSnapshots), "Snapshots kept, with the log that they need; at least 3. More take more disk, and let you go further back. If it is set, it holds even when [the disk is short](limits.md#disk).").withFlag("snapshots-kept", "count"),
		row("autopurge.purgeInterval", "1", unbounded(&l.purgeHours), "0 keeps every snapshot and log segment. With any other number, old ones are removed after each snapshot."),
		row("fsync.warningthresholdms", "1000", duration(&s.SlowFlush, 0), "Log a flush that takes longer."),
		row("zabra.scrubInterval", "1h", duration(&s.ScrubInterval, 0), "The pause between two passes in which the server reads its files back, at 8 MiB a second, and mends what is damaged; 0 is never."),
		row("zabra.history.retention", "24h", duration(&s.HistoryAge, 0), "How long [history](history.md) is kept for `zabractl history`, `--at` and `undo`; 0 turns it off, and deletes what was kept."),
		row("zabra.history.maxSize", "2GiB", size(&s.HistoryBytes, 1, 0, pib), "The most disk that kept history takes. It never takes more than a tenth of the volume."),
		row("zabra.lowDiskWarning", "1GiB", size(&s.LowDisk, 1, 0, pib), "Warn when a data directory's disk has less free space; 0 is never."),
		row("datadir.autocreate", "true", boolean(&l.createDirs), "Create missing directories. If false, a missing one stops the start."),
		row("db.autocreate", "true", boolean(&l.createData), "Take an empty directory for a new server. If false, it stops the start unless `dataDir` holds a file named `initialize`."),
	}
}

func (l *loader) ensembleKeys() []key {
	e := &l.Ensemble
	id := func(text string) (err error) {
		if e.ID, err = member.ParseID(text); err != nil {
			return errNotID
		}
		return nil
	}
	return []key{
		row("server.*", "", nil, "One member: `host:quorumPort:electionPort[:observer][;[host:]clientPort]`. Join several addresses with `|`. Zabra uses the election port only while it follows ZooKeeper."),
		row("group.*", "", nil, "The voters of one group, as `1:2:3`. A quorum is over half the weight in over half the groups."),
		row("weight.*", "", nil, "One voter's weight in its group; 1 if not given."),
		row("dynamicConfigFile", "", verbatim(&l.dynamicFile), "A file that holds the three kinds of line above, in place of this one."),
		row("zabra.myid", "", optional(id), "This server's id. If the file `myid` exists too, the two must agree.").withFlag("id", "id").byDefault("`dataDir/myid`"),
		row("standaloneEnabled", "true", boolean(&l.standaloneEnabled), "Run standalone when fewer than two voters are listed. If false, one voter is an ensemble."),
		row("reconfigEnabled", "false", boolean(&e.Reconfig), "Allow `reconfig` to change the membership."),
		row("peerType", "", optional(oneOf(&l.peerType, "participant", "observer")), "This server's role. Its server line wins a disagreement."),
		row("initLimit", "10", atLeast(&e.InitLimit, 1), "Ticks for which catching up with the leader may stall."),
		row("syncLimit", "5", atLeast(&e.SyncLimit, 1), "Ticks for which a leader's flush may stall before it steps down."),
		row("zabra.peer.heartbeat", "100ms", duration(&e.Heartbeat, time.Millisecond), "The time between signs of life to each other server."),
		row("zabra.peer.timeout", "1s", duration(&e.PeerTimeout, time.Millisecond), "The silence after which a server is taken for dead; at least two heartbeats. A longer one rides out a bad network, and slows failover from a frozen leader."),
		row("leaderServes", "yes", yesNo(&e.LeaderServes), "With `no`, the leader takes no clients."),
		row("readonlymode.enabled", "false", boolean(&e.ReadOnlyMode), "Without a quorum, serve reads to clients that accept a read-only server.").unprefixed(),
		row("quorumListenOnAllIPs", "false", boolean(&e.ListenOnAllIPs), "Bind the quorum port on every address, not only the one in the server line."),
		row("multiAddress.enabled", "true", l.alwaysOn("multiAddress.enabled"), "A server line may always have several addresses."),
		row("zabra.maxFeatureLevel", fmt.Sprint(feature.Highest), between(&e.MaxLevel, int(feature.Base), int(feature.Highest)),
			"The highest [feature level](replication.md#the-feature-level) that this server announces. Set it to the present level during a trial of a new release, to keep the way back. It cannot lower a level."),
		row("zabra.forceVote", "false", boolean(&e.ForceVote), "Let a member that lost its data vote before it has been repaired. **This can lose acknowledged writes**: use it for one start, when a quorum is gone for good."),
		row("electionAlg", "3", only("there is one election algorithm, 3", "3"), "Any other value stops the start."),
		row("oraclePath", "", only("Zabra has no oracle to break a tie; use a third voter", ""), "Not supported: any value stops the start."),
	}
}

func (l *loader) migrationKeys() []key {
	s := &l.Storage
	return []key{
		row("zabra.migration.follow", "false", boolean(&l.Ensemble.Follow), "Take this server's place in a running ZooKeeper ensemble, and follow its leader until the cut-over. It does nothing afterwards."),
		row("zabra.migration.zookeeperPasswords", "false", boolean(&l.Sessions.ZooKeeperPasswords), "Give new sessions the passwords that ZooKeeper would, so that they survive a move back. Anyone who knows a session's id can compute its password."),
		row("zabra.migration.prefer", "", optional(oneOf(&s.Prefer, "zabra", "zookeeper")), "`zabra` or `zookeeper`: whose files to start from when both have changed since the import. If unset, that stops the start."),
		row("zabra.migration.acceptDigestMismatch", "false", boolean(&s.AcceptDigestMismatch), "Import ZooKeeper's data although its digest shows that a log may be missing. Remove it after the import."),
		row("snapshot.trust.empty", "false", boolean(&s.TrustEmptySnapshot), "Import ZooKeeper's logs although there is no snapshot."),
		row("emulate353TTLNodes", "false", boolean(&s.Emulate353TTL), "Read imported TTL nodes as ZooKeeper 3.5.3 wrote them."),
	}
}
