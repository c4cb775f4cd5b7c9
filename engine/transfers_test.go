package engine_test

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"testing"

	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/wire"
)

// askAsStranger sends the head of a request, and leaves the pace of the rest to the test.
func (s *server) askAsStranger(methodAndPath, headers string) (net.Conn, *bufio.Reader) {
	s.t.Helper()
	socket, err := net.Dial("tcp", s.AdminAddr().String())
	check(s.t, err)
	s.t.Cleanup(func() { socket.Close() })
	check(s.t, socket.(*net.TCPConn).SetReadBuffer(256<<10))
	_, err = fmt.Fprintf(socket, "%s HTTP/1.1\r\nHost: localhost\r\nAuthorization: digest made:up\r\n%s\r\n", methodAndPath, headers)
	check(s.t, err)
	return socket, bufio.NewReader(socket)
}

func (s *server) response(r *bufio.Reader, status int) io.Reader {
	s.t.Helper()
	response, err := http.ReadResponse(r, nil) //nolint:bodyclose // The socket is closed.
	check(s.t, err)
	if response.StatusCode != status {
		s.t.Fatalf("status %d, want %d", response.StatusCode, status)
	}
	return response.Body
}

func TestBackupEndsWhenANodeIsClosedToItsCaller(t *testing.T) {
	s := start(t, withAdmin(settings{"zabra.admin.trustLoopback": "false", "forceSync": "no"}))
	owner, _ := ownerAndStranger(s)
	for i := range 24 { // more than the sockets hold, so that the copy waits for its reader
		noise := make([]byte, 1_000_000)
		_, _ = rand.Read(noise)
		owner.do(create(fmt.Sprint("/n", i), string(noise)))
	}
	for _, step := range []struct {
		write testbed.Request
		whole bool
	}{{create("/open", ""), true}, {createGuarded("/secret", wire.PermCreate), false}} {
		_, r := s.askAsStranger("GET /commands/backup", "")
		body := s.response(r, http.StatusOK)
		owner.do(step.write)
		if _, err := io.Copy(io.Discard, body); (err == nil) != step.whole {
			t.Errorf("whole is %v, and the copy ends with %v", step.whole, err)
		}
	}
}

func TestRestoreIsJudgedAgainOnceItsBodyHasArrived(t *testing.T) {
	s := start(t, withAdmin(settings{"zabra.admin.trustLoopback": "false"}))
	_, r := s.askAsStranger("GET /commands/snapshot", "")
	snapshot, err := io.ReadAll(s.response(r, http.StatusOK))
	check(t, err)

	socket, r := s.askAsStranger("POST /commands/restore", fmt.Sprintf("Content-Length: %d\r\nExpect: 100-continue\r\n", len(snapshot)))
	s.response(r, http.StatusContinue)
	owner, _ := ownerAndStranger(s)
	owner.do(createGuarded("/secret", wire.PermCreate))
	_, err = io.Copy(socket, bytes.NewReader(snapshot))
	check(t, err)
	s.response(r, http.StatusForbidden)
	s.awaitLog("refusing a command", "command=restore")
}
