package tests

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/wire"
)

func TestJavaEnvKeepsAnAnonymousClientOut(t *testing.T) {
	t.Parallel()
	s := plan(t, testbed.Options{}).Servers[0]
	script := `export JVMFLAGS="-Dzookeeper.enforce.auth.enabled=true -Dzookeeper.enforce.auth.schemes=digest"`
	check(t, os.MkdirAll(filepath.Dir(s.ConfigFile), 0o700))
	check(t, os.WriteFile(filepath.Join(filepath.Dir(s.ConfigFile), "java.env"), []byte(script), 0o600))
	launch(t, s)
	connect(t, s).refused(wire.ErrAuthRequired, create("/a", ""))
}

func TestStrangerCannotRestoreIntoABlankMember(t *testing.T) {
	t.Parallel()
	s := plan(t, testbed.Options{Voters: 3, Settings: withAdmin(nil)}).Servers[0]
	begin(t, s).await("not serving", s)
	status, body := askAdmin(t, s, "POST", "/commands/restore", "", "Authorization", "ip", "Forwarded", "for=unknown")
	if status != http.StatusForbidden || !strings.Contains(body, "no data yet") {
		t.Errorf("%d %s", status, body)
	}
}
