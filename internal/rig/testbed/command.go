package testbed

import (
	"fmt"
	"hash/crc32"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

const (
	module = "github.com/zabra/zabra"
	jarDir = "/usr/share/java"
)

// ServerBinary builds cmd/server, once a process, and returns its path. The
// environment variable ZABRA_SERVER names a binary to use instead.
func ServerBinary() (string, error) { return serverBinary() }

var serverBinary = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("ZABRA_SERVER"); path != "" {
		return filepath.Abs(path)
	}
	return build("server", "zabra.exe")
})

// ControlBinary builds cmd/zabractl, once a process, and returns its path.
func ControlBinary() (string, error) { return controlBinary() }

var controlBinary = sync.OnceValues(func() (string, error) { return build("zabractl", "zabractl.exe") })

func build(command, name string) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	// A lasting path spares the link when nothing has changed. It depends on the
	// working directory, because packages are tested in parallel.
	path := filepath.Join(cache, "zabra-testbed", fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(dir))), name)
	if output, err := exec.Command("go", "build", "-buildvcs=false", "-o", path, module+"/cmd/"+command).CombinedOutput(); err != nil {
		return "", fmt.Errorf("building %s: %w\n%s", command, err, output)
	}
	return path, nil
}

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
		binary, err := ServerBinary()
		return slices.Concat(o.Wrapper, []string{binary}, properties, o.Args, []string{s.ConfigFile}), err
	}
	logger, tuning := "slf4j-simple", append(CheapJVMFlags(), "-Dorg.slf4j.simpleLogger.defaultLogLevel=error")
	if o.FullSpeed {
		logger, tuning = "slf4j-nop", nil
	}
	// Debian's manifest leaves out jars that the AdminServer and TLS need.
	classPath, err := ClassPath("zookeeper", logger, "servlet-api", "jetty9-util-ajax",
		"netty-codec", "netty-resolver", "netty-transport-native-unix-common")
	return slices.Concat(o.Wrapper, []string{"java"}, tuning, o.JVMFlags, properties,
		[]string{"-cp", classPath, "org.apache.zookeeper.server.quorum.QuorumPeerMain", s.ConfigFile}), err
}
