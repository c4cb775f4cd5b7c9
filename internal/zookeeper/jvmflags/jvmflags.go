// Package jvmflags finds the Java properties that ZooKeeper's start scripts would pass:
// those of ZooKeeper itself, of Debian and of Kafka. It runs no command, and writes no file.
package jvmflags

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// noAutocreate holds no flags: with any value, zkServer.sh passes one for it.
const noAutocreate = "ZOO_DATADIR_AUTOCREATE_DISABLE"

// variables hold the JVM's flags. The later wins.
var variables = []string{
	"JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "JAVA_OPTS",
	"KAFKA_HEAP_OPTS", "KAFKA_JVM_PERFORMANCE_OPTS", "KAFKA_GC_LOG_OPTS", "KAFKA_JMX_OPTS", "KAFKA_LOG4J_OPTS", "KAFKA_OPTS", "EXTRA_ARGS",
	noAutocreate, "SERVER_JVMFLAGS", "JVMFLAGS", "_JAVA_OPTIONS",
}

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

// Variables names those in the environment that give a property.
func Variables(getenv func(string) string) []string {
	return slices.DeleteFunc(slices.Clone(variables), func(name string) bool {
		return !slices.ContainsFunc(split(name, getenv(name)), func(word string) bool { return strings.HasPrefix(word, "-D") })
	})
}

// Properties returns the -D flags that the variables hold once the files have been read.
func Properties(files []string, getenv func(string) string) (map[string]string, error) {
	if len(files) == 0 {
		return collect(getenv)
	}
	properties, err := fromFiles(files, getenv)
	if err != nil {
		return nil, fmt.Errorf("in %s: %w; or pass the -D flags yourself, with --shell-files=false", strings.Join(files, " or "), err)
	}
	return properties, nil
}

func fromFiles(files []string, getenv func(string) string) (map[string]string, error) {
	// Arithmetic and substitutions lose the mark, so a second run shows what they did with it.
	var runs [2]map[string]string
	for i, commandOutput := range []string{unknown, "987654321"} {
		values, err := evaluate(files, getenv, commandOutput)
		if err == nil {
			runs[i], err = collect(func(name string) string { return values[name] })
		}
		if err != nil {
			return nil, err
		}
	}
	either := maps.Clone(runs[0])
	maps.Copy(either, runs[1])
	for _, key := range slices.Sorted(maps.Keys(either)) {
		first, inFirst := runs[0][key]
		second, inSecond := runs[1][key]
		if first == second && inFirst == inSecond {
			continue
		}
		if !slices.ContainsFunc(idlePrefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) }) {
			return nil, undecidable("the property " + key)
		}
		delete(runs[0], key)
	}
	return runs[0], nil
}

func collect(valueOf func(variable string) string) (map[string]string, error) {
	properties := map[string]string{}
	for _, name := range variables {
		for _, word := range split(name, valueOf(name)) {
			pair, isProperty := strings.CutPrefix(word, "-D")
			key, value, _ := strings.Cut(pair, "=")
			switch {
			case strings.HasPrefix(word, unknown), isProperty && strings.Contains(key, unknown):
				return nil, undecidable(name)
			case NamesArgumentFile(word):
				return nil, fmt.Errorf("%s names a file of Java arguments, which is not read: put its -D flags in the variable", name)
			case isProperty:
				properties[key] = value
			}
		}
	}
	return properties, nil
}

// NamesArgumentFile reports whether an option makes Java read more of them from a file.
func NamesArgumentFile(option string) bool {
	return strings.HasPrefix(option, "@") || strings.HasPrefix(option, "-XX:VMOptionsFile=")
}

var (
	javaWord = regexp.MustCompile(`(?:"[^"]*"|'[^']*'|\S)+`)
	inQuotes = regexp.MustCompile(`"([^"]*)"|'([^']*)'`)
)

// split cuts a variable into flags. Quotes count only in those that Java reads itself.
func split(name, value string) []string {
	switch {
	case name == noAutocreate && value != "" && !strings.Contains(value, unknown):
		return []string{"-Dzookeeper.datadir.autocreate=false"}
	case !strings.HasSuffix(name, "_OPTIONS"):
		return strings.Fields(value)
	}
	words := javaWord.FindAllString(value, -1)
	for i, word := range words {
		words[i] = inQuotes.ReplaceAllString(word, "$1$2")
	}
	return words
}

func undecidable(what string) error {
	return fmt.Errorf("%s depends on a command, and Zabra runs none: write its value out", what)
}
