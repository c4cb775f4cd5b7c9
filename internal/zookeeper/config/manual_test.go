package config

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/zabra/zabra/internal/textfile"
)

var update = flag.Bool("update", false, "rewrite the tables of docs/configuration.md")

const (
	manualPath   = "../../../docs/configuration.md"
	manualMarker = "<!-- The rest is written by: go test ./internal/zookeeper/config -update -->\n"
)

func code(text string) string {
	if text == "" {
		return ""
	}
	return "`" + text + "`"
}

func writeRow(w *strings.Builder, cells ...string) {
	for _, cell := range cells {
		w.WriteString("| " + strings.ReplaceAll(cell, "|", `\|`) + " ")
	}
	w.WriteString("|\n")
}

func manualTables() string {
	var w strings.Builder
	w.WriteString("\n## Flags\n\n| Flag | Keys |\n|---|---|\n")
	for _, f := range Flags() {
		writeRow(&w, code(strings.TrimSpace("--"+f.Name+" "+f.Placeholder)), f.Keys)
	}
	for _, s := range newLoader().table() {
		fmt.Fprintf(&w, "\n## %s\n\n", s.title)
		if s.keys[0].idle {
			writeIdleKeys(&w, s.keys)
			continue
		}
		w.WriteString("| Key | Default | Meaning |\n|---|---|---|\n")
		for _, k := range s.keys {
			name := code(k.name)
			switch readingOf(k.name).place {
			case fileOnly, fileOnlyVital:
				name += " ‡"
			case propertyOnly, propertyFirst:
				name += " †"
			case fileOrProperty:
			}
			writeRow(&w, name, cmp.Or(k.derived, code(k.fallback)), k.doc)
		}
	}
	return w.String()
}

func writeIdleKeys(w *strings.Builder, keys []key) {
	w.WriteString("Each gets one warning.\n\n| Keys | Why |\n|---|---|\n")
	var names []string
	for i, k := range keys {
		if names = append(names, code(k.name)); i+1 == len(keys) || keys[i+1].doc != k.doc {
			writeRow(w, strings.Join(names, " "), k.doc)
			names = nil
		}
	}
}

func TestManualListsEveryKeyAndFlag(t *testing.T) {
	text, err := textfile.Read(manualPath)
	if err != nil {
		t.Fatal(err)
	}
	prose, tables, _ := strings.Cut(string(text), manualMarker)
	if *update {
		err = os.WriteFile(manualPath, []byte(prose+manualMarker+manualTables()), 0o644)
	} else if tables != manualTables() {
		t.Error("docs/configuration.md is out of date: run go test ./internal/zookeeper/config -update")
	}
	if err != nil {
		t.Fatal(err)
	}
}
