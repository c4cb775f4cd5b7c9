package dump

import (
	"bufio"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// maxSize bounds a line, and a node's data.
const maxSize = 64 << 20

// reader's errors show no value, which may be a secret.
type reader struct {
	visit        func(*Node) error
	begun, ended bool
	node         *Node // nil between two
	seen         map[string]bool
}

// Read visits each node in order. What it has visited counts only if it succeeds. It remembers
// the paths, but no data. Errors name the dump and the line, except those of visit.
func Read(in io.Reader, name string, visit func(*Node) error) error {
	var stopped error
	r := &reader{seen: map[string]bool{}, visit: func(n *Node) error { stopped = visit(n); return stopped }}
	lines := bufio.NewScanner(transform.NewReader(in, textunicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, maxSize)
	number := 1
	for ; lines.Scan(); number++ {
		if err := r.line(strings.TrimSpace(lines.Text())); stopped != nil {
			return stopped
		} else if err != nil {
			return fmt.Errorf("%s, line %d: %w", name, number, err)
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return fmt.Errorf("%s, line %d: it is longer than 64 MiB", name, number)
	case err != nil:
		return err
	case !r.ended:
		return fmt.Errorf(`%s is cut short: it lacks its last line, "end" and the number of nodes`, name)
	}
	return nil
}

func (r *reader) line(text string) error {
	key, value := text, ""
	if i := strings.IndexFunc(text, unicode.IsSpace); i >= 0 {
		key, value = text[:i], strings.TrimSpace(text[i:])
	}
	switch key = strings.ToLower(key); {
	case strings.Contains(text, "\r"):
		return errors.New("it holds a carriage return: save the file with LF or CRLF line ends")
	case text == "" || text[0] == '#':
		return nil
	case !utf8.ValidString(text):
		return errors.New("it is not UTF-8")
	case !r.begun:
		r.begun = true
		if !strings.EqualFold(strings.Join(strings.Fields(text), " "), header) {
			return fmt.Errorf("it is not %q: this is no dump, or one of a later release", header)
		}
		return nil
	case r.ended:
		return errors.New(`text follows the "end" line`)
	case r.node != nil:
		return r.field(key, value)
	case key == "node":
		return r.beginNode(value)
	case key == "end":
		r.ended = true
		if value != strconv.Itoa(len(r.seen)) {
			return fmt.Errorf(`the count of nodes is wrong; if some were added or removed on purpose, make it "end %d"`, len(r.seen))
		}
		return nil
	}
	return errors.New(`"node" or "end" is expected`)
}

func unquote(value string) (string, error) {
	text, err := strconv.Unquote(value)
	if err != nil || value[0] != '"' {
		return "", errors.New(`the value must be in double quotes, with \" and \\ for those characters inside`)
	}
	return text, nil
}

func unquoteIfQuoted(value string) (string, error) {
	if strings.HasPrefix(value, `"`) {
		return unquote(value)
	}
	return value, nil
}

func (r *reader) beginNode(value string) error {
	path, err := unquoteIfQuoted(value)
	switch {
	case err != nil:
		return err
	case !wire.ValidPath(path):
		return fmt.Errorf("%.200q is not a path", path)
	case r.seen[path]:
		return fmt.Errorf("%q comes twice", path)
	case len(r.seen) > 0 && !r.seen[tree.Parent(path)]:
		return fmt.Errorf("the parent of %q must come before it", path)
	}
	r.node, r.seen[path] = &Node{Path: path}, true
	return nil
}

func (r *reader) field(key, value string) (err error) {
	n := r.node
	switch key {
	case "kind":
		if n.Container = strings.EqualFold(value, "container"); !n.Container {
			return errors.New(`the only kind to name is "container"`)
		}
	case "ttl":
		n.TTL, err = time.ParseDuration(strings.ToLower(value))
		if err != nil || n.TTL < time.Millisecond || n.TTL.Milliseconds() > tree.MaxTTLMillis {
			return errors.New("a ttl is a time such as 90s, from 1ms to 34 years")
		}
	case "counter":
		counter, err := strconv.ParseUint(value, 10, 31)
		if err != nil {
			return errors.New("a counter is a number from 0 to 2147483647")
		}
		n.Counter = int32(counter)
	case "acl":
		return n.addACL(value)
	case "data":
		text, err := unquote(value)
		if err != nil {
			return err
		}
		return n.addData([]byte(text))
	case "base64":
		data, err := base64.StdEncoding.DecodeString(value)
		if err != nil {
			return err
		}
		return n.addData(data)
	case "check":
		return r.endNode(value)
	case "node", "end":
		return fmt.Errorf(`%q lacks its "check" line; a node that was written by hand ends with "check off"`, n.Path)
	default:
		return errors.New("a node's lines begin with kind, ttl, counter, acl, data, base64 or check")
	}
	return nil
}

func (n *Node) addData(data []byte) error {
	if n.Data == nil {
		n.Data = []byte{}
	}
	if n.Data = append(n.Data, data...); len(n.Data) > maxSize {
		return errors.New("the node's data is larger than 64 MiB")
	}
	return nil
}

func (n *Node) addACL(value string) error {
	text, err := unquoteIfQuoted(value)
	if err != nil {
		return err
	}
	malformed := errors.New("an acl is scheme:id:permissions, and the permissions are of cdrwa")
	first, last := strings.Index(text, ":"), strings.LastIndex(text, ":")
	if first == last {
		return malformed
	}
	entry := wire.ACL{Scheme: text[:first], ID: text[first+1 : last]}
	perms := map[rune]wire.Perm{'c': wire.PermCreate, 'd': wire.PermDelete, 'r': wire.PermRead, 'w': wire.PermWrite, 'a': wire.PermAdmin}
	for _, letter := range strings.ToLower(text[last+1:]) {
		if perms[letter] == 0 {
			return malformed
		}
		entry.Perms |= perms[letter]
	}
	n.ACL = append(n.ACL, entry)
	return nil
}

func (r *reader) endNode(check string) error {
	n := r.node
	switch r.node = nil; {
	case !strings.EqualFold(check, "off") && !strings.EqualFold(check, n.check()):
		return fmt.Errorf(`%q is not as it was dumped; if it was changed on purpose, make this line "check off"`, n.Path)
	case len(n.ACL) == 0:
		return fmt.Errorf("%q has no acl line, such as world:anyone:cdrwa", n.Path)
	case n.Container && n.TTL > 0:
		return fmt.Errorf("%q cannot be a container and have a ttl", n.Path)
	}
	return r.visit(n)
}
