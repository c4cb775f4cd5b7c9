package engine_test

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"testing"

	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/internal/store"
	"github.com/zabra/zabra/snapshot"
	"github.com/zabra/zabra/wire"
)

// feed reads backup_log as the owner or the stranger, until visit says that it has had enough or the stream ends.
func (s *server) feed(credentials, query string, visit func(piece []byte, e *store.Excerpt) (enough bool)) (status int) {
	request, err := http.NewRequestWithContext(s.t.Context(), http.MethodGet, "http://"+s.AdminAddr().String()+"/commands/backup_log"+query, nil)
	check(s.t, err)
	request.Header.Set("Authorization", "digest "+credentials)
	response, err := (&http.Client{Timeout: testbed.Patience, Transport: &http.Transport{DisableKeepAlives: true}}).Do(request)
	check(s.t, err)
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		_, _ = snapshot.Load(response.Body, "the feed", snapshot.NewCodec(0), 1, func(piece []byte) error {
			e, err := store.DecodeExcerpt(piece)
			check(s.t, err)
			if visit(piece, e) {
				return errors.New("enough")
			}
			return nil
		})
	}
	return response.StatusCode
}

func TestFeedEndsWithTheCallersRights(t *testing.T) {
	t.Parallel()
	setRoot := func(acl []wire.ACL) testbed.Request { return testbed.SetACL("/", acl, wire.AnyVersion) }
	secret := createGuarded("/secret", wire.PermCreate)
	strangerToo := append(guarded(wire.PermRead), wire.ACL{Perms: wire.PermAll, Scheme: "ip", ID: "127.0.0.1"})
	for name, c := range map[string]struct{ before, after []testbed.Request }{
		"a node is closed":           {nil, []testbed.Request{secret}},
		"the root is closed":         {nil, []testbed.Request{setRoot(guarded(wire.PermRead)), testbed.Create("/secret", nil, wire.ModePersistent)}},
		"the root is taken away":     {[]testbed.Request{setRoot(strangerToo)}, []testbed.Request{setRoot(guarded(wire.PermRead)), secret}},
		"the root no longer vouches": {[]testbed.Request{setRoot(strangerToo)}, []testbed.Request{setRoot(testbed.OpenACL()), secret}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := start(t, withAdmin(settings{"zabra.admin.trustLoopback": "false"}))
			owner, _ := ownerAndStranger(s)
			do := func(requests []testbed.Request) {
				for _, r := range requests {
					owner.do(r)
				}
			}
			do(c.before)
			var begun, fed bool
			s.feed("made:up", "", func(piece []byte, _ *store.Excerpt) bool {
				leaked := bytes.Contains(piece, []byte("/secret"))
				switch {
				case leaked:
					t.Error("the feed went on after the caller's right had ended")
				case !begun:
					begun = true
					owner.do(testbed.Create("/public", nil, wire.ModePersistent))
				case bytes.Contains(piece, []byte("/public")):
					fed = true
					do(c.after)
				}
				return leaked
			})
			if !fed {
				t.Error("the feed gave nothing while the caller had the right")
			}
		})
	}
}

func TestFeedGoesOnOnlyFromItsOwnHistory(t *testing.T) {
	t.Parallel()
	s := start(t, withAdmin(settings{"zabra.admin.trustLoopback": "false"}))
	owner, _ := ownerAndStranger(s)
	var last store.Excerpt
	var checksum uint32
	s.feed("owner:secret", "", func(piece []byte, e *store.Excerpt) bool {
		if last.Last == 0 {
			owner.do(testbed.Create("/public", nil, wire.ModePersistent))
		}
		last, checksum = *e, e.Checksum()
		return bytes.Contains(piece, []byte("/public"))
	})
	want := func(status int, after wire.Zxid, ensemble uint64, checksum uint32) {
		t.Helper()
		query := fmt.Sprintf("?after=%v&ensemble=%d&checksum=%d", after, ensemble, checksum)
		if got := s.feed("owner:secret", query, func([]byte, *store.Excerpt) bool { return true }); got != status {
			t.Errorf("%s: status %d, want %d", query, got, status)
		}
	}
	want(http.StatusOK, last.Last, last.Ensemble, checksum)
	// Every node is open again, but the log still holds one that was not.
	owner.do(createGuarded("/secret", wire.PermCreate))
	owner.do(testbed.Delete("/secret", wire.AnyVersion))
	want(http.StatusGone, last.Last, last.Ensemble, checksum)

	owner.do(testbed.SetACL("/", guarded(wire.PermRead), wire.AnyVersion))
	want(http.StatusOK, last.Last, last.Ensemble, checksum)
	want(http.StatusGone, last.Last, last.Ensemble, checksum+1)
	want(http.StatusGone, last.Last, last.Ensemble+1, checksum)
	want(http.StatusGone, 5, last.Ensemble, 0) // of an epoch that the log has passed over
	want(http.StatusServiceUnavailable, last.Last+1000, last.Ensemble, 0)
	want(http.StatusBadRequest, -1, last.Ensemble, 0)
}
