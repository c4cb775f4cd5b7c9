package config

import (
	"errors"
	"path"
	"regexp"
	"slices"
	"strings"
)

const (
	prometheusProvider = "org.apache.zookeeper.metrics.prometheus.PrometheusMetricsProvider"
	builtInProvider    = "org.apache.zookeeper.metrics.impl.DefaultMetricsProvider"
	auditPackage       = "org.apache.zookeeper.audit."
)

func (l *loader) monitoringKeys() []key {
	a := &l.Admin
	return append([]key{
		row("4lw.commands.whitelist", "srvr", list(&l.Clients.Words), "The four-letter words to answer, separated by commas, or `*`. `srvr` is always answered."),
		row("admin.enableServer", "true", boolean(&a.Enabled), "Serve the console, `/commands`, `/metrics`, `/healthz` and `/readyz` over HTTP."),
		row("admin.serverAddress", "0.0.0.0", host(&l.admin.host), "The address to listen on."),
		row("admin.serverPort", "8080", port(&l.admin.port), "The port; 0 picks a free one. If the default is taken, the server warns and goes on without it."),
		row("admin.commandURL", "/commands", urlPath(&a.CommandURL), "The path of the commands."),
		row("admin.idleTimeout", "30000", duration(&a.Idle, 0), "Close an HTTP connection that is idle for this many ms."),
		row("admin.portUnification", "false", boolean(&a.PortUnification), "Take HTTPS as well, with the `ssl.quorum.*` stores."),
		row("admin.forceHttps", "false", boolean(&a.ForceHTTPS), "Take only HTTPS."),
		row("admin.needClientAuth", "false", boolean(&a.NeedClientAuth), "HTTPS callers must show a certificate."),
		row("admin.snapshot.enabled", "true", boolean(&a.Snapshot), "Allow the `snapshot` command."),
		row("admin.restore.enabled", "true", boolean(&a.Restore), "Allow the `restore` command."),
		row("zabra.admin.trustLoopback", "true", boolean(&a.TrustLoopback), "While `/` is open to all, a caller on loopback may copy or replace the whole tree, and stop clients. Turn it off behind a proxy that adds no header."),
		row("zabra.admin.openRootSuffices", "false", boolean(&a.OpenRootSuffices), "While `/` is open to all, any caller may copy or replace it, as in ZooKeeper."),
		row("admin.rateLimiterIntervalInMS", "300000", duration(&a.RateLimit, 0), "The least time between two uses of either."),
		row("zabra.pprof", "false", boolean(&a.Pprof), "Serve Go's profiles at `/debug/pprof/` on the admin port.").withFlag("pprof", ""),
		row("metricsProvider.className", "", verbatim(&l.metricsClass), "With ZooKeeper's `PrometheusMetricsProvider`, by its full name, `/metrics` also gets a port of its own."),
		row("metricsProvider.httpHost", "0.0.0.0", host(&l.metrics.host), "The address of that port."),
		row("metricsProvider.httpPort", "7000", port(&l.metrics.port), "Its number."),
		row("metricsProvider.exportJvmInfo", "true", boolean(&l.Metrics.ExportRuntime), "Include figures about the process and Go's runtime."),
	}, l.metricsTLSKeys()...)
}

// metricsTLSKeys are those of ZooKeeper's next release, 3.10.
func (l *loader) metricsTLSKeys() []key {
	const prefix = "metricsProvider.ssl."
	s := &l.Metrics.TLS
	s.Prefix = prefix
	return slices.Concat(
		[]key{row("metricsProvider.httpsPort", "", optional(port(&l.metricsTLSPort)),
			"A port for `/metrics` over HTTPS. The plain one is then served only if `metricsProvider.httpPort` is set. The two may be the same.")},
		storeKeys(&s.KeyStore, prefix+"keyStore.", "That port's key and certificate chain."),
		storeKeys(&s.TrustStore, prefix+"trustStore.", "The certificates that it trusts."),
		[]key{
			row(prefix+"need.client.auth", "true", boolean(&l.Metrics.NeedClientAuth), "Its callers must show a certificate."),
			row(prefix+"enabledProtocols", "", list(&s.EnabledProtocols), "The versions that it speaks, separated by commas."),
			row(prefix+"ciphersuites", "", list(&s.CipherSuites), "The cipher suites that it allows."),
		})
}

