package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
)

const mask = "********"

// A loader is a Config in the making, with the values that only lead to others.
type loader struct {
	Config
	keys  []key
	given map[string]Setting // what the sources said, by key
	shown map[string]Setting // what is in force, by key

	client, secure, admin, metrics      endpoint
	dynamicFile, peerType, metricsClass string
	standaloneEnabled, enforceAuth      bool
	createDirs, createData              bool
	metricsTLSPort                      int
	canonicalHosts, digestNamed         bool
	purgeHours                          int
}

type endpoint struct {
	host string
	port int
}

func (e endpoint) String() string { return net.JoinHostPort(e.host, strconv.Itoa(e.port)) }

func newLoader() *loader {
	l := &loader{given: map[string]Setting{}, shown: map[string]Setting{}}
	for _, s := range l.table() {
		l.keys = append(l.keys, s.keys...)
	}
	return l
}

// Load reads and checks a server's settings.
func Load(sources Sources) (*Config, error) {
	l := newLoader()
	l.File, l.Properties = sources.File, maps.Clone(sources.Properties)
	if err := l.gather(sources); err != nil {
		return nil, err
	}
	for _, step := range []func() error{
		l.parse, l.settleStorage, l.settleMembers, l.settleTimes, l.settleClients, l.settleAuth, l.settleTLS, l.settleMonitoring,
	} {
		if err := step(); err != nil {
			return nil, l.withCaseHint(err)
		}
	}
	l.listEffective()
	config := l.Config
	return &config, nil
}

// withCaseHint explains a key that seems to be there, since a failed Load shows no warnings.
func (l *loader) withCaseHint(err error) error {
	for _, k := range l.keys {
		for name := range l.given {
			if name != k.name && strings.EqualFold(name, k.name) && strings.Contains(err.Error(), k.name) {
				return fmt.Errorf("%w; letter case matters in keys, so %q is not %q", err, name, k.name)
			}
		}
	}
	return err
}

// find returns the row for a key: its own, or else its family's.
func (l *loader) find(name string) (key, bool) {
	i := slices.IndexFunc(l.keys, func(k key) bool { return k.name == name })
	if i < 0 {
		i = slices.IndexFunc(l.keys, func(k key) bool { return matches(k.name, name) })
	}
	if i < 0 {
		return key{}, false
	}
	return l.keys[i], true
}

// fileless holds the defaults that differ without a config file: a server for
// this machine alone.
func fileless() map[string]string {
	return map[string]string{
		"dataDir":                 "data",
		"clientPortAddress":       "127.0.0.1",
		"secureClientPortAddress": "127.0.0.1",
		"admin.serverAddress":     "127.0.0.1",
		"4lw.commands.whitelist":  "ruok,srvr,envi,conf",
	}
}

// parse stores every default, and then every value given.
func (l *loader) parse() error {
	var fallbacks map[string]string
	if l.File == "" {
		fallbacks = fileless()
	}
	for _, k := range l.keys {
		if err := l.store(k, Setting{k.name, cmp.Or(fallbacks[k.name], k.fallback), FromDefault}); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(l.given)) {
		switch k, known := l.find(name); {
		case !known:
			l.warn("the key %.100q is unknown, and is ignored; the nearest known key is %q", name, l.nearest(name))
		case k.idle:
			l.warn("%.100q has no effect: %s", name, k.doc)
		default:
			if err := l.store(k, l.given[name]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *loader) store(k key, s Setting) error {
	if k.parse == nil {
		return nil
	}
	err := k.parse(s.Value)
	if k.secret && s.Value != "" {
		s.Value = mask
	}
	if err == nil && s.Source == FromFile && strings.Contains(s.Value, " #") {
		l.warn("%.100q is all of %.200q, as in ZooKeeper: a comment needs a line of its own", s.Key, s.Value)
	}
	if err != nil {
		return fmt.Errorf("%s: %.200q %w", Printable(s.Key), s.Value, err)
	}
	l.shown[s.Key] = s
	return nil
}

// Printable quotes text if it holds anything that could break a line of output.
func Printable(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}

func (l *loader) nearest(name string) string {
	name = strings.ToLower(strings.TrimPrefix(name[:min(len(name), 100)], propertyPrefix))
	best, least := "", len(name)+100
	for _, k := range l.keys {
		known := strings.ToLower(k.name)
		distance := min(levenshtein.ComputeDistance(name, known), levenshtein.ComputeDistance(name, strings.TrimPrefix(known, "zabra.")))
		if distance < least {
			best, least = k.name, distance
		}
	}
	return best
}

func (l *loader) warn(format string, args ...any) {
	l.Warnings = append(l.Warnings, fmt.Sprintf(format, args...))
}

// has reports whether a source gave the key a value.
func (l *loader) has(name string) bool { return l.given[name].Value != "" }

// show records a value that follows from other settings.
func (l *loader) show(name string, value any) {
	l.shown[name] = Setting{name, fmt.Sprint(value), cmp.Or(l.given[name].Source, FromDefault)}
}

// alwaysOn reads a switch for something that Zabra does in any case.
func (l *loader) alwaysOn(name string) parser {
	return func(text string) error {
		var on bool
		err := boolean(&on)(text)
		if err == nil && !on {
			l.warn("%q has no effect: it is always on", name)
		}
		return err
	}
}

// listEffective lists the settings that have a value, in the table's order.
func (l *loader) listEffective() {
	byRow := map[string][]Setting{}
	for _, name := range slices.Sorted(maps.Keys(l.shown)) {
		if k, _ := l.find(name); l.shown[name].Value != "" {
			byRow[k.name] = append(byRow[k.name], l.shown[name])
		}
	}
	for _, k := range l.keys {
		l.Effective = append(l.Effective, byRow[k.name]...)
	}
}

var errNotID = errors.New("is not a server id, a whole number from 0 up")
