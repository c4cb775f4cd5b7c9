package tests

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/procfs"

	"github.com/zabra/zabra/client"
	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/wire"
)

// wantPeakBelow checks the most that the running process has had resident. It needs Linux.
func wantPeakBelow(t *testing.T, s *testbed.Server, limit uint64) {
	t.Helper()
	process, err := procfs.NewProc(s.Pid())
	if err != nil {
		t.Logf("memory cannot be measured here: %v", err)
		return
	}
	status, err := process.NewStatus()
	check(t, err)
	t.Logf("%v has had %d MiB", s, status.VmHWM>>20)
	if status.VmHWM > limit {
		t.Fatalf("that is more than its %d MiB", limit>>20)
	}
}

func TestTreeStopsGrowingWithinTheSmallestVotersMemory(t *testing.T) {
	t.Parallel()
	const limit = 128 << 20
	c := plan(t, testbed.Options{Voters: 3})
	small, others := c.Servers[0], c.Servers[1:]
	small.Options.Env = []string{fmt.Sprint("GOMEMLIMIT=", limit)}
	launch(t, others...) // One of them leads.
	launch(t, small)
	leader := leaderOf(t, c)
	writer, bystander := connect(t, leader), connect(t, small)
	bystander.do(ephemeral("/lock"), create("/config", "old value"), create("/nodes", ""))

	nodeBytes := 4000
	if *fullSize {
		nodeBytes = 300
	}
	data, created, perRound := noise(nodeBytes), 0, 600_000/nodeBytes
	for refused := false; !refused; {
		requests := make([]testbed.Request, perRound)
		for i := range requests {
			requests[i] = testbed.Create("/nodes/", []byte(data), wire.ModeSequential)
		}
		results, err := writer.Pipeline(requests...)
		check(t, err)
		for _, r := range results {
			if refused = errors.Is(r.Err(), wire.ErrSystem); !refused {
				check(t, r.Err())
				created++
			}
		}
		if created*len(data) > limit {
			t.Fatalf("%d nodes are too many for the memory of %v", created, small)
		}
	}
	awaitLog(t, small, "the tree nears the most")
	awaitLog(t, leader, `fills the memory of a voter" server=1`)
	if metrics, err := leader.Word("mntr"); !strings.Contains(metrics, "zk_refusing_growth\t1\n") {
		t.Errorf("mntr gives %v:\n%s", err, metrics)
	}
	bystander.refused(wire.ErrSystem, set("/config", "a longer value"))
	bystander.refused(wire.ErrNodeExists, create("/config", ""))
	bystander.do(set("/config", "new value"), exists("/lock"))
	connect(t, small).do(testbed.Request{Op: wire.OpCloseSession})
	wantPeakBelow(t, small, limit)

	// The same tree must fit when it is loaded from the files, and from the leader.
	for _, wipe := range []bool{false, true} {
		small.Kill()
		writer.refused(wire.ErrSystem, create("/meanwhile", data))
		if wipe {
			check(t, small.Wipe())
		}
		launch(t, small)
		bystander = bystander.resumeOn(small)
		if found := bystander.do(exists("/lock"), exists("/nodes")).Stat.NumChildren; int(found) != created {
			t.Errorf("%d nodes were created, and %d are left", created, found)
		}
		wantPeakBelow(t, small, limit)
	}

	var deletes []testbed.Request
	for i := range perRound {
		deletes = append(deletes, testbed.Delete(fmt.Sprintf("/nodes/%010d", i), wire.AnyVersion))
	}
	writer.do(deletes...)
	bystander.do(create("/again", data))
}

func TestQuestionsAboutThePastStayWithinTheMemory(t *testing.T) {
	t.Parallel()
	const limit = 128 << 20
	s := startControlled(t, testbed.Options{Settings: settings{"zabra.memoryLimit": fmt.Sprint(limit)}}).Servers[0]
	o, a, writer := operator{t, s}, connectAuthor(t, s), connect(t, s)
	writer.do(create("/nodes", ""), create("/config", "old"))
	for refused := false; !refused; {
		results, err := writer.Pipeline(slices.Repeat([]testbed.Request{testbed.Create("/nodes/", nil, wire.ModeSequential)}, 2000)...)
		check(t, err)
		refused = errors.Is(results[len(results)-1].Err(), wire.ErrSystem)
	}
	at := fmt.Sprint(" --at ", a.now())
	writer.do(set("/config", "new"))

	for _, question := range []string{"diff /" + at, "ls -R /" + at, "undo --dry-run /" + at, "history -R -n 1000000 /"} {
		o.fails(question, "raise zabra.memoryLimit")
	}
	wantLine(t, o.run("history -R /"), "setData", "/config")
	o.run("undo --force --yes /config" + at)
	if data := a.must(client.GetOp{Path: "/config"}).Data; string(data) != "old" {
		t.Errorf("the undo has left %q", data)
	}
	wantPeakBelow(t, s, limit)
}

func TestUnreadAnswersAboutThePastCountAfterAHalfClose(t *testing.T) {
	t.Parallel()
	s := startControlled(t, testbed.Options{Settings: settings{"zabra.memoryLimit": "1GiB"}}).Servers[0]
	a, writer := connectAuthor(t, s), connect(t, s)
	for range 100 { // Their listing is more than the kernel buffers for a socket.
		writer.do(testbed.Create("/"+strings.Repeat("n", 160_000), nil, wire.ModeSequential))
	}
	request := fmt.Sprintf("GET /commands/node_at?path=/&at=%v HTTP/1.1\r\nHost: localhost\r\n\r\n", a.now())
	for range 5 {
		caller, err := net.Dial("tcp", adminAddr(s))
		check(t, err)
		defer caller.Close()
		check(t, caller.(*net.TCPConn).SetReadBuffer(64<<10))
		_, err = io.WriteString(caller, request)
		check(t, err)
		response, err := http.ReadResponse(bufio.NewReader(caller), nil)
		if check(t, err); response.StatusCode == http.StatusConflict {
			return
		} else if response.StatusCode != http.StatusOK {
			t.Fatal(response.Status)
		}
		check(t, caller.(*net.TCPConn).CloseWrite())
	}
	t.Error("none was refused")
}
