package report

import (
	"cmp"
	"fmt"
	"image/color"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/zabra/zabra/benchmarks/internal/results"
)

const chartWidth, chartHeight = 19 * vg.Centimeter, 10 * vg.Centimeter

// writeCharts draws the charts that have data, and returns the Markdown that shows them.
func writeCharts(root string, set results.Set, charts []results.Chart) (string, error) {
	var links []string
	for _, chart := range charts {
		p, err := drawChart(set.Get(chart.Scenario), chart)
		if err != nil {
			return "", fmt.Errorf("drawing %s: %w", chart.File, err)
		} else if p == nil {
			continue
		}
		file := chartsDir + "/" + chart.File + ".svg"
		if err := os.MkdirAll(filepath.Join(root, chartsDir), 0o755); err != nil {
			return "", err
		}
		if err := p.Save(chartWidth, chartHeight, filepath.Join(root, file)); err != nil {
			return "", err
		}
		links = append(links, fmt.Sprintf("![%s](%s)\n", chart.Title, file))
	}
	return strings.Join(links, "\n"), nil
}

// curve is one server's medians, with bars from the least sample to the greatest.
type curve struct {
	plotter.XYs
	plotter.YErrors
}

func curveOf(s *results.Scenario, server string, chart results.Chart) (c curve) {
	if s == nil {
		return c
	}
	all := slices.SortedFunc(slices.Values(s.Series), func(a, b results.Series) int { return cmp.Compare(a.At, b.At) })
	for _, series := range all {
		low, high := slices.Min(series.Samples), slices.Max(series.Samples)
		// A logarithmic axis has no place for zero.
		if series.Server != server || series.Name != chart.Y.Name || low <= 0 {
			continue
		}
		x, y := series.At, results.Median(series.Samples)
		if xs := s.Find(series.Subject, results.Metric{Name: chart.X.Name, Unit: chart.X.Unit, At: x}); xs != nil {
			x = results.Median(xs.Samples)
		} else if chart.Percentiles {
			x = nines(x)
		}
		c.XYs = append(c.XYs, plotter.XY{X: x, Y: y})
		c.YErrors = append(c.YErrors, struct{ Low, High float64 }{y - low, high - y})
	}
	return c
}

func nines(percentile float64) float64 { return -math.Log10(1 - percentile/100) }

// drawChart returns nil if there is nothing to draw.
func drawChart(s *results.Scenario, chart results.Chart) (*plot.Plot, error) {
	p := plot.New()
	grid := plotter.NewGrid()
	grid.Horizontal.Color, grid.Vertical.Color = color.Gray{Y: 228}, color.Gray{Y: 228}
	p.Add(grid)
	drawn := false
	for _, style := range []struct {
		server string
		color  color.Color
		glyph  draw.GlyphDrawer
	}{
		{results.Zabra, color.RGBA{0, 114, 178, 255}, draw.CircleGlyph{}},
		{results.ZooKeeper, color.RGBA{213, 94, 0, 255}, draw.BoxGlyph{}},
	} {
		c := curveOf(s, style.server, chart)
		if len(c.XYs) == 0 {
			continue
		}
		line, points, err := plotter.NewLinePoints(c)
		if err != nil {
			return nil, err
		}
		bars, err := plotter.NewYErrorBars(c)
		if err != nil {
			return nil, err
		}
		line.Color, points.Color, bars.Color = style.color, style.color, style.color
		line.Width, points.Shape, points.Radius = vg.Points(1.5), style.glyph, vg.Points(3)
		p.Add(line, points, bars)
		p.Legend.Add(style.server, line, points)
		drawn = true
	}
	if !drawn {
		return nil, nil
	}
	label(p, chart)
	return p, nil
}

func label(p *plot.Plot, chart results.Chart) {
	p.Title.Text, p.X.Label.Text, p.Y.Label.Text = chart.Title, chart.XLabel, chart.YLabel
	p.Title.Padding, p.X.Label.Padding, p.Y.Label.Padding = vg.Points(8), vg.Points(4), vg.Points(4)
	for _, text := range []*draw.TextStyle{
		&p.Title.TextStyle, &p.Legend.TextStyle, &p.X.Label.TextStyle, &p.Y.Label.TextStyle, &p.X.Tick.Label, &p.Y.Tick.Label,
	} {
		text.Font.Variant = "Sans"
	}
	p.Legend.Top, p.Legend.Left = true, chart.Y.Unit != results.PerSecond
	p.Legend.Padding = vg.Points(3)
	p.Y.Max *= 2 // Room for the legend.
	logarithmic(&p.Y, chart.Y.Unit)
	var ticks plot.ConstantTicks
	switch {
	case chart.X.Name != "":
		logarithmic(&p.X, chart.X.Unit)
		return
	case chart.Percentiles:
		for _, percentile := range []float64{50, 90, 99, 99.9, 99.99} {
			ticks = append(ticks, plot.Tick{Value: nines(percentile), Label: fmt.Sprint(percentile)})
		}
	default:
		for percent := 0.0; percent <= 100; percent += 25 {
			ticks = append(ticks, plot.Tick{Value: percent, Label: fmt.Sprint(percent, "%")})
		}
	}
	margin := (p.X.Max - p.X.Min) / 30
	p.X.Tick.Marker, p.X.Min, p.X.Max = ticks, p.X.Min-margin, p.X.Max+margin
}

// logarithmic makes an axis logarithmic, with labels at 1, 3, 10 and so on.
func logarithmic(axis *plot.Axis, unit string) {
	if unit == results.PerSecond {
		unit = "" // The axis is labelled with it.
	}
	axis.Min, axis.Max = axis.Min/1.5, axis.Max*1.5
	var ticks plot.ConstantTicks
	for decade := math.Pow(10, math.Floor(math.Log10(axis.Min))); decade <= axis.Max; decade *= 10 {
		for _, v := range []float64{decade, 3 * decade} {
			if v >= axis.Min && v <= axis.Max {
				ticks = append(ticks, plot.Tick{Value: v, Label: quantity(v, unit)})
			}
		}
	}
	axis.Scale, axis.Tick.Marker = plot.LogScale{}, ticks
}
