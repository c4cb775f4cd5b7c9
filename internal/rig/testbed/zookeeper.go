package testbed

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// ZooKeeperVariable is the environment variable that holds the class path of the
// ZooKeeper to run. If it is empty, Debian's runs.
const ZooKeeperVariable = "ZABRA_ZOOKEEPER_CLASSPATH"

// InstalledZooKeeper returns the class path of the ZooKeeper 3.9 that
// .ci/install-zookeeper has installed, or "" if there is none.
func InstalledZooKeeper() string {
	cache, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	dir := filepath.Join(cache, "zabra-zookeeper-3.9")
	if _, err := os.Stat(dir); err != nil {
		return ""
	}
	return filepath.Join(dir, "*")
}

// ZooKeeperClassPath returns the class path that a ZooKeeper server is given.
// Only Debian's can be told whether to log.
func ZooKeeperClassPath(logging bool) (string, error) {
	if chosen := os.Getenv(ZooKeeperVariable); chosen != "" {
		return absoluteClassPath(chosen)
	}
	logger := "slf4j-nop"
	if logging {
		logger = "slf4j-simple"
	}
	// Debian's manifest leaves out jars that the AdminServer and TLS need.
	return ClassPath("zookeeper", logger, "servlet-api", "jetty9-util-ajax",
		"netty-codec", "netty-resolver", "netty-transport-native-unix-common")
}

// absoluteClassPath is needed because a server runs in a directory of its own.
func absoluteClassPath(classPath string) (string, error) {
	entries := filepath.SplitList(classPath)
	for i, entry := range entries {
		path, err := filepath.Abs(entry)
		if err == nil {
			_, err = os.Stat(strings.TrimSuffix(path, "*"))
		}
		if err != nil {
			return "", fmt.Errorf("ZooKeeper's class path: %w", err)
		}
		entries[i] = path
	}
	return strings.Join(entries, string(os.PathListSeparator)), nil
}
