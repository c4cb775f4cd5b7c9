// Package dump reads and writes a subtree as text for people. docs/formats.md has the form.
//
// A node's check is of its values and not of its lines, so it survives what editors and
// mail do to white space. Whoever changes a node turns that one check off.
package dump

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/zabra/zabra/wire"
)

const (
	header = "zabra dump 1"
	// base64Bytes make a line of 76 characters.
	base64Bytes = 57
)

// Node is what a dump keeps of a node. Versions, times and zxids are left out, so that equal trees give equal text.
type Node struct {
	Path      string
	Data      []byte // nil is null
	ACL       []wire.ACL
	Container bool
	TTL       time.Duration
	// Counter is the number that its next sequential child gets.
	Counter int32
}

// Masked reports whether the server has hidden a password's hash in the ACL.
func (n *Node) Masked() bool {
	return slices.ContainsFunc(n.ACL, func(entry wire.ACL) bool { return entry.Scheme == "digest" && strings.HasSuffix(entry.ID, ":x") })
}

func (n *Node) check() string {
	sum := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	fmt.Fprintf(sum, "%s\x00%t %d %d %t\x00", n.Path, n.Container, n.TTL.Milliseconds(), n.Counter, n.Data == nil)
	for _, entry := range n.ACL {
		fmt.Fprintf(sum, "%s\x00", aclText(entry))
	}
	sum.Write(n.Data)
	return fmt.Sprintf("%08x", sum.Sum32())
}

func aclText(entry wire.ACL) string {
	return fmt.Sprintf("%s:%s:%v", entry.Scheme, entry.ID, entry.Perms)
}

// quoteIfNeeded leaves bare only what no editor or terminal would change.
func quoteIfNeeded(text string) string {
	if quoted := strconv.Quote(text); strings.Contains(text, " ") || len(quoted) != len(text)+2 {
		return quoted
	}
	return text
}

func isText(data []byte) bool {
	return utf8.Valid(data) && !bytes.ContainsFunc(data, func(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) })
}

// Writer writes a dump. Give it each parent before its children.
type Writer struct {
	out   *bufio.Writer
	nodes int
}

// NewWriter begins a dump.
func NewWriter(out io.Writer) *Writer {
	w := &Writer{out: bufio.NewWriter(out)}
	fmt.Fprintln(w.out, header)
	fmt.Fprintln(w.out, `# When you change or add a node, end it with "check off". Keep the count in the last line right.`)
	return w
}

// Write adds a node.
func (w *Writer) Write(n *Node) error {
	w.nodes++
	fmt.Fprintf(w.out, "\nnode %s\n", quoteIfNeeded(n.Path))
	if n.Container {
		fmt.Fprintln(w.out, "  kind container")
	} else if n.TTL > 0 {
		fmt.Fprintf(w.out, "  ttl %v\n", n.TTL)
	}
	if n.Counter != 0 {
		fmt.Fprintf(w.out, "  counter %d\n", n.Counter)
	}
	for _, entry := range n.ACL {
		fmt.Fprintf(w.out, "  acl %s\n", quoteIfNeeded(aclText(entry)))
	}
	switch {
	case n.Data != nil && len(n.Data) == 0:
		fmt.Fprintln(w.out, `  data ""`)
	case isText(n.Data):
		for line := range bytes.Lines(n.Data) {
			fmt.Fprintf(w.out, "  data %q\n", line)
		}
	default:
		for part := range slices.Chunk(n.Data, base64Bytes) {
			fmt.Fprintf(w.out, "  base64 %s\n", base64.StdEncoding.EncodeToString(part))
		}
	}
	_, err := fmt.Fprintf(w.out, "  check %s\n", n.check())
	return err
}

// Finish writes the last line, without which a dump is not loaded.
func (w *Writer) Finish() error {
	fmt.Fprintf(w.out, "\nend %d\n", w.nodes)
	return w.out.Flush()
}
