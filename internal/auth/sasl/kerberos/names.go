package kerberos

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Principal is a Kerberos name, such as zookeeper/host@REALM.
type Principal struct {
	Parts []string
	Realm string
}

// ParsePrincipal splits name[/host][@REALM].
func ParsePrincipal(text, defaultRealm string) Principal {
	name, realm, _ := strings.Cut(text, "@")
	return Principal{strings.Split(name, "/"), cmp.Or(realm, defaultRealm)}
}

func (p Principal) String() string { return strings.Join(p.Parts, "/") + "@" + p.Realm }

// Equal reports whether the two are the same name.
func (p Principal) Equal(q Principal) bool {
	return p.Realm == q.Realm && slices.Equal(p.Parts, q.Parts)
}

// Namer turns principals into ids of the sasl scheme, as ZooKeeper does.
type Namer struct {
	DefaultRealm            string
	RemoveHost, RemoveRealm bool
	Rules                   []Rule
}

// Name applies the first rule that fits. If none does, the id is the whole
// principal, so that a user of another realm never passes for one of ours.
func (n Namer) Name(p Principal) (string, error) {
	if len(p.Parts) == 0 || strings.ContainsAny(strings.Join(p.Parts, ""), "/@") {
		return "", fmt.Errorf("GSSAPI: the principal %q is ambiguous", p)
	}
	for _, rule := range n.Rules {
		name, fits := rule.apply(p, n.DefaultRealm)
		if !fits || len(p.Parts) > 2 {
			continue
		}
		if name == "" || strings.ContainsAny(name, "/@") {
			break
		}
		if len(p.Parts) == 2 && !n.RemoveHost {
			name += "/" + p.Parts[1]
		}
		if !n.RemoveRealm {
			name += "@" + p.Realm
		}
		return name, nil
	}
	return p.String(), nil
}

// Rule is one entry of auth_to_local. The zero Rule is DEFAULT: the first part of
// a principal of the default realm.
type Rule struct {
	parts       int
	format      string
	match, from *regexp.Regexp // either may be nil
	to          string
	everywhere  bool
}

var (
	ruleSyntax = regexp.MustCompile(`^(?:DEFAULT|RULE:\[([1-9]):([^\]]*)\](?:\(([^)]*)\))?(?:s/([^/]*)/([^/]*)/(g)?)?)\s*`)
	parameter  = regexp.MustCompile(`\$\d`)
)

// ParseRules reads DEFAULT and RULE:[parts:format](match)s/from/to/g entries.
// Empty text means DEFAULT.
func ParseRules(text string) (rules []Rule, err error) {
	for rest := cmp.Or(strings.TrimSpace(text), "DEFAULT"); rest != ""; {
		found := ruleSyntax.FindStringSubmatch(rest)
		if found == nil {
			return nil, fmt.Errorf("%q is not DEFAULT or RULE:[n:format](match)s/from/to/", rest)
		}
		rule := Rule{format: found[2], everywhere: found[6] != ""}
		rule.parts, _ = strconv.Atoi(found[1])
		rule.to = parameter.ReplaceAllStringFunc(found[5], func(p string) string { return "${" + p[1:] + "}" })
		if found[3] != "" {
			rule.match, err = regexp.Compile("^(?:" + found[3] + ")$")
		}
		if found[4] != "" && err == nil {
			rule.from, err = regexp.Compile(found[4])
		}
		for _, p := range parameter.FindAllString(rule.format, -1) {
			if int(p[1]-'0') > rule.parts {
				err = fmt.Errorf("there is no %s", p)
			}
		}
		if err != nil {
			return nil, fmt.Errorf("%q: %w", found[0], err)
		}
		rules, rest = append(rules, rule), rest[len(found[0]):]
	}
	return rules, nil
}

func (r Rule) apply(p Principal, defaultRealm string) (name string, fits bool) {
	if r.parts == 0 {
		return p.Parts[0], p.Realm == defaultRealm
	}
	if r.parts != len(p.Parts) {
		return "", false
	}
	values := append([]string{p.Realm}, p.Parts...)
	name = parameter.ReplaceAllStringFunc(r.format, func(p string) string { return values[p[1]-'0'] })
	switch {
	case r.match != nil && !r.match.MatchString(name):
		return "", false
	case r.from == nil:
	case r.everywhere:
		name = r.from.ReplaceAllString(name, r.to)
	default:
		if at := r.from.FindStringSubmatchIndex(name); at != nil {
			name = name[:at[0]] + string(r.from.ExpandString(nil, r.to, name, at)) + name[at[1]:]
		}
	}
	return name, true
}
