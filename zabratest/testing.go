package zabratest

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/zabra/zabra/client"
)

// startTimeout is long because a loaded machine is slow. A start takes milliseconds.
const startTimeout = time.Minute

// Start runs a standalone server until the test ends. Each of settings is a
// line of zoo.cfg, such as "extendedTypesEnabled=true". The server's warnings
// go to the test's log.
func Start(t testing.TB, settings ...string) *Cluster {
	t.Helper()
	return start(t, Options{}, settings)
}

// StartEnsemble is [Start] for an ensemble of three.
func StartEnsemble(t testing.TB, settings ...string) *Cluster {
	t.Helper()
	return start(t, Options{Size: 3}, settings)
}

// StartProxied is [StartEnsemble] for a test that uses [Cluster.Partition] or [Member.Pause].
func StartProxied(t testing.TB, settings ...string) *Cluster {
	t.Helper()
	return start(t, Options{Size: 3, Proxied: true}, settings)
}

func start(t testing.TB, options Options, lines []string) *Cluster {
	t.Helper()
	options.Settings = map[string]string{}
	for i, line := range lines {
		key, value, ok := strings.Cut(line, "=")
		if !ok {
			t.Fatalf("zabratest: setting %d is not key=value", i+1)
		}
		options.Settings[strings.TrimSpace(key)] = strings.TrimSpace(value)
	}
	ctx, cancel := context.WithTimeout(t.Context(), startTimeout)
	defer cancel()
	options.Logger = slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	c, err := New(ctx, options)
	if err != nil {
		t.Fatal("zabratest:", err)
	}
	t.Cleanup(func() {
		if err := c.Close(); err != nil {
			t.Error("zabratest:", err)
		}
	})
	return c
}

// Connect opens a session that is closed when the test ends. For other options,
// give [Cluster.Addr] to [client.Connect].
func (c *Cluster) Connect(t testing.TB) *client.Client {
	t.Helper()
	session, err := client.Connect(t.Context(), c.Addr(), &client.Options{SessionTimeout: 30 * time.Second})
	if err != nil {
		t.Fatal("zabratest:", err)
	}
	t.Cleanup(func() { _ = session.Close() }) // The test may have stopped the servers.
	return session
}
