//go:build linux

package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/zabra/zabra/client"
	"github.com/zabra/zabra/internal/auth/tlsconf"
	"github.com/zabra/zabra/wire"
)

// unlockedMark outlives a first start that is cut short, so that the next one finishes its work.
const unlockedMark = bitnamiDataDir + "/top-nodes-unlocked"

// dialOwnServer shows the server's own certificate. It checks none, since the
// server is this container's, and its trust store need not vouch for it.
func (v *variables) dialOwnServer(ctx context.Context, _ string) (net.Conn, error) {
	if !v.yes("ZOO_TLS_CLIENT_ENABLE") {
		return new(net.Dialer).DialContext(ctx, "tcp", "localhost:"+v.clientPort())
	}
	const name = "ZOO_TLS_CLIENT_KEYSTORE_"
	source, err := tlsconf.LoadClient(tlsconf.Settings{Prefix: "ssl.", KeyStore: tlsconf.Store{
		Location: v.values[name+"FILE"], Type: v.values[name+"TYPE"], Password: v.values[name+"PASSWORD"],
	}}, nil)
	if err != nil {
		return nil, err
	}
	config := source.Client("localhost")
	config.VerifyConnection = nil
	return (&tls.Dialer{Config: config}).DialContext(ctx, "tcp", "localhost:"+v.securePort())
}

func checkHealth(v *variables) error {
	v.readFiles()
	patience, err := time.ParseDuration(v.text("ZOO_HC_TIMEOUT", "5") + "s")
	if err != nil {
		return errors.New("ZOO_HC_TIMEOUT is not a number of seconds")
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	var answer []byte
	conn, err := v.dialOwnServer(ctx, "")
	if err == nil {
		context.AfterFunc(ctx, func() { _ = conn.Close() })
		if _, err = io.WriteString(conn, "ruok"); err == nil {
			answer, err = io.ReadAll(conn)
		}
	}
	if string(answer) != "imok" {
		return errors.Join(fmt.Errorf("healthcheck failed: ruok is answered with %q", answer), err)
	}
	say("Zookeeper healthcheck succeeded")
	return nil
}

// lockTopNodes runs the server until the top nodes of a new tree belong to ZOO_SERVER_USERS.
func lockTopNodes(v *variables) error {
	say("starting once to give the top nodes to ZOO_SERVER_USERS, which waits for a quorum")
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	serving, halt := context.WithCancel(ctx)
	defer halt()
	server := exec.CommandContext(serving, "/opt/bitnami/zookeeper/bin/zkServer.sh", "start-foreground")
	server.Env = append(os.Environ(), "ZOO_NOEXEC=")
	server.Stdout, server.Stderr = os.Stdout, os.Stderr
	server.Cancel = func() error { return server.Process.Signal(syscall.SIGTERM) }
	if err := server.Start(); err != nil {
		return err
	}
	ended := make(chan struct{})
	go func() {
		_ = server.Wait() // It has said why.
		halt()
		close(ended)
	}()
	err := setTopACLs(serving, v)
	for ; serving.Err() == nil && isPassing(err); err = setTopACLs(serving, v) {
		time.Sleep(100 * time.Millisecond)
	}
	halt()
	<-ended
	if err = errors.Join(err, ctx.Err()); err != nil {
		return fmt.Errorf("the top nodes have no ACL yet, and the next start tries again: %w", err)
	}
	return os.Remove(unlockedMark)
}

func isPassing(err error) bool {
	passing := []error{client.ErrNoServer, client.ErrConnectionLost, client.ErrOutcomeUnknown, client.ErrSessionExpired, context.DeadlineExceeded}
	return slices.ContainsFunc(passing, func(kind error) bool { return errors.Is(err, kind) })
}

// setTopACLs leaves an ACL that somebody has set: this member may be a replacement in an old ensemble.
func setTopACLs(ctx context.Context, v *variables) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	users, passwords := v.list("ZOO_SERVER_USERS"), v.list("ZOO_SERVER_PASSWORDS")
	options := &client.Options{Dial: v.dialOwnServer}
	if len(users) > 0 && len(passwords) > 0 && exists(bitnamiJAAS) {
		options.SASL = &client.Login{User: users[0], Password: passwords[0]}
	}
	c, err := client.Connect(ctx, "localhost", options)
	if err != nil {
		return err
	}
	defer c.Close()
	var acl []client.ACL
	for _, user := range users {
		acl = append(acl, client.ACL{Perms: wire.PermAll, Scheme: "sasl", ID: user})
	}
	for _, path := range []string{"/", "/zookeeper", "/zookeeper/quota"} {
		const neverSet = 0
		if _, err := c.SetACL(ctx, path, acl, neverSet); err != nil && !errors.Is(err, client.ErrBadVersion) && !errors.Is(err, client.ErrNoAuth) {
			return err
		}
	}
	return nil
}
