package main

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/zabra/zabra/internal/control"
)

// clearScreen also moves the cursor to the top.
const clearScreen = "\x1b[H\x1b[2J"

func (a *app) topCommand() *cobra.Command {
	server := adminServer{app: a}
	var depth, rows, count int
	cmd := server.bind(a.command("top [--admin host:port] [--depth levels] [--rows n] [-n count]", "Show the ensemble's busiest clients, operations and subtrees", 0, 0,
		func(ctx context.Context, _ []string) error {
			live := a.out.terminal && !a.settings.json
			if count < 0 {
				return usagef("the count cannot be negative")
			} else if count == 0 && !live {
				count = 1
			}
			for shown := 0; (count == 0 || shown < count) && a.out.failure() == nil; shown++ {
				query := url.Values{"depth": {strconv.Itoa(depth)}, "rows": {strconv.Itoa(cmp.Or(rows, a.out.rowsOfTop()))}}
				var top control.Top
				err := server.report(ctx, http.MethodGet, "top", query, &top)
				switch text := topText(&top); {
				case count == 0 && ctx.Err() != nil:
					return nil
				case err != nil && (count > 0 || shown == 0):
					return err
				case err != nil: // An election is no reason to stop looking.
					_ = a.out.raw(clearScreen + escape(err.Error()) + "\n")
					pause(ctx, time.Second)
				case live && count != 1:
					_ = a.out.raw(clearScreen + escape(text))
				default:
					a.print(top, text)
				}
			}
			return nil
		}))
	cmd.Flags().IntVar(&depth, "depth", 2, "tell subtrees apart by this many `levels`")
	cmd.Flags().IntVar(&rows, "rows", 0, "show this many `rows` of each table; by default 10, or as many as fit the terminal")
	cmd.Flags().IntVarP(&count, "count", "n", 0, "stop after this many `reports`, of a second each; by default one, or on a terminal no end")
	return cmd
}

func (s *stream) rowsOfTop() int {
	const tables, otherLines, usual = 5, 18, 10
	if file, ok := s.to.(*os.File); ok && s.terminal {
		if _, height, err := term.GetSize(int(file.Fd())); err == nil && height > 0 {
			return min(max((height-otherLines)/tables, 1), usual)
		}
	}
	return usual
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

func topText(top *control.Top) string {
	var t table
	t.add("MEMBER", "REQUESTS/S", "READS/S", "WRITES/S", "IN/S", "OUT/S", "")
	for _, m := range top.Members {
		note := fmt.Sprintf("%s, sessions: %d", m.Role, m.Sessions)
		if m.Drained {
			note += ", drained"
		}
		t.add(loadCells(fmt.Sprint(m.Member), m.Load, note)...)
	}
	if len(top.Members) > 1 {
		t.add(loadCells("all", top.Total, "")...)
	}
	for _, part := range []struct {
		heading string
		rows    []control.Row
	}{{"ADDRESS", top.Addresses}, {"SESSION", top.Sessions}, {"IDENTITY", top.Identities}, {"OPERATION", top.Operations}, {"SUBTREE", top.Subtrees}} {
		if len(part.rows) > 0 {
			t.add(part.heading, "", "", "", "", "", "")
		}
		for _, row := range part.rows {
			note := ""
			if row.Member != nil {
				note = fmt.Sprintf("from %s, on %d", row.Address, *row.Member)
			} else if row.Hidden {
				note = "nodes below it that you may not read"
			}
			t.add(loadCells(row.Name, row.Load, note)...)
		}
	}
	return missingText(top.Missing) + t.text(isHeading) + restrictedText(top.Restricted)
}

// isHeading finds the rows of top that have a name and no figure.
func isHeading(cells []string) bool { return cells[1] == "" }

func loadCells(name string, l control.Load, note string) []string {
	count := func(rate float64) string { return strconv.FormatFloat(math.Round(rate), 'f', 0, 64) }
	size := func(rate float64) string { return strings.ReplaceAll(humanize.IBytes(uint64(rate)), " ", "") }
	return []string{name, count(l.Requests), count(l.Reads), count(l.Writes), size(l.BytesIn), size(l.BytesOut), note}
}

func missingText(missing []control.Missing) (text string) {
	for _, m := range missing {
		text += fmt.Sprintf("Server %d is missing: %s\n", m.Member, m.Cause)
	}
	return text
}

func restrictedText(restricted bool) string {
	if restricted {
		return "Only an operator sees identities and closed paths; see --auth\n"
	}
	return ""
}
