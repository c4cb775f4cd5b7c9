package tests

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zabra/zabra/internal/control"
	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/wire"
)

func TestOnlyOperatorsStopClientsAndSeeWhoTheyAre(t *testing.T) {
	t.Parallel()
	auditFile := filepath.Join(t.TempDir(), "audit.log")
	s := startControlled(t, testbed.Options{Settings: settings{
		"DigestAuthenticationProvider.superDigest": digest(superUser), "audit.enable": "true", "zabra.audit.file": auditFile,
		"zabra.admin.openRootSuffices": "true",
	}}).Servers[0]
	o, ann := operator{t, s}, connect(t, s)
	onlyAnn := []wire.ACL{{Perms: wire.PermAll, Scheme: "digest", ID: digest("ann:hunter2")}}
	ann.do(testbed.Auth("digest", "ann:hunter2"), create("/app", ""), testbed.CreateWith(wire.OpCreate, "/app/merger", nil, onlyAnn, wire.ModePersistent),
		ephemeral("/app/merger/lock"), testbed.Read(wire.OpGetData, "/app/merger", true))
	ann.hammer(testbed.GetData("/app/merger"))

	remote := []string{"Forwarded", "for=unknown", "Authorization"}
	want := func(status int, command string, headers ...string) string {
		t.Helper()
		method, path, _ := strings.Cut(command, " ")
		got, body := askAdmin(t, s, method, "/commands/"+path, "", headers...)
		if got != status {
			t.Errorf("%s with %q: status %d, want %d: %s", command, headers, got, status, body)
		}
		return body
	}
	for _, command := range []string{"POST ban?target=10.0.0.7", "POST limit?target=/&reads=1", "POST drain?member=1", "POST kill?session=0x1", "GET rules"} {
		want(http.StatusUnauthorized, command)
		want(http.StatusForbidden, command, append(remote, "ip")...)
		want(http.StatusForbidden, command, "Authorization", "ip", "Origin", "http://example.invalid")
		want(http.StatusForbidden, command, "Authorization", "ip", "Host", "example.invalid")
	}
	want(http.StatusMethodNotAllowed, "GET ban?target=10.0.0.7", "Authorization", "ip")
	want(http.StatusBadRequest, "POST ban?target=10.0.0.7&fro=1m", "Authorization", "ip")
	want(http.StatusNotFound, "GET sessions?ephemeral=/app/merger/lock")
	for _, command := range []string{"GET top", "GET sessions"} {
		want(http.StatusForbidden, command, "Sec-Fetch-Site", "cross-site")
		want(http.StatusForbidden, command, "Host", "example.invalid")
		var stranger, super string
		await(t, func() error {
			stranger, super = want(http.StatusOK, command, append(remote, "ip")...), want(http.StatusOK, command, append(remote, "digest "+superUser)...)
			if !strings.Contains(stranger, ann.Granted.Session.String()) || !strings.Contains(super, "digest:ann") || !strings.Contains(super, "/app/merger") {
				return fmt.Errorf("%s shows a stranger %s and a superuser %s", command, stranger, super)
			}
			return nil
		})
		if strings.Contains(stranger, "merger") || strings.Contains(stranger, "ann") || strings.Contains(super, "ann:") {
			t.Errorf("%s shows too much: to a stranger %s and to a superuser %s", command, stranger, super)
		}
	}

	for line, cause := range map[string]string{
		"limit 10.0.0.7": "needs a rate", "limit 10.0.0.7 --reads -1": "must be from", "limit 10.0.0.7 --reads NaN": "must be from",
		"limit 10.0.0.7 --bytes 10": "must be from", "limit 10.0.0.7 --bytes lots": "takes a size", "limit --reads 5": "target is missing",
		"ban 10.0.0.7:51234": "give only 10.0.0.7", "ban digest:ann:hunter2": "name alone", "ban zk1:2181": "no authentication scheme",
		"ban /app": "an ACL closes", "ban --remove 10.0.0.9": "there is no ban", "drain 1": "nowhere to go", "top --depth 9": "from 1 to 6",
	} {
		o.fails(line, cause)
	}

	want(http.StatusOK, "POST ban?target=10.0.0.7", append(remote, "digest "+superUser)...)
	super := connectAsSuperUser(t, s)
	connect(t, s).refused(wire.ErrNoAuth, testbed.GetData(control.NodePath))
	for _, request := range []testbed.Request{
		set(control.NodePath, "[]"), testbed.Delete(control.NodePath, wire.AnyVersion), create(control.NodePath+"/child", ""),
		testbed.SetACL(control.NodePath, testbed.OpenACL(), wire.AnyVersion),
	} {
		super.refused(wire.ErrNoAuth, request)
	}
	wantZabractlToFail(t, "Insufficient permission", "--server", s.Addr, "--auth", "digest:"+superUser, "deleteall", control.NodePath)

	wantMatch(t, zabractl(t, "--server", s.Addr, "ls", "-R", "/zookeeper"), control.NodePath)

	super.do(testbed.SetACL("/", onlyAnn, wire.AnyVersion))
	o.fails("ban --remove 10.0.0.7", "every permission on /")
	want(http.StatusOK, "POST ban?target=10.0.0.7&remove=true", append(remote, "digest ann:hunter2")...)
	super.refused(wire.ErrNoAuth, create(control.NodePath, "[]"))

	check(t, s.Terminate(t.Context()))
	records, err := os.ReadFile(auditFile)
	check(t, err)
	wantMatch(t, string(records), "(?s)operation=ban\tresult=failure\n.*user=127.0.0.1,super\tip=127.0.0.1\toperation=ban\ttarget=10.0.0.7\tterms=for good\tresult=success\n"+
		".*user=127.0.0.1,ann\tip=127.0.0.1\toperation=ban\ttarget=10.0.0.7\tterms=removed\tresult=success\n")
	if strings.Contains(string(records)+s.Log(), "hunter2") {
		t.Error("a password is logged")
	}
}

func TestBanHoldsWhereFailedSASLIsAllowed(t *testing.T) {
	t.Parallel()
	s := startControlled(t, testbed.Options{Properties: digestUsers(t), Settings: settings{
		"authProvider.1": saslProvider, "allowSaslFailedClients": "true",
	}}).Servers[0]
	operator{t, s}.run("ban sasl:alice")
	c := connect(t, s)
	if _, err := c.logIn("alice", secretPassword); !errors.Is(err, wire.ErrAuthFailed) {
		t.Fatalf("a banned user's login gives %v", err)
	}
	c.wantClosed()
}
