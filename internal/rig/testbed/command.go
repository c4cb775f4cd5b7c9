package testbed

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const jarDir = "/usr/share/java"

// ClassPath returns a Java class path of Debian's jars, named without ".jar". It
// fails if one is not installed.
func ClassPath(jars ...string) (string, error) {
	paths := make([]string, len(jars))
	for i, jar := range jars {
		paths[i] = filepath.Join(jarDir, jar+".jar")
		if _, err := os.Stat(paths[i]); err != nil {
			return "", fmt.Errorf("a Debian package is missing (zookeeper or libcurator-recipes-java): %w", err)
		}
	}
	return strings.Join(paths, string(os.PathListSeparator)), nil
}

// CheapJVMFlags returns flags that trade a JVM's top speed for a quick start.
func CheapJVMFlags() []string {
	return []string{"-XX:TieredStopAtLevel=1", "-Xshare:auto", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Xmx512m"}
}

func (s *Server) commandLine() ([]string, error) {
	o := &s.Options
	var properties []string
	for _, key := range slices.Sorted(maps.Keys(o.Properties)) {
		properties = append(properties, "-D"+key+"="+o.Properties[key])
	}
	if o.Kind == Zabra {
		binary, err := o.binary()
		return slices.Concat(o.Wrapper, []string{binary}, properties, o.Args, []string{s.ConfigFile}), err
	}
	var tuning []string
	if !o.FullSpeed {
		tuning = append(CheapJVMFlags(), "-Dorg.slf4j.simpleLogger.defaultLogLevel=error")
	}
	classPath, err := ZooKeeperClassPath(!o.FullSpeed)
	return slices.Concat(o.Wrapper, []string{"java"}, tuning, o.JVMFlags, properties,
		[]string{"-cp", cmp.Or(o.ClassPath, classPath), "org.apache.zookeeper.server.quorum.QuorumPeerMain", s.ConfigFile}), err
}
