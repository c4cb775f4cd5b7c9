//go:build interop && linux

package deploy

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/wire"
)

// shared holds what is made once for all tests.
var shared string

func TestMain(m *testing.M) {
	var err error
	if shared, err = os.MkdirTemp("", "zabra-deploy"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(shared)
	m.Run()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func asRoot(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root may run a container")
	}
	t.Parallel()
}

// outcome is how a command has ended.
type outcome struct {
	stdout, stderr string
	code           int
}

func (o outcome) String() string { return fmt.Sprintf("exit %d\n%s%s", o.code, o.stdout, o.stderr) }

func (o outcome) has(code int, texts ...string) error {
	for _, text := range texts {
		if !strings.Contains(o.stdout+o.stderr, text) {
			return fmt.Errorf("want %q, have %v", text, o)
		}
	}
	if o.code != code {
		return fmt.Errorf("want exit %d, have %v", code, o)
	}
	return nil
}

func run(line ...string) outcome {
	var stdout, stderr strings.Builder
	cmd := exec.Command(line[0], line[1:]...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		stderr.WriteString(err.Error())
	}
	return outcome{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

func must(t *testing.T, line ...string) string {
	t.Helper()
	o := run(line...)
	if o.code != 0 {
		t.Fatalf("%q: %v", line, o)
	}
	return strings.TrimSpace(o.stdout)
}

func await(t *testing.T, condition func() error) {
	t.Helper()
	check(t, testbed.Await(t.Context(), condition))
}

// directory is one that any user may enter, with the given files.
func directory(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	check(t, os.Chmod(dir, 0o755))
	for name, text := range files {
		check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o755))
	}
	return dir
}

func tool(t *testing.T, name string) string {
	o := installTools()
	check(t, o.has(0))
	return filepath.Join(strings.TrimSpace(o.stdout), name)
}

var installTools = sync.OnceValue(func() outcome { return run("../../.ci/install-deploy-tools") })

// zooKeeperWrote returns a directory in which three ZooKeepers have left server<id>/data and server<id>/log.
var zooKeeperWrote = sync.OnceValues(func() (string, error) {
	dir := filepath.Join(shared, "zookeeper")
	c, err := testbed.New(testbed.Options{Kind: testbed.ZooKeeper, Voters: 3, Dir: dir, Settings: map[string]string{
		"preAllocSize": "64", "authProvider.1": "org.apache.zookeeper.server.auth.SASLAuthenticationProvider",
	}})
	if err != nil {
		return "", err
	}
	defer c.Close()
	for _, s := range c.Servers {
		s.Options.Settings["dataLogDir"] = filepath.Join(s.Dir, "log")
	}
	if err := c.Start(context.Background()); err != nil {
		return "", err
	}
	var conn *testbed.Conn
	if err := testbed.Await(context.Background(), func() (err error) { conn, err = testbed.Dial(c.Servers[0].Addr); return err }); err != nil {
		return "", err
	}
	defer conn.Close()
	alices := []wire.ACL{{Perms: wire.PermAll, Scheme: "sasl", ID: "alice"}}
	_, openErr := conn.Do(testbed.Create("/open", []byte("from ZooKeeper"), wire.ModePersistent))
	_, privateErr := conn.Do(testbed.CreateWith(wire.OpCreate, "/private", []byte("for Alice"), alices, wire.ModePersistent))
	return dir, errors.Join(openErr, privateErr)
})

// oldVolume is a copy of one of those directories, at a path in a new volume that belongs to uid.
func oldVolume(t *testing.T, id int, kind, at string, uid int) string {
	source, err := zooKeeperWrote()
	check(t, err)
	volume := directory(t, nil)
	must(t, "cp", "-RT", filepath.Join(source, fmt.Sprint("server", id), kind), filepath.Join(volume, at))
	must(t, "chown", "-R", fmt.Sprint(uid), volume)
	return volume
}
