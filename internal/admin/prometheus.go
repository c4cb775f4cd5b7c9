package admin

import (
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/zabra/zabra/internal/latency"
)

func (m *Monitor) metricsHandler() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{m})
	if m.server.Config.Metrics.ExportRuntime {
		registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	}
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

// collector reads the server's own counters at each scrape, so that serving
// requests writes to no metric that all cores share.
type collector struct{ m *Monitor }

// Describe sends nothing, since the set of metrics changes with the server's role.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	v := c.m.view()
	for _, metric := range c.m.metrics(v) {
		kind := prometheus.GaugeValue
		if metric.counter {
			kind = prometheus.CounterValue
		}
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc(metric.name, metric.help, nil, nil), kind, metric.value)
	}
	for _, s := range c.m.summaries(v) {
		out <- constSummary(s)
	}

	requests := prometheus.NewDesc("request_latency_seconds", "Time from a request's arrival to its reply.", []string{"kind"}, nil)
	out <- constHistogram(requests, &v.totals.Reads, "read")
	out <- constHistogram(requests, &v.totals.Writes, "write")
	out <- constHistogram(prometheus.NewDesc("flush_latency_seconds", "Time to flush the log.", nil, nil), c.m.flushes.read())
	out <- constHistogram(prometheus.NewDesc("commit_latency_seconds", "Time from proposal to commit.", nil, nil), c.m.commits.read())

	lag := prometheus.NewDesc("follower_lag_transactions", "Transactions that the leader has and a learner has not flushed.", []string{"follower"}, nil)
	for _, l := range v.Learners {
		out <- prometheus.MustNewConstMetric(lag, prometheus.GaugeValue, float64(l.Lag), strconv.FormatInt(int64(l.ID), 10))
	}
	disk := prometheus.NewDesc("disk_free_bytes", "Free space on the disk of the snapshots or of the log.", []string{"dir"}, nil)
	for name, dir := range map[string]string{"data": c.m.dataPath(), "log": c.m.logPath()} {
		if free, known := freeBytes(dir); known {
			out <- prometheus.MustNewConstMetric(disk, prometheus.GaugeValue, float64(free), name)
		}
	}
	serving := 0.0
	if v.Serving {
		serving = 1
	}
	out <- prometheus.MustNewConstMetric(prometheus.NewDesc("serving", "1 while the server has a leader and is up to date.", nil, nil), prometheus.GaugeValue, serving)
}

func constSummary(s summary) prometheus.Metric {
	quantiles := map[float64]float64{}
	if s.quantile != nil {
		quantiles[0.5] = s.quantile(0.5)
	}
	if s.full {
		quantiles[0.9], quantiles[0.99] = s.quantile(0.9), s.quantile(0.99)
	}
	return prometheus.MustNewConstSummary(prometheus.NewDesc(s.name, s.help, nil, nil), uint64(s.count), s.sum, quantiles)
}

// latencyBounds doubles from 8 µs to 17 s.
func latencyBounds() (bounds []time.Duration) {
	for bound := 8 * time.Microsecond; bound < 20*time.Second; bound *= 2 {
		bounds = append(bounds, bound)
	}
	return bounds
}

func constHistogram(desc *prometheus.Desc, times *latency.Distribution, labels ...string) prometheus.Metric {
	bounds := latencyBounds()
	buckets := make(map[float64]uint64, len(bounds))
	for i, n := range times.AtMost(bounds) {
		buckets[bounds[i].Seconds()] = n
	}
	return prometheus.MustNewConstHistogram(desc, uint64(times.Count), times.Sum.Seconds(), buckets, labels...)
}
