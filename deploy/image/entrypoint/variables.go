//go:build linux

package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
)

// imageLogDir is the image's ZOO_DATA_LOG_DIR. Only the official image has a default,
// so it is spelled as nobody would, to tell it from a user's choice.
const imageLogDir = "/datalog/."

// The names that each image reads. Bitnami's also take the suffix _FILE.
var (
	sharedNames = strings.Fields(`ZOO_SERVERS ZOO_TICK_TIME ZOO_INIT_LIMIT ZOO_SYNC_LIMIT ZOO_MAX_CLIENT_CNXNS
		ZOO_4LW_COMMANDS_WHITELIST ZOO_DATA_LOG_DIR JVMFLAGS`)
	officialNames = strings.Fields(`ZOO_MY_ID ZOO_STANDALONE_ENABLED ZOO_ADMINSERVER_ENABLED
		ZOO_AUTOPURGE_PURGEINTERVAL ZOO_AUTOPURGE_SNAPRETAINCOUNT ZOO_CFG_EXTRA`)
	bitnamiNames = strings.Fields(`ZOO_PORT_NUMBER ZOO_SERVER_ID ZOO_PEER_TYPE ZOO_MAX_CNXNS ZOO_MAX_SESSION_TIMEOUT
		ZOO_ENABLE_ADMIN_SERVER ZOO_ADMIN_SERVER_ADDRESS ZOO_ADMIN_SERVER_PORT_NUMBER
		ZOO_AUTOPURGE_INTERVAL ZOO_AUTOPURGE_RETAIN_COUNT ZOO_PRE_ALLOC_SIZE ZOO_SNAPCOUNT
		ZOO_LOG_LEVEL ZOO_RECONFIG_ENABLED ZOO_LISTEN_ALLIPS_ENABLED ZOO_HC_TIMEOUT ZOO_FIPS_MODE ZOO_HEAP_SIZE
		ZOO_ENABLE_PROMETHEUS_METRICS ZOO_PROMETHEUS_METRICS_PORT_NUMBER ZOO_TLS_PORT_NUMBER
		ZOO_TLS_CLIENT_ENABLE ZOO_TLS_CLIENT_AUTH
		ZOO_TLS_CLIENT_KEYSTORE_FILE ZOO_TLS_CLIENT_KEYSTORE_TYPE ZOO_TLS_CLIENT_KEYSTORE_PASSWORD
		ZOO_TLS_CLIENT_TRUSTSTORE_FILE ZOO_TLS_CLIENT_TRUSTSTORE_TYPE ZOO_TLS_CLIENT_TRUSTSTORE_PASSWORD
		ZOO_TLS_QUORUM_ENABLE ZOO_TLS_QUORUM_CLIENT_AUTH
		ZOO_TLS_QUORUM_KEYSTORE_FILE ZOO_TLS_QUORUM_KEYSTORE_TYPE ZOO_TLS_QUORUM_KEYSTORE_PASSWORD
		ZOO_TLS_QUORUM_TRUSTSTORE_FILE ZOO_TLS_QUORUM_TRUSTSTORE_TYPE ZOO_TLS_QUORUM_TRUSTSTORE_PASSWORD
		ZOO_ENABLE_AUTH ZOO_CLIENT_USER ZOO_CLIENT_PASSWORD ZOO_SERVER_USERS ZOO_SERVER_PASSWORDS
		ZOO_ENABLE_QUORUM_AUTH ZOO_QUORUM_LEARNER_USER ZOO_QUORUM_LEARNER_PASSWORD
		ZOO_QUORUM_SERVER_USERS ZOO_QUORUM_SERVER_PASSWORDS`)
	// Bitnami's releases have had two names for leave to run without authentication.
	anonymousNames = []string{"ALLOW_ANONYMOUS_LOGIN", "ALLOW_EMPTY_PASSWORD"}
	// pathNames are read by the official image, or by zkServer.sh in both.
	pathNames = strings.Fields(`ZOO_CONF_DIR ZOO_DATA_DIR ZOO_LOG_DIR ZOO_LOG_FILE ZOO_LOG4J_PROP ZOO_NOEXEC ZOO_DATADIR_AUTOCREATE_DISABLE`)
)

// variables is the environment. It gathers the faults that it finds, so that one start names them all.
type variables struct {
	values map[string]string // without the empty ones, and without blanks around them
	err    error
}

func readVariables(environment []string) *variables {
	v := &variables{values: map[string]string{}}
	for _, pair := range environment {
		if name, value, _ := strings.Cut(pair, "="); strings.TrimSpace(value) != "" && pair != "ZOO_DATA_LOG_DIR="+imageLogDir {
			v.values[name] = strings.TrimSpace(value)
		}
	}
	return v
}

func (v *variables) names() []string { return slices.Sorted(maps.Keys(v.values)) }

func (v *variables) fail(format string, args ...any) {
	v.err = errors.Join(v.err, fmt.Errorf(format, args...))
}

// text is a value for one line of a file.
func (v *variables) text(name, otherwise string) string {
	if strings.ContainsAny(v.values[name], "\r\n") {
		v.fail("%s holds a line break: give it on one line", name)
	}
	return cmp.Or(v.values[name], otherwise)
}

// list splits a value as Bitnami does.
func (v *variables) list(name string) []string {
	return strings.Fields(strings.NewReplacer(",", " ", ";", " ").Replace(v.values[name]))
}

// yes refuses what Bitnami would take for no, such as "on": a lock may have been meant.
func (v *variables) yes(name string) bool {
	switch strings.ToLower(v.values[name]) {
	case "yes", "true", "1":
		return true
	case "no", "false", "0", "":
	default:
		v.fail("%s is %q: set it to yes or no", name, v.values[name])
	}
	return false
}

// readFiles lets NAME_FILE replace NAME. Where Bitnami goes on without the secret, it fails.
func (v *variables) readFiles() {
	for _, name := range slices.Concat(sharedNames, bitnamiNames, anonymousNames) {
		if path := v.values[name+"_FILE"]; path != "" {
			text, err := os.ReadFile(path)
			if err != nil {
				v.fail("%s_FILE: %w: mount the file so that user %d may read it", name, err, os.Getuid())
			}
			v.values[name] = strings.TrimSpace(string(text))
		}
	}
}

// readBy returns the one layout that reads a variable, or "".
func (v *variables) readBy(name string) layout {
	plain, fromFile := strings.CutSuffix(name, "_FILE")
	switch {
	case name == "ZOO_SERVERS" && strings.Contains(v.values[name], "="), slices.Contains(officialNames, name):
		return official
	case name == "ZOO_SERVERS", slices.Contains(bitnamiNames, name), strings.HasPrefix(name, "ZOO_CFG_"),
		fromFile && slices.Contains(slices.Concat(sharedNames, bitnamiNames), plain):
		return bitnami
	}
	return ""
}

// sayIgnored names what the replaced image would have passed over in silence.
func (v *variables) sayIgnored(chosen layout) {
	for _, name := range v.names() {
		known := v.readBy(name) == chosen || slices.Contains(sharedNames, name) || slices.Contains(pathNames, name)
		if !known && strings.HasPrefix(name, "ZOO_") {
			say("%s is ignored, as by the %s image", name, chosen)
		}
	}
}
