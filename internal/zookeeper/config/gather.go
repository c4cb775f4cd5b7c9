package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/zabra/zabra/internal/zookeeper/member"
)

const propertyPrefix = "zookeeper."

// gather merges the sources. It goes from the strongest to the weakest, so
// that a value which loses is never judged.
func (l *loader) gather(sources Sources) error {
	for name, value := range sources.Settings {
		l.given[name] = Setting{name, strings.TrimSpace(value), FromOverride}
	}
	var aboveFile, file, belowFile []Setting
	// Backward, so that of a key's two names the one with the prefix wins.
	for _, property := range slices.Backward(slices.Sorted(maps.Keys(sources.Properties))) {
		name, isKey := l.keyOfProperty(property)
		switch s, at := (Setting{name, sources.Properties[property], FromProperty}), readingOf(name).place; {
		case !isKey:
		case at == propertyOnly || at == propertyFirst:
			aboveFile = append(aboveFile, s)
		default:
			belowFile = append(belowFile, s)
		}
	}
	if l.File != "" {
		values, err := readProperties(l.File)
		if err != nil {
			return err
		}
		for _, name := range slices.Sorted(maps.Keys(values)) {
			file = append(file, Setting{name, values[name], FromFile})
		}
	}
	for _, s := range slices.Concat(aboveFile, file, belowFile) {
		if err := l.offer(s); err != nil {
			return err
		}
	}
	return nil
}

// keyOfProperty warns of a Java property that stands for no key.
func (l *loader) keyOfProperty(property string) (name string, isKey bool) {
	name, prefixed := strings.CutPrefix(property, propertyPrefix)
	k, known := l.find(name)
	_, number, _ := strings.Cut(name, ".")
	_, notNumbered := member.ParseID(number)
	misnamed := "the Java property %.100q is ignored, as by ZooKeeper; did you mean %.100q?"
	switch {
	case strings.HasPrefix(name, "zabra."), name == "fsync.warningthresholdms": // Both forms work.
		return name, true
	case prefixed && k.bare:
		l.warn(misnamed, property, name)
	case member.IsKey(name) && notNumbered != nil, !prefixed && (!known || k.idle):
		l.warn("the Java property %.100q is not a setting of the server, and is ignored", property)
	case !prefixed && !k.bare:
		l.warn(misnamed, property, propertyPrefix+name)
	default:
		return name, true
	}
	return "", false
}

// offer takes a value from the file or a property, as ZooKeeper would.
func (l *loader) offer(s Setting) error {
	s.Value = strings.TrimSpace(s.Value)
	k, known := l.find(s.Key)
	if stronger, lost := l.given[s.Key]; lost {
		if stronger.Source == FromProperty && s.Source == FromFile && stronger.Value != s.Value {
			l.warn("%.100q in the file gives way to the Java property, as in ZooKeeper", s.Key)
		}
		return nil
	}
	if !known || k.idle {
		l.given[s.Key] = s
		return nil
	}
	r := readingOf(s.Key)
	if counts, err := l.checkPlace(s, r.place, strings.EqualFold(s.Value, k.fallback)); !counts {
		return err
	}
	if r.value != nil {
		meant, explanation, err := r.value(s.Value)
		switch {
		case err != nil:
			return fmt.Errorf("%s: %.200q %w", s.Key, s.Value, err)
		case explanation == "":
		case meant == s.Value:
			l.warn("%s: %.200q counts here, but %s", s.Key, s.Value, explanation)
		default:
			l.warn("%s: %.200q means %.200q, as in ZooKeeper: %s", s.Key, s.Value, meant, explanation)
		}
		s.Value = meant
	}
	l.given[s.Key] = s
	return nil
}

// checkPlace reports whether a setting counts where it stands.
func (l *loader) checkPlace(s Setting, at place, isDefault bool) (counts bool, err error) {
	besideFile := s.Source == FromProperty && l.File != ""
	switch {
	case besideFile && at == fileOnlyVital && !isDefault:
		return false, fmt.Errorf("ZooKeeper ignores the Java property %.100q: remove it, or to make it count, move %.100q to %s", propertyPrefix+s.Key, s.Key, l.File)
	case besideFile && (at == fileOnly || at == fileOnlyVital):
		l.warn("the Java property %.100q is ignored, as by ZooKeeper; to make it count, move %.100q to the file", propertyPrefix+s.Key, s.Key)
		return false, nil
	case s.Source == FromFile && at == propertyOnly:
		l.warn("%q in the file is ignored, as by ZooKeeper; to make it count, pass it with -D", s.Key)
		return false, nil
	case s.Source == FromFile && at == propertyFirst && !isDefault:
		l.warn("%q in the file counts here, but ZooKeeper ignores it; pass it with -D, or remove it", s.Key)
	}
	return true, nil
}
