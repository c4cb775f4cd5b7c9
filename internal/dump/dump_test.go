package dump

import (
	"bytes"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/zabra/zabra/wire"
)

var (
	open   = []wire.ACL{{Scheme: "world", ID: "anyone", Perms: wire.PermAll}}
	sample = []*Node{
		{Path: "/app", ACL: open, Counter: 62},
		{Path: "/app/binary", ACL: open, Data: bytes.Repeat([]byte{0, 0xff, 7}, 25)},
		{Path: "/app/empty", ACL: open, Data: []byte{}, TTL: 90 * time.Second},
		{Path: "/app/locks", Container: true, ACL: []wire.ACL{
			{Scheme: "digest", ID: "ann:c2VjcmV0", Perms: wire.PermAll}, {Scheme: "x509", ID: "CN=Bo B,O=Example", Perms: wire.PermRead}, {Scheme: "ip", ID: "::1"},
		}},
		{Path: "/app/locks/café ", ACL: open, Data: []byte("a = \"1\" \r\n\n# é\u202e\nend 5")},
	}
)

func read(text string) (nodes []*Node, err error) {
	err = Read(strings.NewReader(text), "f", func(n *Node) error { nodes = append(nodes, n); return nil })
	return nodes, err
}

func write(t testing.TB, nodes []*Node) string {
	var text strings.Builder
	w := NewWriter(&text)
	for _, n := range nodes {
		if err := w.Write(n); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Finish(); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func golden(t testing.TB) string {
	text, err := os.ReadFile("testdata/v1.dump")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestWritesTheGoldenFile(t *testing.T) {
	if got := write(t, sample); got != golden(t) {
		t.Errorf("got\n%s", got)
	}
}

func TestReadsAFileAsPeopleSaveIt(t *testing.T) {
	text := golden(t)
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	for name, variant := range map[string]string{
		"clean": text, "CRLF": strings.ReplaceAll(text, "\n", "\r\n"), "blank lines": strings.ReplaceAll(text, "\n", " \n\t\n"),
		"BOM": "\uFEFF" + text, "UTF-16": utf16, "no last line feed": strings.TrimSpace(text), "tabs": strings.ReplaceAll(text, "  acl ", "\tACL\t"),
	} {
		if got, err := read(variant); err != nil || !reflect.DeepEqual(got, sample) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
}

func TestDamageIsNeverMisread(t *testing.T) {
	text := golden(t)
	try := func(damaged string) {
		if got, err := read(damaged); err == nil && !reflect.DeepEqual(got, sample) {
			t.Fatalf("this was read as something else:\n%s", damaged)
		}
	}
	for i := range len(text) {
		try(text[:i])
		try(text[:i] + text[i+1:])
		for bit := range 8 {
			try(text[:i] + string([]byte{text[i] ^ 1<<bit}) + text[i+1:])
		}
	}
	lines := strings.SplitAfter(text, "\n")
	for from := range lines {
		for to := from; to < len(lines); to++ {
			try(strings.Join(lines[:from], "") + strings.Join(lines[to:], ""))
		}
	}
}

func TestEditsByHand(t *testing.T) {
	edited := strings.Replace(golden(t), "counter 62", "counter 70", 1)
	if _, err := read(edited); err == nil || !strings.Contains(err.Error(), `f, line 7: "/app" is not as it was dumped`) {
		t.Errorf("got %v", err)
	}
	edited = regexp.MustCompile(`check \w{8}`).ReplaceAllString(edited, "check off")
	if got, err := read(edited); err != nil || got[0].Counter != 70 {
		t.Errorf("got %v, %v", got, err)
	}
	for _, c := range []struct{ old, new, want string }{
		{"end 5\n", "node /app/new\nacl world:anyone:r\ncheck off\nend 5\n", `make it "end 6"`},
		{"end 5\n", "node /app/new\nacl world:anyone:r\nend 6\n", `lacks its "check"`},
		{"end 5\n", "node /app/new\ncheck off\nend 6\n", "no acl line"},
		{"end 5\n", "end 5\nend 5\n", "text follows"},
		{"/app/empty", "/app/binary", "comes twice"},
		{"/app/empty", "/other", "the parent"},
		{`data ""`, "data hunter2", "double quotes"},
		{`data ""`, "hunter2", "lines begin with"},
		{"dump 1", "dump 2", "later release"},
		{"é", "\xe9", "not UTF-8"},
	} {
		if _, err := read(strings.Replace(edited, c.old, c.new, 1)); err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want %q", c.new, err, c.want)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(regexp.MustCompile(`check \w{8}`).ReplaceAllString(golden(f), "check off"))
	f.Fuzz(func(t *testing.T, text string) {
		if nodes, err := read(text); err == nil {
			if again, err := read(write(t, nodes)); err != nil || !reflect.DeepEqual(again, nodes) {
				t.Errorf("written and read again: %v, %v", again, err)
			}
		}
	})
}
