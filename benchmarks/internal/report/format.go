package report

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/zabra/zabra/benchmarks/internal/results"
)

// number gives three significant digits, with thousands grouped.
func number(v float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(v, 'e', 2, 64), 64) // It was just formatted.
	text := strconv.FormatFloat(math.Abs(rounded), 'f', -1, 64)
	if math.Abs(rounded) >= 1000 && !math.IsInf(rounded, 0) {
		for i := len(text) - 3; i > 0; i -= 3 {
			text = text[:i] + "," + text[i:]
		}
	}
	if rounded < 0 {
		return "-" + text
	}
	return text
}

// scale picks the multiple of a unit that suits a value.
func scale(v float64, unit string) (divisor float64, suffix string) {
	var step float64
	var names []string
	switch unit {
	case results.Microseconds:
		step, names = 1000, []string{"µs", "ms", "s"}
	case results.Bytes:
		step, names = 1024, []string{"B", "KiB", "MiB", "GiB"}
	default:
		return 1, unit
	}
	for divisor = 1; len(names) > 1 && math.Abs(v) >= divisor*step; names = names[1:] {
		divisor *= step
	}
	return divisor, " " + names[0]
}

func quantity(v float64, unit string) string {
	divisor, suffix := scale(v, unit)
	return number(v/divisor) + suffix
}

// spread gives the median and, of several samples, the least and the greatest.
func spread(s *results.Series) string {
	if s == nil {
		return ""
	}
	middle := results.Median(s.Samples)
	if len(s.Samples) == 1 {
		return quantity(middle, s.Unit)
	}
	divisor, _ := scale(middle, s.Unit)
	return fmt.Sprintf("%s (%s–%s)", quantity(middle, s.Unit), number(slices.Min(s.Samples)/divisor), number(slices.Max(s.Samples)/divisor))
}

// ratio divides the medians. Its text also gives the extremes that the samples allow.
func ratio(over, under *results.Series) (value float64, text string) {
	value = results.Median(over.Samples) / results.Median(under.Samples)
	text = number(value) + "×"
	if len(over.Samples) > 1 || len(under.Samples) > 1 {
		text += fmt.Sprintf(" (%s–%s)",
			number(slices.Min(over.Samples)/slices.Max(under.Samples)), number(slices.Max(over.Samples)/slices.Min(under.Samples)))
	}
	return value, text
}

// advantage says how many times better one series is than another.
func advantage(of, over *results.Series) (float64, string) {
	if of.Unit == results.PerSecond {
		return ratio(of, over)
	}
	return ratio(over, of)
}

// plain keeps text from elsewhere, such as an error, from being read as markup.
func plain(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return strings.NewReplacer("|", `\|`, "<", "&lt;", "[", `\[`, "`", "'", "*", `\*`).Replace(strings.TrimSpace(line))
}

// table renders rows in Markdown. The first is the heading.
func table(rows [][]string) string {
	var b strings.Builder
	for i, row := range rows {
		b.WriteString("| " + strings.Join(row, " | ") + " |\n")
		if i == 0 {
			b.WriteString("|" + strings.Repeat("---|", len(row)) + "\n")
		}
	}
	return b.String()
}
