package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"net"
	"net/http"
	"net/url"
	"os/signal"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/spf13/cobra"

	"github.com/zabra/zabra/client"
	"github.com/zabra/zabra/internal/backup"
)

// following is the options of backup --follow.
type following struct {
	wanted              bool
	keep, snapshotEvery time.Duration
	metrics             string
	places              places
}

func (f *following) bind(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVar(&f.wanted, "follow", false, "go on copying each write, to a directory or to s3://bucket[/prefix]")
	flags.DurationVar(&f.keep, "keep", 24*time.Hour, "with --follow, how far back a restore can go")
	flags.DurationVar(&f.snapshotEvery, "snapshot-every", time.Hour, "with --follow, the time between snapshots")
	flags.StringVar(&f.metrics, "metrics", "", "with --follow, serve Prometheus metrics at this `host:port`")
	f.places.bind(cmd)
}

// check refuses what would be ignored.
func (f *following) check(cmd *cobra.Command, to string) error {
	switch {
	case !f.wanted && isBucket(to):
		return usagef("backups to S3 need --follow")
	case !f.wanted && (cmd.Flags().Changed("keep") || cmd.Flags().Changed("snapshot-every") || f.metrics != ""):
		return usagef("--keep, --snapshot-every and --metrics need --follow")
	case f.wanted && to == "-":
		return usagef("--follow writes to a directory or to S3")
	case f.keep < time.Second || f.snapshotEvery < time.Second:
		return usagef("--keep and --snapshot-every are at least 1s")
	}
	return nil
}

func (f *following) run(ctx context.Context, a *app, admin *adminServer, to string) error {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM)
	defer stop()
	if err := a.settings.apply(&client.Options{}); err != nil {
		return err
	}
	follower := &backup.Follower{Keep: f.keep, SnapshotEvery: f.snapshotEvery, Logger: slog.New(slog.NewTextHandler(a.errOut, nil))}
	if a.settings.json {
		follower.Logger = slog.New(slog.NewJSONHandler(a.errOut, nil))
	}
	members, err := admin.members()
	if err != nil {
		return err
	}
	for _, member := range members {
		address, _ := url.Parse(member.commandURL("")) // members has checked it.
		follower.Members = append(follower.Members, &backup.Member{Name: address.Host, Call: member.follow})
	}
	if follower.Place, err = f.places.open(to); err != nil {
		return err
	}
	if dir, ok := follower.Place.(backup.Directory); ok {
		if err := dir.Create(); err != nil {
			return err
		}
	}
	if f.metrics != "" {
		listener, err := net.Listen("tcp", f.metrics)
		if err != nil {
			return fmt.Errorf("--metrics: %w", err)
		}
		server := &http.Server{Handler: followerMetrics(follower), ReadHeaderTimeout: 10 * time.Second}
		defer server.Close()
		go func() { _ = server.Serve(listener) }() // It ends with Close.
	}
	return follower.Run(ctx)
}

// follow is call, with the kinds of error that a follower acts on.
func (s *adminServer) follow(ctx context.Context, command string) (io.ReadCloser, error) {
	response, err := s.send(ctx, http.MethodGet, command)
	if err != nil {
		return nil, err
	}
	if _, err = readAnswer(response); err == nil {
		return response.Body, nil
	}
	_ = response.Body.Close()
	switch {
	case response.StatusCode == http.StatusGone:
		return nil, fmt.Errorf("%w: %w", backup.ErrGone, err)
	case errors.Is(err, client.ErrNoAuth), response.StatusCode == http.StatusOK: // The latter is an unknown command.
		return nil, fmt.Errorf("%w: %w", backup.ErrRefused, err)
	}
	return nil, err
}

func followerMetrics(f *backup.Follower) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "zabra_backup_lag_seconds", Help: "A restore would lack at most the writes of this long."},
			func() float64 {
				if complete := f.Status().Complete; !complete.IsZero() {
					return time.Since(complete).Seconds()
				}
				return math.Inf(1)
			}),
		prometheus.NewCounterFunc(prometheus.CounterOpts{Name: "zabra_backup_gaps_total", Help: "How often no member could go on from the stored log."},
			func() float64 { return float64(f.Status().Gaps) }),
		prometheus.NewCounterFunc(prometheus.CounterOpts{Name: "zabra_backup_failures_total", Help: "Failed calls to a member or to the storage."},
			func() float64 { return float64(f.Status().Failures) }),
	)
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	return mux
}
