package admin

import (
	"cmp"
	"fmt"
	"os"
	"os/user"
	"runtime"
	"runtime/metrics"

	"github.com/zabra/zabra/internal/buildinfo"
)

// environment is what envi shows. ZooKeeper's java.* keys have no meaning here.
func environment() fields {
	const unknown = "<NA>"
	host, _ := os.Hostname()
	dir, _ := os.Getwd()
	account, err := user.Current()
	if err != nil {
		account = &user.User{}
	}
	memory := []metrics.Sample{
		{Name: "/memory/classes/heap/free:bytes"}, {Name: "/gc/gomemlimit:bytes"}, {Name: "/memory/classes/total:bytes"},
	}
	metrics.Read(memory)
	megabytes := func(i int) string { return fmt.Sprint(memory[i].Value.Uint64()>>20, "MB") }
	return fields{
		{"zookeeper.version", buildinfo.ZooKeeperVersion()},
		{"host.name", cmp.Or(host, unknown)},
		{"go.version", runtime.Version()},
		{"os.name", runtime.GOOS},
		{"os.arch", runtime.GOARCH},
		{"os.version", cmp.Or(kernelRelease(), unknown)},
		{"user.name", cmp.Or(account.Username, unknown)},
		{"user.home", cmp.Or(account.HomeDir, unknown)},
		{"user.dir", cmp.Or(dir, unknown)},
		{"os.memory.free", megabytes(0)},
		{"os.memory.max", megabytes(1)},
		{"os.memory.total", megabytes(2)},
	}
}
