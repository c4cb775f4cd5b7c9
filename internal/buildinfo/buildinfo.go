// Package buildinfo says which build of Zabra is running.
package buildinfo

import (
	"regexp"
	"runtime/debug"
	"time"
)

// The linker sets these with -X; nothing changes them afterwards.
var (
	version = "0.1.0"
	date    string // RFC 3339
)

// compatibleWith is the release of ZooKeeper whose behaviour Zabra follows.
// Tools choose the features that they use by it.
const compatibleWith = "3.9.5"

var (
	// Monitoring tools fail on any other character in a version.
	unparsable = regexp.MustCompile(`[^A-Za-z0-9.-]`)
	// "go install" knows no commit, but a pseudo-version holds its time.
	pseudoVersion = regexp.MustCompile(`[.-](\d{14})-[0-9a-f]{12}`)
)

// Version returns Zabra's own version, such as "0.1.0".
func Version() string { return version }

// Commit returns the revision that was built, or "" if the build does not say.
func Commit() string { return setting("vcs.revision") }

// Date returns the time of the commit that was built. It is the start of 1970
// if the build does not say, as with "go run".
func Date() time.Time {
	for _, text := range []string{date, setting("vcs.time")} {
		if t, err := time.Parse(time.RFC3339, text); err == nil {
			return t.UTC()
		}
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		if match := pseudoVersion.FindStringSubmatch(info.Main.Version); match != nil {
			if t, err := time.Parse("20060102150405", match[1]); err == nil {
				return t
			}
		}
	}
	return time.Unix(0, 0).UTC()
}

// ZooKeeperVersion returns the version in the one form that all of ZooKeeper's
// tools parse: "3.9.5-zabra-0.1.0, built on 01/02/2026 03:04 GMT".
func ZooKeeperVersion() string { return zooKeeperVersion(version, Date()) }

func zooKeeperVersion(version string, built time.Time) string {
	return compatibleWith + "-zabra-" + unparsable.ReplaceAllString(version, "-") +
		", built on " + built.UTC().Format("01/02/2006 15:04") + " GMT"
}

func setting(key string) string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, s := range info.Settings {
			if s.Key == key {
				return s.Value
			}
		}
	}
	return ""
}
