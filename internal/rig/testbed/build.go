package testbed

import (
	"fmt"
	"hash/crc32"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
)

const module = "github.com/zabra/zabra"

// ServerBinary builds cmd/server, once a process, and returns its path. The
// environment variable ZABRA_SERVER names a binary to use instead.
func ServerBinary() (string, error) { return serverBinary() }

var serverBinary = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("ZABRA_SERVER"); path != "" {
		return filepath.Abs(path)
	}
	return build(".", "server", "zabra.exe")
})

// ControlBinary builds cmd/zabractl, once a process, and returns its path.
func ControlBinary() (string, error) { return controlBinary() }

var controlBinary = sync.OnceValues(func() (string, error) { return build(".", "zabractl", "zabractl.exe") })

// ReleasedBinary builds the server of the last release from the repository's
// history, once a process, and returns its path.
func ReleasedBinary() (string, error) { return releasedBinary() }

var releasedBinary = sync.OnceValues(func() (string, error) {
	root, err := outputOf(".", "go", "list", "-m", "-f", "{{.Dir}}", module)
	if err != nil {
		return "", err
	}
	source, err := outputOf(root, filepath.Join(root, ".ci", "released-source"))
	if err != nil {
		return "", err
	}
	return build(source, "server", "zabra-released.exe")
})

func (o *Options) binary() (string, error) {
	if o.Binary != "" {
		return o.Binary, nil
	}
	return ServerBinary()
}

func build(source, command, name string) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	// A lasting path spares the link when nothing has changed. It depends on the
	// working directory, because packages are tested in parallel.
	path := filepath.Join(cache, "zabra-testbed", fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(dir))), name)
	_, err = outputOf(source, "go", "build", "-buildvcs=false", "-o", path, module+"/cmd/"+command)
	return path, err
}

func outputOf(dir, program string, arguments ...string) (string, error) {
	var complaints strings.Builder
	cmd := exec.Command(program, arguments...)
	cmd.Dir, cmd.Stderr = dir, &complaints
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%v: %w\n%s", cmd, err, &complaints)
	}
	return strings.TrimSpace(string(output)), nil
}
