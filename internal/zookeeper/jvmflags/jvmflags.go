// Package jvmflags finds the Java properties that ZooKeeper's start scripts would pass:
// those of ZooKeeper itself, of Debian and of Kafka. It runs no command, and writes no file.
package jvmflags

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// variables hold the JVM's flags. The later wins.
var variables = []string{"JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "JAVA_OPTS", "KAFKA_OPTS", "SERVER_JVMFLAGS", "JVMFLAGS", "_JAVA_OPTIONS"}

// idlePrefixes begin the properties of the JVM's own monitoring and logging, whose values do not matter here.
var idlePrefixes = []string{"java.rmi.", "com.sun.management.", "log4j", "logback", "zookeeper.log."}

// Files lists the shell files that go with a config file, in the order in which they are read.
func Files(configFile string) (files []string) {
	dir := filepath.Dir(configFile)
	exists := func(path string) bool {
		_, err := os.Stat(path)
		return !os.IsNotExist(err)
	}
	if debian := filepath.Join(dir, "environment"); exists(debian) {
		files = append(files, debian, filepath.Join(dir, "..", "..", "default", "zookeeper"))
	}
	files = append(files, filepath.Join(dir, "zookeeper-env.sh"), filepath.Join(dir, "java.env"))
	return slices.DeleteFunc(files, func(path string) bool { return !exists(path) })
}

// Properties returns the -D flags that the variables hold once the files have been read.
func Properties(files []string, getenv func(string) string) (map[string]string, error) {
	var flags []string
	for _, name := range variables {
		flags = append(flags, getenv(name))
	}
	if len(files) > 0 {
		var err error
		if flags, err = evaluate(files, getenv); err != nil {
			return nil, err
		}
	}
	properties := map[string]string{}
	for i, text := range flags {
		for _, word := range strings.Fields(text) { // as the scripts split them
			pair, isProperty := strings.CutPrefix(word, "-D")
			key, value, _ := strings.Cut(pair, "=")
			switch {
			case strings.HasPrefix(word, unknown), isProperty && strings.Contains(key, unknown):
				return nil, undecidable(files, variables[i])
			case strings.HasPrefix(word, "@"):
				return nil, fmt.Errorf("%s names a file of Java arguments, which is not read: put its -D flags in the variable", variables[i])
			case isProperty:
				properties[key] = value
			}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(properties)) {
		if !strings.Contains(properties[key], unknown) {
			continue
		}
		if !slices.ContainsFunc(idlePrefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) }) {
			return nil, undecidable(files, "the property "+key)
		}
		delete(properties, key)
	}
	return properties, nil
}

func undecidable(files []string, what string) error {
	return fmt.Errorf("in %s, %s depends on a command, and Zabra runs none: write its value out, or pass the -D flags yourself with --shell-files=false",
		strings.Join(files, " or "), what)
}
