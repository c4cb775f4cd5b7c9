//go:build linux

package main

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/zabra/zabra/internal/zookeeper/jvmflags"
)

// configLines is a zoo.cfg in the making. The last line for a key wins.
type configLines struct {
	*variables
	lines []string
}

func (c *configLines) set(key string, value any) {
	c.lines = append(c.lines, fmt.Sprint(key, "=", value))
}

// take leaves out a key that has no value.
func (c *configLines) take(key, name, otherwise string) {
	if value := c.text(name, otherwise); value != "" {
		c.set(key, value)
	}
}

// bitnamiLines gives a variable whose meaning has changed between Bitnami's
// releases the one that lets fewer in, and says how to get the other.
func bitnamiLines(v *variables) []string {
	c := &configLines{variables: v}
	c.set("dataDir", bitnamiDataDir)
	c.take("dataLogDir", "ZOO_DATA_LOG_DIR", "")
	c.take("tickTime", "ZOO_TICK_TIME", "2000")
	c.take("initLimit", "ZOO_INIT_LIMIT", "10")
	c.take("syncLimit", "ZOO_SYNC_LIMIT", "5")
	c.take("preAllocSize", "ZOO_PRE_ALLOC_SIZE", "")
	c.take("snapCount", "ZOO_SNAPCOUNT", "")
	c.take("maxCnxns", "ZOO_MAX_CNXNS", "0")
	c.take("maxClientCnxns", "ZOO_MAX_CLIENT_CNXNS", "60")
	c.take("maxSessionTimeout", "ZOO_MAX_SESSION_TIMEOUT", "40000")
	c.take("autopurge.purgeInterval", "ZOO_AUTOPURGE_INTERVAL", "0")
	c.take("autopurge.snapRetainCount", "ZOO_AUTOPURGE_RETAIN_COUNT", "3")
	c.take("4lw.commands.whitelist", "ZOO_4LW_COMMANDS_WHITELIST", "srvr, mntr")
	c.take("peerType", "ZOO_PEER_TYPE", "")
	c.set("reconfigEnabled", v.yes("ZOO_RECONFIG_ENABLED"))
	c.set("quorumListenOnAllIPs", v.yes("ZOO_LISTEN_ALLIPS_ENABLED"))
	c.addMembers()
	c.addPorts()
	c.addMonitoring()
	for _, name := range v.names() {
		if key, found := strings.CutPrefix(name, "ZOO_CFG_"); found {
			c.take(strings.ReplaceAll(key, "_", "."), name, "")
		}
	}
	c.addAuthentication()
	return c.lines
}

var memberEntry = regexp.MustCompile(`^(\S+:\d+:\d+(?::observer|:participant)?)(?:::(\d+))?$`)

func (c *configLines) addMembers() {
	entries, withID := c.list("ZOO_SERVERS"), 0
	for i, entry := range entries {
		parts := memberEntry.FindStringSubmatch(entry)
		if parts == nil || strings.Contains(entry, "=") {
			c.fail("ZOO_SERVERS: %q is not host:port:port[:observer][::id]", entry)
			continue
		}
		id := strconv.Itoa(i + 1)
		if parts[2] != "" {
			id, withID = parts[2], withID+1
		}
		if len(entries) > 1 {
			c.set("server."+id, parts[1]+";"+c.clientPort())
		}
	}
	if withID > 0 && withID < len(entries) {
		c.fail("ZOO_SERVERS: only some entries end in ::id: give it in all, or in none")
	}
}

func (v *variables) clientPort() string { return v.text("ZOO_PORT_NUMBER", "2181") }
func (v *variables) securePort() string { return v.text("ZOO_TLS_PORT_NUMBER", "3181") }

