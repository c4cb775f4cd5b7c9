package sasl

import (
	"fmt"
	"maps"
	"os"
	"os/user"
	"regexp"
	"slices"
	"strings"

	"github.com/zabra/zabra/internal/textfile"
)

// Section is the login modules under one name, such as Server.
type Section []Module

// Module is one entry of a section.
type Module struct {
	Class   string
	Options map[string]string
}

// Option returns the last value that the section gives to key.
func (s Section) Option(key string) string {
	for _, module := range slices.Backward(s) {
		if value, ok := module.Options[key]; ok {
			return value
		}
	}
	return ""
}

// Passwords returns the users of a DIGEST-MD5 server: its user_<name> options.
func (s Section) Passwords() map[string]string {
	passwords := map[string]string{}
	for _, module := range s {
		for key, value := range module.Options {
			if name, ok := strings.CutPrefix(key, "user_"); ok && name != "" {
				passwords[name] = value
			}
		}
	}
	return passwords
}

// Kerberos reports whether the section logs in through Kerberos.
func (s Section) Kerberos() bool {
	return slices.ContainsFunc(s, func(m Module) bool { return strings.HasSuffix(m.Class, "Krb5LoginModule") })
}

// ReadJAAS returns one section of the file at path, or none if it is not there.
// Properties, and those that every JVM has, supply its ${name} references.
func ReadJAAS(path, section string, properties map[string]string) (Section, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	all := standardProperties()
	maps.Copy(all, properties)
	modules, err := ParseJAAS(string(text), section, all)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return modules, nil
}

func standardProperties() map[string]string {
	properties := map[string]string{"file.separator": string(os.PathSeparator)}
	if account, err := user.Current(); err == nil {
		properties["user.name"], properties["user.home"] = account.Username, account.HomeDir
	}
	if dir, err := os.Getwd(); err == nil {
		properties["user.dir"] = dir
	}
	return properties
}

// ParseJAAS returns one section of a text in Java's login configuration syntax:
//
//	Name { module.Class required key="value" other=word; };
//
// Other sections may refer to properties that are not set. An error gives the
// line but never its text, which may be a password.
func ParseJAAS(text, section string, properties map[string]string) (Section, error) {
	p := &jaasParser{rest: strings.TrimPrefix(text, "\ufeff"), line: 1, properties: properties}
	sections := map[string]Section{}
	for p.advance(); p.err == nil && p.token != ""; {
		name := p.word("a section's name")
		if _, repeated := sections[name]; repeated {
			p.fail("a section's name that is not already taken")
		}
		p.wanted = name == section
		sections[name] = p.section()
	}
	if p.err != nil {
		return nil, p.err
	}
	return sections[section], nil
}

var (
	jaasBlank     = regexp.MustCompile(`^(?:\s|//[^\r\n]*|(?s:/\*.*?\*/))*`)
	jaasToken     = regexp.MustCompile(`^(?:"(?:[^"\\\r\n]|\\.)*"|'(?:[^'\\\r\n]|\\.)*'|[^\s{};="'/]+|[{};=])`)
	jaasEscape    = regexp.MustCompile(`\\(?:[0-3][0-7]{2}|[0-7]{1,2}|.)`)
	jaasReference = regexp.MustCompile(`\$\{[^}]*\}`)
)

type jaasParser struct {
	rest       string
	token      string // the next one; empty at the end and after an error
	line       int
	properties map[string]string
	wanted     bool // the present section is the one asked for
	err        error
}

func (p *jaasParser) section() (section Section) {
	p.expect("{")
	for p.err == nil && p.token != "}" {
		module := Module{Class: p.word("a login module's class"), Options: map[string]string{}}
		if flag := strings.ToLower(p.token); !slices.Contains([]string{"required", "requisite", "sufficient", "optional"}, flag) {
			p.fail("required, requisite, sufficient or optional")
		}
		for p.advance(); p.err == nil && p.token != ";"; {
			key := p.word(`an option or ";"`)
			p.expect("=")
			module.Options[key] = p.value()
		}
		p.expect(";")
		section = append(section, module)
	}
	p.expect("}")
	p.expect(";")
	return section
}

func (p *jaasParser) value() string {
	defer p.advance()
	return jaasReference.ReplaceAllStringFunc(p.text("an option's value"), func(reference string) string {
		name := reference[2 : len(reference)-1]
		value, ok := p.properties[name]
		if name == "/" {
			return string(os.PathSeparator)
		} else if !ok && p.wanted {
			p.fail("${...} to name a property that is set")
		}
		return value
	})
}

func (p *jaasParser) word(what string) string {
	defer p.advance()
	return p.text(what)
}

// text is the next token without its quotes.
func (p *jaasParser) text(what string) string {
	switch {
	case p.token == "" || strings.ContainsAny(p.token[:1], "{};="):
		p.fail(what)
		return ""
	case p.token[0] == '"' || p.token[0] == '\'':
		return jaasEscape.ReplaceAllStringFunc(p.token[1:len(p.token)-1], unescape)
	}
	return p.token
}

func unescape(escape string) string {
	var octal rune
	if _, err := fmt.Sscanf(escape, `\%o`, &octal); err == nil {
		return string(octal)
	}
	if i := strings.IndexByte("abfnrtv", escape[1]); i >= 0 {
		return "\a\b\f\n\r\t\v"[i : i+1]
	}
	return escape[1:]
}

func (p *jaasParser) expect(mark string) {
	if p.token != mark {
		p.fail(`"` + mark + `"`)
	}
	p.advance()
}

func (p *jaasParser) advance() {
	blank := jaasBlank.FindString(p.rest)
	p.line += strings.Count(blank, "\n")
	p.rest = p.rest[len(blank):]
	p.token = jaasToken.FindString(p.rest)
	if p.rest = p.rest[len(p.token):]; p.token == "" && p.rest != "" {
		p.fail("a closing quote, the end of a comment, or quotes around a path")
	}
}

func (p *jaasParser) fail(expected string) {
	if p.err == nil {
		p.err = fmt.Errorf("line %d: expected %s", p.line, expected)
	}
	p.rest, p.token = "", ""
}
