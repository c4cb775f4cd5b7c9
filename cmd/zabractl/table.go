package main

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/zabra/zabra/internal/zookeeper/config"
)

// table lines up rows of cells, which may hold any text of a client's.
type table [][]string

func (t *table) add(cells ...string) { *t = append(*t, cells) }

// text puts an empty line before each row that setApart, if given, picks.
func (t table) text(setApart func(cells []string) bool) string {
	var aligned, text strings.Builder
	columns := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, cells := range t {
		for _, cell := range cells {
			fmt.Fprint(columns, config.Printable(cell), "\t")
		}
		fmt.Fprintln(columns)
	}
	_ = columns.Flush() // It writes to memory.
	for i, line := range strings.Split(aligned.String(), "\n")[:len(t)] {
		if setApart != nil && setApart(t[i]) {
			text.WriteString("\n")
		}
		text.WriteString(strings.TrimRight(line, " ") + "\n")
	}
	return text.String()
}