func (c *configLines) addPorts() {
	if c.yes("ZOO_TLS_CLIENT_ENABLE") {
		c.set("secureClientPort", c.securePort())
		c.take("ssl.clientAuth", "ZOO_TLS_CLIENT_AUTH", "need")
		c.addStores("ssl.", "ZOO_TLS_CLIENT_")
		if len(c.list("ZOO_SERVERS")) < 2 && c.values["ZOO_CFG_clientPort"] == "" {
			say("there is no plaintext port beside TLS, as in Bitnami's latest image; ZOO_CFG_clientPort=%s opens it", c.clientPort())
		}
	} else {
		c.set("clientPort", c.clientPort())
	}
	if c.yes("ZOO_TLS_QUORUM_ENABLE") {
		c.set("sslQuorum", true)
		c.take("ssl.quorum.clientAuth", "ZOO_TLS_QUORUM_CLIENT_AUTH", "need")
		c.addStores("ssl.quorum.", "ZOO_TLS_QUORUM_")
	}
}

func (c *configLines) addStores(keyPrefix, namePrefix string) {
	for _, store := range []string{"keyStore", "trustStore"} {
		key, name := keyPrefix+store, namePrefix+strings.ToUpper(store)
		if c.values[name+"_FILE"] == "" {
			c.fail("%sENABLE needs %s_FILE: set it to the store's path", namePrefix, name)
		}
		c.take(key+".location", name+"_FILE", "")
		c.take(key+".type", name+"_TYPE", "")
		c.take(key+".password", name+"_PASSWORD", "")
	}
}

func (c *configLines) addMonitoring() {
	c.set("admin.enableServer", c.yes("ZOO_ENABLE_ADMIN_SERVER"))
	c.take("admin.serverAddress", "ZOO_ADMIN_SERVER_ADDRESS", "127.0.0.1")
	c.take("admin.serverPort", "ZOO_ADMIN_SERVER_PORT_NUMBER", "8080")
	if asked := c.values["ZOO_ENABLE_ADMIN_SERVER"]; asked == "" || c.yes("ZOO_ENABLE_ADMIN_SERVER") && c.values["ZOO_ADMIN_SERVER_ADDRESS"] == "" {
		say("other hosts have no admin port, as in Bitnami's latest image; ZOO_ENABLE_ADMIN_SERVER=yes with ZOO_ADMIN_SERVER_ADDRESS=0.0.0.0 opens it")
	}
	if c.yes("ZOO_ENABLE_PROMETHEUS_METRICS") {
		c.set("metricsProvider.className", "org.apache.zookeeper.metrics.prometheus.PrometheusMetricsProvider")
		c.take("metricsProvider.httpPort", "ZOO_PROMETHEUS_METRICS_PORT_NUMBER", "7000")
	}
	level := jvmflags.LogLevel(c.text("ZOO_LOG_LEVEL", "INFO"))
	if level == "" {
		c.fail("ZOO_LOG_LEVEL is %q: set it to DEBUG, INFO, WARN or ERROR", c.values["ZOO_LOG_LEVEL"])
	}
	c.set("zabra.log.level", level)
	if c.values["ZOO_HEAP_SIZE"] != "" {
		say("ZOO_HEAP_SIZE has no effect: the server keeps within the container's memory limit")
	}
}

func (c *configLines) addAuthentication() {
	clients, peers := c.yes("ZOO_ENABLE_AUTH"), c.yes("ZOO_ENABLE_QUORUM_AUTH")
	if c.yes("ZOO_FIPS_MODE") && (clients || peers) {
		c.fail("ZOO_FIPS_MODE forbids DIGEST-MD5, which ZOO_ENABLE_AUTH and ZOO_ENABLE_QUORUM_AUTH use: set it to no")
	}
	if clients {
		c.set("authProvider.1", "org.apache.zookeeper.server.auth.SASLAuthenticationProvider")
	}
	if clients && !c.yes("ALLOW_ANONYMOUS_LOGIN") {
		c.set("sessionRequireClientSASLAuth", true)
		say("every client must log in, as in Bitnami's latest image; ALLOW_ANONYMOUS_LOGIN=yes leaves it to the ACLs")
	}
	if peers {
		c.set("quorum.auth.enableSasl", true)
		c.set("quorum.auth.learnerRequireSasl", true)
		c.set("quorum.auth.serverRequireSasl", true)
	}
}