var plainPath = regexp.MustCompile(`^(/[\w.~-]+)+$`)

func urlPath(p *string) parser {
	return func(text string) error {
		if *p = path.Clean("/" + text); !plainPath.MatchString(*p) {
			return errors.New("is not a plain path such as /commands")
		}
		return nil
	}
}

func (l *loader) logKeys() []key {
	level := func(text string) error {
		if l.Log.Level.UnmarshalText([]byte(text)) != nil {
			return errors.New("is not debug, info, warn or error")
		}
		return nil
	}
	return []key{
		row("zabra.log.level", "info", level, "The least severe messages to log: `debug`, `info`, `warn` or `error`.").withFlag("log-level", "level"),
		row("zabra.log.format", "text", oneOf(&l.Log.Format, "text", "json"), "The form of the log, which goes to standard error: `text` or `json`.").withFlag("log-format", "text|json"),
		row("audit.enable", "false", boolean(&l.Audit.Enabled), "Record every write, with who asked for it."),
		row("zabra.audit.file", "", verbatim(&l.Audit.File), "The file to append those records to.").byDefault("the server's log"),
		row("audit.impl.class", "", only("Zabra loads no Java class; see zabra.audit.file", "", auditPackage+"Slf4jAuditLogger", auditPackage+"Log4jAuditLogger"),
			"A class other than ZooKeeper's own stops the start."),
	}
}

// idleKeys lists what ZooKeeper's files hold and Zabra has no use for. A key
// of the rest of the table wins over a family here.
func idleKeys() []key {
	var keys []key
	for _, group := range []struct{ why, names string }{
		{"ZooKeeper's server ignores it too", "requireClientAuthScheme jaasLoginRenew"},
		{"it is a setting of ZooKeeper's Java client", "sasl.client* client.secure clientCnxnSocket request.timeout disableAutoWatchReset"},
		{"Zabra logs in from the keytab whenever it needs a ticket", "kinit kerberos.minReLoginTimeMs requireKerberosConfig"},
		{"it concerns the JVM or its logging", "jvm.pause.* jmx.* log.dir log.file log.threshold root.logger fips-mode ssl.sslProvider admin.httpVersion"},
		{"observers follow the leader, and always write to disk", "observerMasterPort observerMaster.* syncEnabled"},
		{"the transport is chosen by zabra.transport", "serverCnxnFactory nio.* netty.*"},
		{"zabra.handshakeTimeout bounds that wait", "ssl.handshakeDetectionTimeoutMillis ssl.quorum.handshakeDetectionTimeoutMillis"},
		{"links between servers follow zabra.peer.heartbeat and zabra.peer.timeout",
			"cnxTimeout quorumCnxnTimeoutMs leaderConnectDelayDuringRetryMs connectToLearnerMasterLimit electionPortBindRetry tcpKeepAlive quorum.cnxn.threads.size multiAddress.* fastleader.*"},
		{"Zabra bounds its queues in bytes, by zabra.maxInFlightBytes and zabra.connection.maxBufferedBytes",
			"globalOutstandingLimit connection_throttle_* request_throttle_* request_throttler.* jute.maxbuffer.extrasize request_stale_* throttled_op_wait_time largeRequest*"},
		{"Zabra has its own file formats",
			"snapshot.compression.method txnLogSizeLimitInKb digest.enabled closeSessionTxn.enabled serializeLastProcessedZxid.enabled"},
		{"it tunes a part of ZooKeeper that Zabra does not have",
			"maxWriteQueuePollTime commitLogCount snapshotSizeFactor commitProcessor.* maxResponseCacheSize maxGetChildrenResponseCacheSize " +
				"enableEagerACLCheck forceSnapshotSync forward_learner_requests_to_commit_processor_disabled intBufferStartingSizeBytes messageTracker.* " +
				"watchManagerName watcherClean* maxInProcessingDeadWatchers bitHashCacheSize leader.* follower.* learner.* observer.* pathStats.* metricsProvider.*"},
	} {
		for name := range strings.FieldsSeq(group.names) {
			keys = append(keys, key{name: name, doc: group.why, idle: true})
		}
	}
	return keys
}
