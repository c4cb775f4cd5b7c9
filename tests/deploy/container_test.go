//go:build interop && linux

package deploy

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/zabra/zabra/internal/rig/testbed"
)

type image struct {
	root                 string
	Env, Entrypoint, Cmd []string
	WorkingDir           string
	Volumes              map[string]struct{}
}

var buildImage = sync.OnceValues(func() (*image, error) {
	storage := filepath.Join(shared, "storage.conf")
	text := fmt.Sprintf("[storage]\ndriver = \"vfs\"\ngraphroot = \"%s/graph\"\nrunroot = \"%[1]s/run\"\n", shared)
	if err := os.WriteFile(storage, []byte(text), 0o600); err != nil {
		return nil, err
	}
	o := run("env", "CONTAINERS_STORAGE_CONF="+storage, "BUILDER=buildah", "sh", "-ec",
		`../../deploy/image/build.sh tested >&2; buildah mount "$(buildah from --pull-never tested)"; buildah inspect --type image tested`)
	if err := o.has(0); err != nil {
		return nil, err
	}
	root, description, _ := strings.Cut(o.stdout, "\n")
	built := &image{root: root}
	var inspected struct{ OCIv1 struct{ Config *image } }
	inspected.OCIv1.Config = built
	return built, json.Unmarshal([]byte(description), &inspected)
})

// process is killed at the end of its test.
type process struct {
	cmd     *exec.Cmd
	logFile string
	ended   chan struct{}
}

func launch(t *testing.T, namespaces uintptr, line ...string) *process {
	p := &process{cmd: exec.CommandContext(t.Context(), line[0], line[1:]...), logFile: filepath.Join(t.TempDir(), "log"), ended: make(chan struct{})}
	log, err := os.Create(p.logFile)
	check(t, err)
	defer log.Close()
	p.cmd.Stdout, p.cmd.Stderr = log, log
	testbed.DieWithParent(p.cmd)
	p.cmd.SysProcAttr.Cloneflags = namespaces
	check(t, p.cmd.Start())
	go func() {
		_ = p.cmd.Wait() // ProcessState has the outcome.
		close(p.ended)
	}()
	t.Cleanup(func() {
		if <-p.ended; t.Failed() && p.log() != "" {
			t.Logf("a log ends:\n%s", p.log()[max(0, len(p.log())-3000):])
		}
	})
	return p
}

func (p *process) pid() string { return fmt.Sprint(p.cmd.Process.Pid) }

func (p *process) log() string {
	text, _ := os.ReadFile(p.logFile)
	return string(text)
}

func (p *process) wait(t *testing.T) outcome {
	t.Helper()
	await(t, func() error {
		select {
		case <-p.ended:
			return nil
		default:
			return fmt.Errorf("process %s still runs", p.pid())
		}
	})
	return outcome{stderr: p.log(), code: p.cmd.ProcessState.ExitCode()}
}

func (p *process) stop(t *testing.T) outcome {
	t.Helper()
	check(t, p.cmd.Process.Signal(syscall.SIGTERM))
	return p.wait(t)
}

// host is a network namespace, on a bridge with the others of its network.
type host struct {
	name, hostsFile string
	holder          *process
}

func network(t *testing.T, names ...string) (hosts []host) {
	hold := func() *process { return launch(t, syscall.CLONE_NEWNET, "sleep", "infinity") }
	ip := func(in *process, commands ...string) {
		must(t, "nsenter", "-n", "-t", in.pid(), "sh", "-ec", "ip "+strings.Join(commands, "; ip "))
	}
	bridge, hostsFile := hold(), "127.0.0.1 localhost\n"
	ip(bridge, "link add switch up type bridge")
	for i, name := range names {
		hostsFile += fmt.Sprintf("192.0.2.%d %s\n", i+1, name)
	}
	for i, name := range names {
		h := host{name: name, hostsFile: hostsFile, holder: hold()}
		ip(bridge, fmt.Sprintf("link add port%d up master switch type veth peer eth0 netns %s", i, h.holder.pid()))
		ip(h.holder, "link set lo up", fmt.Sprintf("address add 192.0.2.%d/24 dev eth0", i+1), "link set eth0 up")
		hosts = append(hosts, h)
	}
	return hosts
}

// options are those of "docker run".
type options struct {
	image    *image // by default, the one under test
	env      []string
	volumes  map[string]string // by their paths in the container
	command  []string          // in place of both entrypoint and arguments
	args     []string
	uid, gid int
	readOnly bool
}

