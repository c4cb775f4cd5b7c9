package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/zabra/zabra/client"
)

// stream is stdout or stderr. All that it writes to a terminal is escaped.
type stream struct {
	to       io.Writer
	terminal bool

	mu  sync.Mutex // guards err, and keeps the shell's events out of other output
	err error
}

func (s *stream) Write(p []byte) (int, error) {
	text := string(p)
	if s.terminal {
		text = escape(text)
	}
	return len(p), s.raw(text)
}

// raw writes text as it is.
func (s *stream) raw(text string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err == nil {
		_, s.err = io.WriteString(s.to, text)
	}
	return s.err
}

// failure returns the first error in writing, so that lost output fails the command.
func (s *stream) failure() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}

func (s *stream) print(asJSON bool, value any, text string) {
	if !asJSON {
		_, _ = io.WriteString(s, text)
		return
	}
	encoder := json.NewEncoder(s)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // Only the write can fail, and failure reports it.
}

// print writes a command's result: value with --json, and otherwise text.
func (a *app) print(value any, text string) { a.out.print(a.settings.json, value, text) }

// escape spells out whatever a terminal would obey instead of showing, except
// line feeds and tabs. Valid JSON stays valid.
func escape(text string) string {
	var b strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == utf8.RuneError && size == 1, r < ' ' && r != '\n' && r != '\t':
			fmt.Fprintf(&b, `\x%02x`, text[0])
		case r > '~' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)):
			fmt.Fprintf(&b, `\u%04x`, r)
		default:
			b.WriteString(text[:size])
		}
		text = text[size:]
	}
	return b.String()
}

func lines(items []string) string {
	if len(items) == 0 {
		return ""
	}
	return strings.Join(items, "\n") + "\n"
}

// statJSON has zkCli's names. The 64-bit ids are text, since many readers of JSON would round them.
type statJSON struct {
	Czxid          string `json:"cZxid"`
	Ctime          int64  `json:"ctime"`
	Mzxid          string `json:"mZxid"`
	Mtime          int64  `json:"mtime"`
	Pzxid          string `json:"pZxid"`
	Cversion       int32  `json:"cversion"`
	Version        int32  `json:"dataVersion"`
	Aversion       int32  `json:"aclVersion"`
	EphemeralOwner string `json:"ephemeralOwner"`
	DataLength     int32  `json:"dataLength"`
	NumChildren    int32  `json:"numChildren"`
}

func newStatJSON(s client.Stat) statJSON {
	return statJSON{
		s.Czxid.String(), s.Ctime, s.Mzxid.String(), s.Mtime, s.Pzxid.String(),
		s.Cversion, s.Version, s.Aversion, s.EphemeralOwner.String(), s.DataLength, s.NumChildren,
	}
}

// nodeJSON is what the result of most commands begins with.
type nodeJSON struct {
	Path string   `json:"path"`
	Stat statJSON `json:"stat"`
}

func newNodeJSON(path string, s client.Stat) nodeJSON { return nodeJSON{path, newStatJSON(s)} }

type pathJSON struct {
	Path string `json:"path"`
}

// statText is empty unless wanted.
func statText(s client.Stat, wanted bool) string {
	if !wanted {
		return ""
	}
	date := func(ms int64) string { return time.UnixMilli(ms).Format("Mon Jan 02 15:04:05 MST 2006") }
	return fmt.Sprintf("cZxid = %v\nctime = %s\nmZxid = %v\nmtime = %s\npZxid = %v\n"+
		"cversion = %d\ndataVersion = %d\naclVersion = %d\nephemeralOwner = %v\ndataLength = %d\nnumChildren = %d\n",
		s.Czxid, date(s.Ctime), s.Mzxid, date(s.Mtime), s.Pzxid,
		s.Cversion, s.Version, s.Aversion, s.EphemeralOwner, s.DataLength, s.NumChildren)
}
