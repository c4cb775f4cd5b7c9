//go:build linux

package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	bitnamiUser    = 1001
	bitnamiDataDir = "/bitnami/zookeeper/data"
	bitnamiConfDir = "/opt/bitnami/zookeeper/conf"
	bitnamiLogsDir = "/opt/bitnami/zookeeper/logs"
	bitnamiConfig  = bitnamiConfDir + "/zoo.cfg"
	bitnamiJAAS    = bitnamiConfDir + "/zoo_jaas.conf"
	bitnamiMyID    = bitnamiDataDir + "/myid"

	// preparedMark keeps run.sh from doing again what the entrypoint before it has done.
	preparedMark = "ZABRA_PREPARED"
)

func prepareBitnami(v *variables) error {
	if v.values[preparedMark] != "" {
		return nil
	}
	say("standing in for Bitnami's image, with the data in %s", bitnamiDataDir)
	v.sayIgnored(bitnami)
	v.readFiles()
	if !v.yes("ZOO_ENABLE_AUTH") && !v.allowsAnonymous() {
		v.fail("clients would need no password: set ZOO_ENABLE_AUTH=yes with ZOO_SERVER_USERS and ZOO_SERVER_PASSWORDS, or allow it with ALLOW_ANONYMOUS_LOGIN=yes")
	}
	for _, beside := range []string{filepath.Dir(bitnamiDataDir), bitnamiDataDir + "/data"} {
		if !holdsData(bitnamiDataDir) && holdsData(beside) {
			v.fail("the data is in %s, where the server would not see it: mount the volume so that it is in %s", beside, bitnamiDataDir)
		}
	}
	var config, jaas []string
	if !keepsConfig(bitnamiConfig) {
		config, jaas = bitnamiLines(v), jaasLines(v)
	}
	id := v.text("ZOO_SERVER_ID", "1")
	if v.err != nil {
		return v.err
	}

	// Run as root, Bitnami's image hands over to a user of its own making, who then owns the files.
	user := cmp.Or(ownerOf(bitnamiMyID), bitnamiUser)
	if err := becomeUser(user, 0, bitnamiDataDir, v.values["ZOO_DATA_LOG_DIR"], bitnamiLogsDir); err != nil {
		return err
	}
	if err := writeBitnamiConfig(v, config, jaas); err != nil {
		return err
	}
	if !holdsData(bitnamiDataDir) && id == "1" && v.yes("ZOO_ENABLE_AUTH") && v.list("ZOO_SERVER_USERS") != nil {
		if err := writeFile(unlockedMark, "The top nodes have no ACL yet."); err != nil {
			return err
		}
	}
	if !exists(bitnamiMyID) {
		if err := writeShared(bitnamiMyID, id); err != nil {
			return err
		}
	}
	err := errors.Join(os.Setenv("JVMFLAGS", v.values["JVMFLAGS"]), os.Setenv(preparedMark, "yes"))
	if err == nil && exists(unlockedMark) {
		return lockTopNodes(v)
	}
	return err
}

func (v *variables) allowsAnonymous() bool {
	return v.yes(anonymousNames[0]) || v.yes(anonymousNames[1])
}

// writeBitnamiConfig writes zoo.cfg last, since a start that finds one writes nothing.
func writeBitnamiConfig(v *variables, config, jaas []string) error {
	if config == nil {
		return addPeerType(v.values["ZOO_PEER_TYPE"])
	}
	flags := v.values["JVMFLAGS"]
	if len(jaas) > 0 {
		if err := writeFile(bitnamiJAAS, jaas...); err != nil {
			return err
		}
		flags += " -Djava.security.auth.login.config=" + bitnamiJAAS
	}
	// In Bitnami's image too the shell reads the flags once more, and so takes quotes out of them.
	if err := writeFile(bitnamiConfDir+"/java.env", fmt.Sprintf(`export JVMFLAGS="%s"`, flags)); err != nil {
		return err
	}
	return writeFile(bitnamiConfig, config...)
}

// addPeerType makes the one change that Bitnami's image makes to a config of the user's.
func addPeerType(role string) error {
	text, err := os.ReadFile(bitnamiConfig)
	if line := "peerType=" + role; err == nil && role != "" && !slices.Contains(strings.Fields(string(text)), line) {
		return writeFile(bitnamiConfig, string(text), line)
	}
	return err
}
