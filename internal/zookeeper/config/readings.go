package config

// This file says where ZooKeeper 3.9 looks for each key, and how it reads the
// value. Flags and Sources.Settings never pass through it: ZooKeeper has none.

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A place says where ZooKeeper looks for a key, and what becomes of it in the other place.
type place int

const (
	fileOrProperty place = iota
	fileOnly
	// fileOnlyVital stops the start as a property: whoever relied on it there
	// would lose data, members or protection if it were dropped.
	fileOnlyVital
	propertyOnly
	// propertyFirst counts in the file too, since clients would be turned away without it.
	propertyFirst
)

// A reading is how ZooKeeper takes some keys. Those that have none may stand in
// either place, and their rows refuse whatever it would read another way.
type reading struct {
	names string // separated by spaces; a final * stands for a family
	place place
	value valueReading // nil if the row's parser agrees with ZooKeeper
}

// A valueReading returns the text that says to a row's parser what the given one says
// to ZooKeeper, and an explanation if the two differ. It fails if neither meaning is safe.
type valueReading func(text string) (meant, explanation string, err error)

// The first reading that names a key counts.
var readings = []reading{
	{"clientPortAddress secureClientPortAddress metricsProvider.httpHost", fileOnlyVital, loopbackIfEmpty},
	{"dataDir dataLogDir autopurge.* clientPort secureClientPort dynamicConfigFile server.* group.* weight.* standaloneEnabled " +
		"sslQuorum portUnification quorum.auth.* metricsProvider.httpsPort metricsProvider.ssl.*", fileOnlyVital, nil},
	{"clientPortListenBacklog maxClientCnxns tickTime minSessionTimeout maxSessionTimeout localSessionsEnabled localSessionsUpgradingEnabled " +
		"initLimit syncLimit electionAlg oraclePath peerType reconfigEnabled quorumListenOnAllIPs sslQuorumReloadCertFiles metricsProvider.*", fileOnly, nil},
	{"readonlymode.enabled", propertyOnly, nil},
	{preferIPv4Key, propertyOnly, trueOrElseFalse},
	{"znode.container.*", propertyOnly, javaNumberOrUnit},
	{"jute.maxbuffer", propertyFirst, javaNumberOrUnit},
	{"java.security.auth.login.config java.security.krb5.*", propertyFirst, nil},
	{"maxCnxns snapCount snapSizeLimitInKb flushDelay maxBatchSize fsync.warningthresholdms admin.serverPort admin.idleTimeout", fileOrProperty, javaNumber},
	{"admin.serverAddress", fileOrProperty, loopbackIfEmpty},
	{"admin.enableServer", fileOrProperty, offOnlyIfExact},
	{"leaderServes", fileOrProperty, exactWord("no", "yes")},
	{"kerberos.removeHostFromPrincipal kerberos.removeRealmFromPrincipal", fileOrProperty, exactWord("true", "false")},
	{"4lw.commands.whitelist", fileOrProperty, lowerCaseWords},
}

func matches(pattern, name string) bool {
	prefix, family := strings.CutSuffix(pattern, "*")
	return name == pattern || family && strings.HasPrefix(name, prefix)
}

func readingOf(name string) reading {
	for _, r := range readings {
		if slices.ContainsFunc(strings.Fields(r.names), func(pattern string) bool { return matches(pattern, name) }) {
			return r
		}
	}
	return reading{}
}

func loopbackIfEmpty(text string) (meant, explanation string, err error) {
	if text != "" {
		return text, "", nil
	}
	return "127.0.0.1", "an empty address is loopback; for every address, write 0.0.0.0", nil
}

// exactWord reads a switch that only one spelling moves from its default.
func exactWord(word, otherwise string) valueReading {
	return func(text string) (meant, explanation string, err error) {
		var given, moved bool
		if text == word || errors.Join(yesNo(&given)(text), yesNo(&moved)(word)) != nil || given != moved {
			return text, "", nil
		}
		return otherwise, fmt.Sprintf("only %q changes it, spelled just so", word), nil
	}
}

// trueOrElseFalse reads a switch as Java's Boolean.getBoolean does.
func trueOrElseFalse(text string) (meant, explanation string, err error) {
	if boolean(new(bool))(text) == nil {
		return text, "", nil
	}
	return "false", `only "true" turns it on`, nil
}

// offOnlyIfExact refuses to guess, since following ZooKeeper would open a port.
func offOnlyIfExact(text string) (meant, explanation string, err error) {
	if text != "false" && strings.EqualFold(text, "false") {
		return "", "", errors.New(`is ambiguous, since ZooKeeper ignores all but "false": write true or false, in lower case`)
	}
	return text, "", nil
}

func lowerCaseWords(text string) (meant, explanation string, err error) {
	words := strings.Split(text, ",")
	kept := slices.DeleteFunc(words, func(word string) bool { return word != strings.ToLower(word) })
	if len(kept) < len(words) {
		explanation = "a word counts only in lower case"
	}
	return strings.Join(kept, ","), explanation, nil
}

var (
	hexNumber   = regexp.MustCompile(`^(?:0[xX]|#)([[:xdigit:]]+)$`)
	octalNumber = regexp.MustCompile(`^0[0-9]+$`)
)

// javaNumber reads a number as Java's Integer.getInteger does.
func javaNumber(text string) (meant, explanation string, err error) {
	digits, base := text, 8
	if hex := hexNumber.FindStringSubmatch(text); hex != nil {
		digits, base = hex[1], 16
	} else if !octalNumber.MatchString(text) {
		return text, "", nil
	}
	n, err := strconv.ParseInt(digits, base, 64)
	if err != nil {
		return "", "", errors.New("is no number to Java, where a leading 0 means octal: write it in plain decimal")
	}
	if base == 8 && n > 7 {
		explanation = "a leading 0 means octal; for decimal, leave it out"
	}
	return strconv.FormatInt(n, 10), explanation, nil
}

// javaNumberOrUnit points out a unit, for the keys whose effect clients can see.
func javaNumberOrUnit(text string) (meant, explanation string, err error) {
	if meant, explanation, err = javaNumber(text); meant != "" && endsInLetter(meant) {
		explanation = "ZooKeeper ignores a value with a unit, and keeps its default"
	}
	return meant, explanation, err
}
