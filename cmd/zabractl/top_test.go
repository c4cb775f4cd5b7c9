package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/zabra/zabra/internal/rig/testbed"
)

func TestTopRepeatsOnATerminalAndShowsNamesAsText(t *testing.T) {
	t.Parallel()
	server := startServers(t, testbed.Options{Settings: map[string]string{"admin.enableServer": "true"}}, func(*testbed.Server) {}).Servers[0]
	u, admin := user{T: t, server: server.Addr}, fmt.Sprint(" --admin 127.0.0.1:", server.AdminPort)
	live := u.onTerminal().start("top" + admin)
	live.stdout.await(t, clearScreen+"MEMBER")
	err := testbed.Await(t.Context(), func() error {
		u.do("--auth 'digest:a\x1b[31m\tb:secret' ls /")
		if !strings.Contains(live.stdout.String(), `"digest:a\x1b[31m\tb"`) {
			return fmt.Errorf("the identity is not in %q", &live.stdout)
		}
		return nil
	})
	live.interrupt()
	if code := <-live.code; err != nil || code != exitOK || strings.Contains(live.stdout.String(), "secret") {
		t.Errorf("exit code %d, %v", code, err)
	}
}
