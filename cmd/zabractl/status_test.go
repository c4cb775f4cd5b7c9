package main

import (
	"fmt"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/zabratest"
)

func TestStatusShowsNoLagOfItsOwnMaking(t *testing.T) {
	t.Parallel()
	leader, err := zabratest.StartEnsemble(t).Leader(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	// It may take a second look, since members apply a write at slightly different times.
	err = testbed.Await(t.Context(), func() error {
		stdout, _ := user{T: t, server: leader.Addr()}.run("--json status", exitOK)
		if strings.Count(stdout, `"lag":0,`) != 3 {
			return fmt.Errorf("an idle ensemble lags: %s", stdout)
		}
		return nil
	})
	if err != nil {
		t.Error(err)
	}
}

func TestStatusFailsWithoutAQuorum(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_, _ = io.ReadFull(conn, make([]byte, len("srvr")))
			_, _ = io.WriteString(conn, "Zxid: 0x1\nMode: read-only\n")
			conn.Close()
		}
	}()
	user{T: t, server: listener.Addr().String()}.run("status", exitFailure)
}

func TestStatusNeedsAServer(t *testing.T) {
	user{T: t, server: "/chroot"}.fails("status", exitUsage, "names no server")
}
