package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/zabra/zabra/client"
	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/wire"
)

func adminPorts(servers ...*testbed.Server) string {
	var addresses []string
	for _, s := range servers {
		addresses = append(addresses, fmt.Sprint("127.0.0.1:", s.AdminPort))
	}
	return strings.Join(addresses, ",")
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// follower is backup --follow as a process, so that it can be killed.
type follower struct {
	*testing.T
	cmd     *exec.Cmd
	log     screen
	metrics string
}

func startFollower(t *testing.T, metricsPort int, args ...string) *follower {
	f := &follower{T: t, metrics: fmt.Sprint("127.0.0.1:", metricsPort)}
	f.cmd = exec.Command(os.Args[0], append([]string{"backup", "--follow", "--metrics", f.metrics}, args...)...)
	f.cmd.Env, f.cmd.Stderr = append(os.Environ(), asProgram+"=1"), &f.log
	testbed.DieWithParent(f.cmd)
	must(t, f.cmd.Start())
	t.Cleanup(func() {
		if f.kill(); t.Failed() {
			t.Log(&f.log)
		}
	})
	return f
}

func (f *follower) kill() {
	_ = f.cmd.Process.Kill()
	_ = f.cmd.Wait()
}

// complete returns the moment before which the follower says that a restore lacks nothing.
func (f *follower) complete() (time.Time, error) {
	asked := time.Now()
	response, err := http.Get("http://" + f.metrics + "/metrics")
	if err != nil {
		return time.Time{}, err
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	match := regexp.MustCompile(`\nzabra_backup_lag_seconds ([0-9.e-]+)\n`).FindSubmatch(text)
	if match == nil {
		return time.Time{}, fmt.Errorf("the lag is unknown: %s", text)
	}
	seconds, err := strconv.ParseFloat(string(match[1]), 64)
	return asked.Add(-time.Duration(seconds * float64(time.Second))), err
}

func (f *follower) catchUp() time.Time {
	f.Helper()
	now := time.Now()
	must(f.T, testbed.Await(f.Context(), func() error {
		complete, err := f.complete()
		if err == nil && complete.Before(now) {
			err = fmt.Errorf("the backup is complete only until %v", complete)
		}
		return err
	}))
	return now
}

func (f *follower) member(cluster *testbed.Cluster) *testbed.Server {
	followed := regexp.MustCompile(`msg=following member=(\S+)`).FindAllStringSubmatch(f.log.String(), -1)
	for _, s := range cluster.Servers {
		if adminPorts(s) == followed[len(followed)-1][1] {
			return s
		}
	}
	panic(f.log.String())
}

type acknowledged struct {
	path string
	at   time.Time
}

// writeSteadily creates nodes until stop, which returns those that were acknowledged.
func writeSteadily(t *testing.T, addresses []string) (stop func() []acknowledged) {
	ctx, cancel := context.WithCancel(t.Context())
	var writing sync.WaitGroup
	var mu sync.Mutex
	var writes []acknowledged
	for _, address := range addresses {
		c, err := client.Connect(ctx, address, &client.Options{SessionTimeout: 40 * time.Second})
		must(t, err)
		writing.Go(func() {
			defer func() { go c.Close() }()
			for pace := time.Tick(10 * time.Millisecond); ctx.Err() == nil; <-pace {
				if path, err := c.Create(ctx, "/n-", []byte(address), wire.ModeSequential); err == nil {
					mu.Lock()
					writes = append(writes, acknowledged{path, time.Now()})
					mu.Unlock()
				}
			}
		})
	}
	return func() []acknowledged { cancel(); writing.Wait(); return writes }
}

func destroy(t *testing.T, cluster *testbed.Cluster) {
	for _, s := range cluster.Servers {
		s.Kill()
	}
	for _, s := range cluster.Servers {
		must(t, s.Wipe())
	}
}

// testDisaster holds a restore to the lag that the backup has reported. How short that is depends on the machine, and is only logged.
func testDisaster(t *testing.T, place string) {
	cluster := startServers(t, testbed.Options{Voters: 3, Settings: map[string]string{"admin.enableServer": "true"}}, func(*testbed.Server) {})
	u := user{T: t, server: strings.Join(cluster.Addrs(), ",")}
	follow := func() *follower {
		return startFollower(t, cluster.Servers[0].SparePort, "--admin", adminPorts(cluster.Servers...), "--to", place, "--snapshot-every", "1s")
	}
	stop, f := writeSteadily(t, cluster.Addrs()), follow()
	f.catchUp()
	early := u.createdAt("/early")

	leader, err := cluster.Leader(t.Context())
	must(t, err)
	leader.Kill()
	f.catchUp()
	must(t, leader.Restart(t.Context()))
	f.kill()
	f = follow()
	f.catchUp()
	frozen := f.member(cluster)
	must(t, frozen.Pause())
	f.catchUp()
	must(t, frozen.Resume())
	f.catchUp()

	promised, err := f.complete()
	must(t, err)
	destroyed := time.Now()
	destroy(t, cluster)
	f.kill()
	writes := stop()

	if verdict := u.json("inspect --from " + place); len(verdict["spans"].([]any)) != 1 {
		t.Errorf("the failovers left a gap: %v", verdict)
	}
	if got := u.json(fmt.Sprint("inspect --from ", place, " --at ", early))["zxid"]; got != early {
		t.Errorf("got the state at %v, want %v", got, early)
	}
	for _, s := range cluster.Servers {
		u.do("restore --from " + place + " --data-dir " + s.DataDir)
	}
	must(t, cluster.Start(t.Context()))
	restored, _ := u.run("ls -R /", exitOK)
	var lacks time.Duration
	for _, w := range writes {
		if strings.Contains(restored, w.path+"\n") {
			continue
		}
		if lacks = max(lacks, destroyed.Sub(w.at)); w.at.Before(promised) {
			t.Errorf("%s is missing, though acknowledged %v before the backup's lag", w.path, promised.Sub(w.at))
		}
	}
	t.Logf("of %d writes, the restore lacks the last %v", len(writes), lacks)

	f = follow()
	u.do("create /after-the-restore")
	f.catchUp()
	u.mentions("inspect --from "+place, "it belongs to another ensemble")
	u.mentions("inspect --tree --from "+place, "/after-the-restore")
}

func TestRestoreAfterEveryMemberIsDestroyed(t *testing.T) {
	t.Parallel()
	testDisaster(t, filepath.Join(t.TempDir(), "backup"))
}

func TestFollowerAndItsPlace(t *testing.T) {
	t.Parallel()
	cluster := startServers(t, testbed.Options{Voters: 1, Settings: map[string]string{"admin.enableServer": "true", "snapCount": "20", "preAllocSize": "64"}}, func(*testbed.Server) {})
	s, place := cluster.Servers[0], filepath.Join(t.TempDir(), "backup")
	u, command := user{T: t, server: s.Addr}, "backup --follow --admin "+adminPorts(s)+" --to "+place
	follow := func() *follower { return startFollower(t, s.SparePort, "--admin", adminPorts(s), "--to", place) }

	first := u.start(command)
	first.stderr.await(t, "stored a snapshot")
	f := follow()
	if code := <-first.code; code != exitFailure || !strings.Contains(first.stderr.String(), "another backup has taken over") {
		t.Fatalf("the first of two writers ended with %d: %s", code, &first.stderr)
	}
	u.do("create /kept old")
	before := f.catchUp().Format(time.RFC3339Nano)
	u.do("set /kept new")
	f.catchUp()
	u.mentions("inspect --tree --from "+place+" --at "+before, `"old"`)
	u.mentions("inspect --txns --from "+place, "setData")
	u.fails("inspect --from "+place+" --at 1h", exitFailure, "the backup begins at")

	f.kill()
	inGap := u.createdAt("/in-the-gap")
	must(t, testbed.Await(t.Context(), func() error {
		u.piping(strings.Repeat("set /kept "+strings.Repeat("x", 16<<10)+"\n", 40)).do("")
		if purged, _ := filepath.Glob(filepath.Join(s.DataDir, "zabra/log/*/log.*.1")); len(purged) > 0 {
			return fmt.Errorf("%v is not purged", purged)
		}
		return nil
	}))
	if _, notes := u.run("restore --at 0s --from "+place+" --data-dir "+t.TempDir(), exitOK); !strings.Contains(notes, "has nothing after") {
		t.Errorf("of a moment after the backup has stopped, the notes are %q", notes)
	}
	f = follow()
	f.catchUp()
	u.mentions("inspect --from "+place, "no longer reaches back")
	u.fails(fmt.Sprint("inspect --from ", place, " --at ", inGap), exitFailure, "lies in a gap")

	// A server that comes back empty must not become the newest state.
	destroy(t, cluster)
	must(t, cluster.Start(t.Context()))
	f.log.await(t, "does not descend from the backup's")
	u.fails(command, exitFailure, "does not descend from the backup's")
	u.mentions("inspect --tree --from "+place, "/in-the-gap")
}

func TestFollowRefusesBadArguments(t *testing.T) {
	u, dir := user{T: t, server: "unused"}, t.TempDir()
	t.Setenv("AWS_ENDPOINT_URL", "")
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	for line, want := range map[string]string{
		"backup --to s3://b":                                       "need --follow",
		"backup --to f --keep 1h":                                  "need --follow",
		"backup --follow --to -":                                   "a directory or to S3",
		"backup --follow --keep 0 --to " + dir:                     "at least 1s",
		"backup --follow --admin 127.0.0.1:1, --to " + dir:         "commas between members",
		"inspect --from gs://b":                                    "s3://bucket",
		"inspect --from s3://b":                                    "--s3-endpoint",
		"inspect --from s3://b --s3-endpoint http://127.0.0.1:1":   "AWS_ACCESS_KEY_ID",
		"restore --at soon --from " + dir + " --data-dir " + dir:   "--at",
		"restore --at 1m --data-dir d --from " + save(t, "f", "x"): "a file holds one moment",
	} {
		u.fails(line, exitUsage, want)
	}
	u.fails("inspect --from "+dir, exitFailure, "holds no snapshot")
}

func TestOnlyZabractlLinksAnS3Library(t *testing.T) {
	const module = "github.com/zabra/zabra/"
	out, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, module+"...").Output()
	must(t, err)
	var linking []string
	for line := range strings.Lines(string(out)) {
		if name, imports, _ := strings.Cut(line, " "); strings.Contains(imports, "github.com/minio/") || strings.Contains(imports, "github.com/aws/") {
			linking = append(linking, strings.TrimPrefix(name, module))
		}
	}
	if got := strings.Join(linking, " "); got != "cmd/zabractl internal/backup/s3" {
		t.Errorf("an S3 library is linked by %s", got)
	}
}

func (u user) createdAt(path string) (zxid any) {
	u.do("create " + path)
	return u.json("stat " + path)["stat"].(map[string]any)["cZxid"]
}
