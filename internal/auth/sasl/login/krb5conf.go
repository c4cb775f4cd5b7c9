package login

// gokrb5 refuses a krb5.conf for values that it has no use for, panics at a nested
// block, and follows no include. So it is handed only the relations that a login needs.

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/jcmturner/gokrb5/v8/config"

	"github.com/zabra/zabra/internal/textfile"
)

var neededDefaults = []string{
	"default_realm", "clockskew", "dns_lookup_kdc", "udp_preference_limit", "canonicalize", "noaddresses",
	"default_tkt_enctypes", "default_tgs_enctypes", "permitted_enctypes",
}

// relations holds what krb5.conf says. Of two values for one name, the first counts.
type relations struct {
	defaults, domains map[string]string
	kdcs              map[string][]string // by realm
	seen              map[string]bool     // files, so that includes end
}

// krb5 reads krb5.conf. Only a login needs the KDCs in it, so the default file
// may be missing.
func (f Files) krb5() (*config.Config, error) {
	path := cmp.Or(f.Krb5, "/etc/krb5.conf")
	r := relations{map[string]string{}, map[string]string{}, map[string][]string{}, map[string]bool{}}
	if err := r.read(path); err != nil && (f.Krb5 != "" || !errors.Is(err, fs.ErrNotExist)) {
		return nil, fmt.Errorf("%s: %w", krb5Key, err)
	}
	if f.Realm != "" {
		r.defaults["default_realm"] = f.Realm
	}
	if f.KDC != "" {
		r.kdcs[r.defaults["default_realm"]] = strings.Split(f.KDC, ":")
	}
	parsed, err := config.NewFromString(r.String())
	if _, minor := errors.AsType[config.UnsupportedDirective](err); err != nil && !minor {
		return nil, fmt.Errorf("%s: %s: %w", krb5Key, path, err)
	}
	if len(r.seen) > 1 {
		f.warn(fmt.Sprintf("the files that %s includes count, as in Java; %s can name one without them", path, krb5Key))
	}
	if skew := parsed.LibDefaults.Clockskew; skew != config.New().LibDefaults.Clockskew {
		f.warn(fmt.Sprintf("clocks must agree within %v, the clockskew of %s; without it, within five minutes", skew, path))
	}
	if f.Realm != "" || f.KDC != "" {
		f.warn(fmt.Sprintf("java.security.krb5.realm and .kdc win over %s, as in Java; remove them to follow the file", path))
	}
	return parsed, nil
}

var braceOnNextLine = regexp.MustCompile(`=\s*\{`)

func (r relations) read(path string) error {
	if r.seen[path] {
		return nil
	}
	text, err := textfile.Read(path)
	if err != nil {
		return err
	}
	r.seen[path] = true
	var within []string // the section, and the open blocks
	for line := range strings.Lines(braceOnNextLine.ReplaceAllString(string(text), "= {")) {
		line = strings.TrimSpace(line)
		name, value, isRelation := strings.Cut(line, "=")
		name, value = strings.TrimSpace(name), strings.Trim(value, " \t\"'")
		switch directive, target, _ := strings.Cut(line, " "); {
		case line == "" || line[0] == '#' || line[0] == ';':
		case directive == "include" || directive == "includedir":
			if err := r.include(strings.TrimSpace(target), directive == "includedir"); err != nil {
				return err
			}
		case line[0] == '[':
			section, _, _ := strings.Cut(line[1:], "]")
			within = []string{strings.ToLower(strings.TrimSpace(section))}
		case line[0] == '}' && len(within) > 1:
			within = within[:len(within)-1]
		case strings.HasPrefix(value, "{") && !strings.Contains(value, "}"):
			within = append(within, name)
		case isRelation && value != "" && !strings.ContainsAny(line, "{}"):
			r.keep(within, strings.ToLower(name), value)
		}
	}
	return nil
}

var includedName = regexp.MustCompile(`^([\w-]+|[^.].*\.conf)$`)

// include passes over what is missing: a container often has the file without its directory.
func (r relations) include(path string, isDirectory bool) (err error) {
	if !isDirectory {
		if err = r.read(path); errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	}
	entries, err := os.ReadDir(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if includedName.MatchString(entry.Name()) && !entry.IsDir() {
			err = errors.Join(err, r.include(filepath.Join(path, entry.Name()), false))
		}
	}
	return err
}

func (r relations) keep(within []string, name, value string) {
	value = strings.ReplaceAll(value, ",", " ")
	switch {
	case slices.Equal(within, []string{"libdefaults"}) && slices.Contains(neededDefaults, name):
		r.defaults[name] = cmp.Or(r.defaults[name], value)
	case slices.Equal(within, []string{"domain_realm"}):
		r.domains[name] = cmp.Or(r.domains[name], value)
	case len(within) == 2 && within[0] == "realms" && name == "kdc":
		value, _, _ = strings.Cut(value, "#")
		r.kdcs[within[1]] = append(r.kdcs[within[1]], strings.Fields(value)...)
	}
}

func (r relations) String() string {
	var text strings.Builder
	for section, values := range map[string]map[string]string{"libdefaults": r.defaults, "domain_realm": r.domains} {
		fmt.Fprintf(&text, "[%s]\n\n", section) // gokrb5 loses track of a section without a line.
		for name, value := range values {
			fmt.Fprintf(&text, "%s = %s\n", name, value)
		}
	}
	text.WriteString("[realms]\n\n")
	for _, realm := range slices.Sorted(maps.Keys(r.kdcs)) {
		fmt.Fprintf(&text, "%s = {\n", realm)
		for _, kdc := range r.kdcs[realm] {
			fmt.Fprintf(&text, "kdc = %s\n", kdc)
		}
		text.WriteString("}\n")
	}
	return text.String()
}
