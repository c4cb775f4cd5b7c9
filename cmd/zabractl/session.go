package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/pflag"

	"github.com/zabra/zabra/client"
	"github.com/zabra/zabra/wire"
)

// settings holds the flags that every command takes.
type settings struct {
	server            string
	timeoutMillis     int32
	connectTimeout    time.Duration
	waitForConnection bool
	readOnly          bool
	json              bool
	security
}

func defaultSettings() settings {
	return settings{
		server:         cmp.Or(os.Getenv("ZABRACTL_SERVER"), "localhost:2181"),
		timeoutMillis:  30_000,
		connectTimeout: 5 * time.Second,
	}
}

func (s *settings) bind(flags *pflag.FlagSet) {
	flags.StringVar(&s.server, "server", s.server, "connect string: `host:port[,...][/chroot]`; also $ZABRACTL_SERVER")
	flags.Int32Var(&s.timeoutMillis, "timeout", s.timeoutMillis, "session timeout in `ms`")
	flags.DurationVar(&s.connectTimeout, "connect-timeout", s.connectTimeout, "how long to look for a server")
	flags.BoolVar(&s.waitForConnection, "waitforconnection", s.waitForConnection, "look for a server until one answers")
	flags.BoolVar(&s.readOnly, "read-only", s.readOnly, "accept a server without a quorum (-r before the command)")
	flags.BoolVar(&s.json, "json", s.json, "print results and errors as JSON, one value a line")
	flags.BoolVar(&s.zkCli, "zkcli", s.zkCli, "print and exit as zkCli does, for scripts that read its output")
	s.security.bind(flags)
}

// session returns the client, and connects first if there is none.
func (a *app) session(ctx context.Context) (*client.Client, error) {
	if a.client == nil {
		return a.connect(ctx)
	}
	if err := a.client.Err(); err != nil {
		return nil, fmt.Errorf("%w; connect starts a new session", err)
	}
	if a.client.State() == client.StateDisconnected && !a.settings.waitForConnection {
		ctx, cancel := context.WithTimeout(ctx, a.settings.connectTimeout)
		defer cancel()
		if _, _, err := a.client.Exists(ctx, "/"); errors.Is(err, client.ErrNoServer) {
			return nil, errors.Unwrap(err)
		}
	}
	return a.client, nil
}

func (a *app) connect(ctx context.Context) (_ *client.Client, err error) {
	s := a.settings
	options := &client.Options{SessionTimeout: time.Duration(s.timeoutMillis) * time.Millisecond, AllowReadOnly: s.readOnly}
	if err := s.apply(options); err != nil {
		return nil, err
	}
	a.maxRequestSize = cmp.Or(options.MaxRequestSize, wire.DefaultMaxFrame)
	if !s.waitForConnection {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, s.connectTimeout)
		defer cancel()
	}
	a.printForZkCli("Connecting to " + s.server + "\n")
	for {
		if a.client, err = client.Connect(ctx, s.server, options); err == nil {
			a.printForZkCli("\nWATCHER::\n\nWatchedEvent state:SyncConnected type:None path:null zxid: -1\n")
		}
		if !errors.Is(err, client.ErrNoServer) || ctx.Err() != nil {
			return a.client, err
		}
	}
}

func (a *app) disconnect() {
	if a.client != nil {
		_ = a.client.Close() // The command has had its effect, and the session will time out.
		a.client = nil
	}
}
