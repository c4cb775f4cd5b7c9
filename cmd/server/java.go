package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zabra/zabra/internal/buildinfo"
	"github.com/zabra/zabra/internal/zookeeper/jvmflags"
)

// ZooKeeper's scripts run Zabra if they are told that it is their Java. The class
// that they name says which of ZooKeeper's programs they want.
const classPrefix = "org.apache.zookeeper."

// javaCommand is a command line meant for Java.
type javaCommand struct {
	properties map[string]string
	logFile    string
	class      string // without classPrefix
	args       []string
}

func isClass(arg string) bool {
	name, found := strings.CutPrefix(arg, classPrefix)
	name = name[strings.LastIndex(name, ".")+1:]
	return found && name != "" && 'A' <= name[0] && name[0] <= 'Z'
}

// parseJava takes properties from where Java does and nowhere else, since the
// script has already read its files.
func parseJava(args []string, getenv func(string) string) (*javaCommand, error) {
	from := func(names ...string) (map[string]string, error) {
		return jvmflags.Properties(nil, func(name string) string {
			if slices.Contains(names, name) {
				return getenv(name)
			}
			return ""
		})
	}
	weakest, weakestErr := from("JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS")
	strongest, strongestErr := from("_JAVA_OPTIONS")
	if err := errors.Join(weakestErr, strongestErr); err != nil {
		return nil, err
	}
	at := slices.IndexFunc(args, isClass)
	j := &javaCommand{properties: weakest, class: strings.TrimPrefix(args[at], classPrefix), args: args[at+1:]}
	takesValue := strings.Fields("-cp -classpath --class-path -p --module-path --add-modules --add-opens --add-exports --add-reads")
	for i := 0; i < at; i++ {
		switch option := args[i]; {
		case strings.HasPrefix(option, "-D"):
			key, value, _ := strings.Cut(option[2:], "=")
			j.properties[key] = value
		case strings.HasPrefix(option, "--log-file="):
			_, j.logFile, _ = strings.Cut(option, "=")
		case slices.Contains(takesValue, option):
			i++
		case jvmflags.NamesArgumentFile(option):
			return nil, errors.New("a file of Java arguments is not read: put its -D flags in JVMFLAGS")
		case !strings.HasPrefix(option, "-"): // It may be half of a password, so it is not shown.
			return nil, fmt.Errorf("argument %d is not one of Java's options: look for a stray space or quote in JVMFLAGS and JAVA_OPTS", i+1)
		}
	}
	maps.Copy(j.properties, strongest)
	return j, nil
}

// standInForJava returns the arguments for a server. It runs any other program itself, and exits.
func standInForJava(args []string, getenv func(string) string) (*arguments, error) {
	j, err := parseJava(args, getenv)
	if err != nil {
		return nil, err
	}
	switch j.class {
	case "server.quorum.QuorumPeerMain", "server.ZooKeeperServerMain":
		return j.serverArguments()
	case "ZooKeeperMain":
		return nil, j.becomeZabractl(append([]string{"--zkcli"}, j.args...)...)
	case "client.FourLetterWordMain":
		if len(j.args) < 3 {
			return nil, errors.New("FourLetterWordMain takes: host port word [secure]")
		}
		j.properties["zookeeper.client.secure"] = fmt.Sprint(len(j.args) > 3 && strings.EqualFold(j.args[3], "true"))
		j.properties["zookeeper.sasl.client"] = "false"
		return nil, j.becomeZabractl("--server", net.JoinHostPort(strings.Trim(j.args[0], "[]"), j.args[1]), "word", j.args[2])
	case "version.VersionInfoMain":
		fmt.Println("Apache ZooKeeper, version", strings.Replace(buildinfo.ZooKeeperVersion(), ", built on", "", 1))
		os.Exit(0)
	case "server.PurgeTxnLog":
		return nil, errors.New("the server removes its own old files: set autopurge.purgeInterval=1 in place of running zkCleanup.sh")
	}
	return nil, fmt.Errorf("ZooKeeper's %s is not a part of Zabra: run it with Java, or see zabractl inspect", j.class)
}

func (j *javaCommand) serverArguments() (*arguments, error) {
	a := newArguments()
	a.Properties, a.logFile = j.properties, j.logFile
	// As in "INFO,ROLLINGFILE". Debian's init script discards standard error.
	logger := strings.Fields(strings.ToLower(strings.ReplaceAll(j.properties["zookeeper.root.logger"], ",", " ")))
	if dir := j.properties["zookeeper.log.dir"]; slices.Contains(logger, "rollingfile") && !slices.Contains(logger, "console") {
		a.logFile = filepath.Join(dir, cmp.Or(j.properties["zookeeper.log.file"], "zookeeper.log"))
	}
	if len(logger) > 0 {
		if level := jvmflags.LogLevel(logger[0]); level != "" {
			a.Properties["zabra.log.level"] = cmp.Or(a.Properties["zabra.log.level"], level)
		}
	}
	for _, honoured := range []string{"zookeeper.root.logger", "zookeeper.log.dir", "zookeeper.log.file"} {
		delete(a.Properties, honoured)
	}
	if len(j.args) == 0 {
		return nil, errors.New("no config file follows the class")
	}
	return a, a.takePositional(j.args)
}

// becomeZabractl returns only if it fails.
func (j *javaCommand) becomeZabractl(args ...string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if err := jvmflags.HandOver(j.properties); err != nil {
		return err
	}
	program := filepath.Join(filepath.Dir(self), "zabractl")
	return fmt.Errorf("%s: %w", program, replaceProcess(append([]string{program}, args...)))
}