type container struct {
	*process
	t *testing.T
	options
}

// enterImage runs as the first process of the container. Its arguments are the
// lower root, a scratch directory, the host's name and hosts file, the root's mode,
// pairs of source and target, and after "--" the command.
const enterImage = `
scratch=$2 root=$2/root mode=$5
mount --make-rprivate /
mount -t tmpfs -o mode=755 tmpfs "$scratch"
mkdir "$scratch/upper" "$scratch/work" "$root"
mount -t overlay -o "lowerdir=$1,upperdir=$scratch/upper,workdir=$scratch/work" overlay "$root"
mkdir -p "$root/proc" "$root/dev"
mount -t proc proc "$root/proc"
mount -t tmpfs -o mode=755 tmpfs "$root/dev"
cp -a /dev/null /dev/zero /dev/random /dev/urandom /dev/fd /dev/stdin /dev/stdout /dev/stderr "$root/dev"
hostname "${3%%.*}"
rm -f "$root/etc/hosts" "$root/etc/resolv.conf"
printf '%s127.0.1.1 %s\n' "$4" "$(hostname)" >"$root/etc/hosts"
shift 5
while [ "$1" != -- ]; do
	mkdir -p "$(dirname "$root$2")"
	if [ -d "$1" ]; then mkdir -p "$root$2"; else touch "$root$2"; fi
	mount --bind "$1" "$root$2"
	shift 2
done
shift
mount -o "remount,bind,$mode" "$root"
exec "$@"`

func (h host) run(t *testing.T, o options) *container {
	if o.image == nil {
		var err error
		o.image, err = buildImage()
		check(t, err)
	}
	volumes := map[string]string{}
	for path := range o.image.Volumes { // As Docker names and fills them.
		volumes[path] = filepath.Join(t.TempDir(), strings.Repeat("0f", 32), "_data")
		check(t, os.Mkdir(filepath.Dir(volumes[path]), 0o700))
		must(t, "cp", "-a", o.image.root+path, volumes[path])
	}
	maps.Copy(volumes, o.volumes)
	scratch, mode := t.TempDir(), map[bool]string{false: "rw", true: "ro"}[o.readOnly]
	line := []string{"nsenter", "-n", "-t", h.holder.pid(), "sh", "-ec", enterImage, "sh", o.image.root, scratch, h.name, h.hostsFile, mode}
	for _, path := range slices.Sorted(maps.Keys(volumes)) {
		line = append(line, volumes[path], path)
	}
	if o.args == nil {
		o.args = o.image.Cmd
	}
	if o.command == nil {
		o.command = slices.Concat(o.image.Entrypoint, o.args)
	}
	c := &container{t: t, options: o}
	c.process = launch(t, syscall.CLONE_NEWNS|syscall.CLONE_NEWPID|syscall.CLONE_NEWUTS, slices.Concat(line, []string{"--"},
		c.asUser("unshare", "--root="+scratch+"/root", "--wd="+cmp.Or(o.image.WorkingDir, "/")), o.command)...)
	// Until it has its own root, a command for the container would see the machine's files.
	await(t, func() error {
		if root, err := os.Readlink("/proc/" + c.pid() + "/root"); err == nil && root != scratch+"/root" {
			return fmt.Errorf("the container's root is %s", root)
		}
		return nil
	})
	return c
}

func (c *container) asUser(program string, flags ...string) []string {
	path, err := exec.LookPath(program)
	check(c.t, err)
	return slices.Concat([]string{"env", "-i"}, c.image.Env, c.env, []string{path, "-S", fmt.Sprint(c.uid), "-G", fmt.Sprint(c.gid)}, flags)
}

// exec is "docker exec".
func (c *container) exec(line ...string) outcome {
	return run(append(c.asUser("nsenter", "-t", c.pid(), "-m", "-n", "-p", "-u", "-r", "-w"), line...)...)
}

func (c *container) sh(script string) outcome { return c.exec("/bin/bash", "-ec", script) }

func (c *container) want(script string, code int, texts ...string) {
	c.t.Helper()
	if err := c.sh(script).has(code, texts...); err != nil {
		c.t.Fatalf("%s: %v", script, err)
	}
}

func (c *container) await(script string, texts ...string) {
	c.t.Helper()
	await(c.t, func() error {
		select {
		case <-c.ended:
			c.t.Fatalf("the container has ended, with %v", c.cmd.ProcessState)
		default:
		}
		return c.sh(script).has(0, texts...)
	})
}
