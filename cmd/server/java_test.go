package main

import (
	"fmt"
	"strings"
	"testing"
)

func TestJavasCommandLine(t *testing.T) {
	const class = " org.apache.zookeeper.server.quorum.QuorumPeerMain zoo.cfg"
	environment := map[string]string{"JVMFLAGS": "-Dunread=1", "JAVA_TOOL_OPTIONS": "-Da=weak", "_JAVA_OPTIONS": "-Dz=strong"}
	for line, want := range map[string]string{
		"-cp a.jar:b -Xmx1g --add-opens a/b=c -Da=1=2 -Dz=1" + class:               `zoo.cfg "" map[a:1=2 z:strong]`,
		"-Dzookeeper.log.dir=/l -Dzookeeper.root.logger=TRACE,ROLLINGFILE" + class: `zoo.cfg "/l/zookeeper.log" map[a:weak z:strong zabra.log.level:debug]`,
		"--log-file=out -Dzookeeper.root.logger=INFO,CONSOLE,ROLLINGFILE" + class:  `zoo.cfg "out"`,
		"-Dpassword=two secrets" + class:                                           "argument 2 is not one of Java's options",
		"@flags" + class:                                                           "file of Java arguments",
		"org.apache.zookeeper.server.quorum.QuorumPeerMain":                        "no config file",
		"org.apache.zookeeper.server.PurgeTxnLog data -n 3":                        "autopurge.purgeInterval",
		"org.apache.zookeeper.server.SnapshotFormatter":                            "not a part of Zabra",
		"org.apache.zookeeper.cfg":                                                 `org.apache.zookeeper.cfg "" map[a:weak unread:1 z:strong]`,
	} {
		a, err := parseArguments(strings.Fields(line), func(name string) string { return environment[name] })
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprintf("%s %q %v", a.File, a.logFile, a.Properties)
		}
		if !strings.Contains(got, want) || strings.Contains(got, "secrets") {
			t.Errorf("%s gives %s, want %s", line, got, want)
		}
	}
}
