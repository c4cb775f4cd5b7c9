package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/zabra/zabra/internal/rig/testbed"
)

func TestAdminListAndTransferToAnyVoter(t *testing.T) {
	t.Parallel()
	admin := func(s *testbed.Server) string { return fmt.Sprint("127.0.0.1:", s.AdminPort) }
	cluster := startServers(t, testbed.Options{Voters: 3, Settings: map[string]string{"admin.enableServer": "true"}}, func(*testbed.Server) {})
	leader, err := cluster.Leader(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	dead, heir := cluster.Others(leader)[0], cluster.Others(leader)[1]
	dead.Kill()
	u := user{T: t, server: heir.Addr}
	list := " --admin " + admin(dead) + "," + admin(leader)
	u.prints("transfer-leader"+list, fmt.Sprintf("Server %d leads\n", heir.ID))
	u.fails("top --admin "+admin(dead)+","+admin(dead), exitNoServer, admin(dead))
	u.fails("top --admin "+admin(heir)+",", exitUsage, "commas")

	// A printed command works as it stands, with the chroot, and shows no secret.
	u.do("create -p /app/a/b/c")
	u.server += "/app"
	list = " --admin " + admin(dead) + "," + admin(heir)
	u.do("deleteall /a")
	printed, _ := u.run("--auth digest:ann:secret history -R /"+list, exitOK)
	for _, wantNodes := range []string{"[a]\n", "[]\n"} {
		undo := regexp.MustCompile(`zabractl (undo .*)`).FindStringSubmatch(printed)
		if undo == nil || !strings.HasSuffix(undo[1], " --server "+u.server+list) || strings.Contains(printed, "secret") {
			t.Fatalf("printed\n%s", printed)
		}
		printed, _ = user{T: t, server: dead.Addr}.run(undo[1]+" --yes", exitOK)
		u.prints("ls /", wantNodes)
	}
}

func TestAdminListPassesOverMembersThatDoNotServe(t *testing.T) {
	t.Parallel()
	member := func(probed string) string {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			switch {
			case probed == "":
				<-r.Context().Done()
			case r.Method == http.MethodGet:
				fmt.Fprint(w, probed)
			default:
				fmt.Fprintf(w, `{"error": %q}`, "asked "+r.Host)
			}
		}))
		t.Cleanup(server.Close)
		return server.Listener.Addr().String()
	}
	frozen, looking, readOnly, serving := member(""), member(`{"error": "not serving"}`), member(`{"read_only": true}`), member(`{"read_only": false}`)
	u := user{T: t, server: frozen}
	u.fails("--connect-timeout 2s transfer-leader 1 --admin "+strings.Join([]string{frozen, looking, readOnly, serving}, ","), exitFailure, "asked "+serving)
	u.fails("transfer-leader 1 --admin "+looking+","+readOnly, exitFailure, "asked "+looking)
}

func TestPlainHTTPToAnHTTPSPortSaysSo(t *testing.T) {
	t.Parallel()
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	address := server.Listener.Addr().String()
	user{T: t, server: address}.fails("top --admin "+address, exitFailure, "--admin https://"+address)
}
