//go:build linux

package main

import (
	"cmp"
	"path/filepath"
	"strings"
)

const officialUser = 1000

func (v *variables) officialConfDir() string { return v.text("ZOO_CONF_DIR", "/conf") }
func (v *variables) officialDataDir() string { return v.text("ZOO_DATA_DIR", "/data") }
func (v *variables) officialLogDir() string  { return v.text("ZOO_DATA_LOG_DIR", "/datalog") }

// prepareOfficial leaves root only for the server, as that image does.
func prepareOfficial(v *variables, forServer bool) error {
	if forServer {
		say("standing in for the official image, with the data in %s", v.officialDataDir())
		v.sayIgnored(official)
		if err := becomeUser(officialUser, officialUser, v.officialDataDir(), v.officialLogDir(), v.text("ZOO_LOG_DIR", "/logs")); err != nil {
			return err
		}
	}
	lines, id := officialConfig(v), v.text("ZOO_MY_ID", "1")
	if v.err != nil {
		return v.err
	}
	if config := filepath.Join(v.officialConfDir(), "zoo.cfg"); !keepsConfig(config) {
		if err := writeShared(config, lines...); err != nil {
			return err
		}
	}
	if myid := filepath.Join(v.officialDataDir(), "myid"); !exists(myid) {
		return writeShared(myid, id)
	}
	return nil
}

func officialConfig(v *variables) []string {
	lines := []string{
		"dataDir=" + v.officialDataDir(),
		"dataLogDir=" + v.officialLogDir(),
		"tickTime=" + v.text("ZOO_TICK_TIME", "2000"),
		"initLimit=" + v.text("ZOO_INIT_LIMIT", "5"),
		"syncLimit=" + v.text("ZOO_SYNC_LIMIT", "2"),
		"autopurge.snapRetainCount=" + v.text("ZOO_AUTOPURGE_SNAPRETAINCOUNT", "3"),
		"autopurge.purgeInterval=" + v.text("ZOO_AUTOPURGE_PURGEINTERVAL", "0"),
		"maxClientCnxns=" + v.text("ZOO_MAX_CLIENT_CNXNS", "60"),
		"standaloneEnabled=" + v.text("ZOO_STANDALONE_ENABLED", "true"),
		"admin.enableServer=" + v.text("ZOO_ADMINSERVER_ENABLED", "true"),
	}
	lines = append(lines, strings.Fields(cmp.Or(v.values["ZOO_SERVERS"], "server.1=localhost:2888:3888;2181"))...)
	if words := v.text("ZOO_4LW_COMMANDS_WHITELIST", ""); words != "" {
		lines = append(lines, "4lw.commands.whitelist="+words)
	}
	return append(lines, strings.Fields(v.values["ZOO_CFG_EXTRA"])...)
}
