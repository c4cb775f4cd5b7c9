package engine_test

import (
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net"
	"os"

	"github.com/zabra/zabra/client"
	"github.com/zabra/zabra/engine"
	"github.com/zabra/zabra/transport"
	"github.com/zabra/zabra/wire"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func Example() {
	dir := must(os.MkdirTemp("", "zabra"))
	defer os.RemoveAll(dir)
	server := must(engine.Start(engine.Config{
		Settings: map[string]string{"dataDir": dir, "clientPort": "0", "admin.enableServer": "false"},
		Logger:   slog.New(slog.DiscardHandler),
	}))
	defer server.Close()

	ctx := context.Background()
	c := must(client.Connect(ctx, server.Addr().String(), nil))
	defer c.Close()
	fmt.Println(server.Mode(), must(c.Create(ctx, "/job-", nil, wire.ModeSequential)))
	// Output: standalone /job-0000000000
}

// announcing is a transport of the caller's own. This one builds on another;
// any type with the three methods of transport.Listener will do.
type announcing struct{ transport.Listener }

func (l announcing) Serve(accept func(transport.Conn) transport.Handler) {
	l.Listener.Serve(func(c transport.Conn) transport.Handler {
		fmt.Println("a client has connected")
		return accept(c)
	})
}

// The server takes its clients from any transport.Listener, here without a socket.
func Example_ownTransport() {
	dir := must(os.MkdirTemp("", "zabra"))
	defer os.RemoveAll(dir)
	memory := transport.ListenMemory()
	server := must(engine.Start(engine.Config{
		Listener: announcing{memory},
		Settings: map[string]string{"dataDir": dir, "admin.enableServer": "false"},
		Logger:   slog.New(slog.DiscardHandler),
	}))
	defer server.Close()

	ctx := context.Background()
	c := must(client.Connect(ctx, "127.0.0.1", &client.Options{
		Dial: func(context.Context, string) (net.Conn, error) { return memory.Dial() },
	}))
	defer c.Close()
	fmt.Println(must(c.Create(ctx, "/hello", nil, wire.ModePersistent)))
	// Output:
	// a client has connected
	// /hello
}

// teams is an ACL scheme in which a token proves membership of a team.
type teams map[string]string

func (teams) Scheme() string { return "team" }

func (t teams) Authenticate(_ engine.AuthPeer, token []byte) (string, error) {
	for team, secret := range t {
		if subtle.ConstantTimeCompare(token, []byte(secret)) == 1 {
			return team, nil
		}
	}
	return "", errors.New("unknown token")
}

func (t teams) ValidID(team string) bool { return t[team] != "" }

func (teams) Matches(team, aclTeam string) bool { return team == aclTeam }

func ExampleAuthProvider() {
	dir := must(os.MkdirTemp("", "zabra"))
	defer os.RemoveAll(dir)
	server := must(engine.Start(engine.Config{
		AuthProviders: []engine.AuthProvider{teams{"billing": "s3cret"}},
		Settings:      map[string]string{"dataDir": dir, "clientPort": "0", "admin.enableServer": "false"},
		Logger:        slog.New(slog.DiscardHandler),
	}))
	defer server.Close()

	ctx := context.Background()
	c := must(client.Connect(ctx, server.Addr().String(), nil))
	defer c.Close()
	must(c.Do(ctx, client.CreateOp{
		Path: "/invoices", Data: []byte("42"), ACL: []wire.ACL{{Perms: wire.PermAll, Scheme: "team", ID: "billing"}},
	}))
	_, _, err := c.Get(ctx, "/invoices")
	fmt.Println("refused:", errors.Is(err, client.ErrNoAuth))

	if err := c.AddAuth(ctx, client.Credential{Scheme: "team", Secret: "s3cret"}); err != nil {
		log.Fatal(err)
	}
	data, _, err := c.Get(ctx, "/invoices")
	fmt.Println(string(data), err)
	// Output:
	// refused: true
	// 42 <nil>
}
