//go:build interop && linux

package deploy

import (
	"os"
	"strings"
	"testing"
)

// bootSystemd knows no unit but Zabra's, and may change no setting of the kernel.
const bootSystemd = `
echo 1 >/sys/fs/cgroup/cgroup.procs
mount --bind -o ro /proc/sys /proc/sys
dpkg --no-triggers -i /dist/*.deb
mkdir /dev/pts; mount -t devpts -o newinstance devpts /dev/pts; ln -s pts/ptmx /dev/ptmx
mkdir /units
cp /lib/systemd/system/zabra.service /units
for target in default sysinit; do printf '[Unit]\nDefaultDependencies=no\n' >/units/$target.target; done
export container=test SYSTEMD_UNIT_PATH=/units SYSTEMD_GENERATOR_PATH=/none SYSTEMD_ENVIRONMENT_GENERATOR_PATH=/none
exec unshare --cgroup --ipc /lib/systemd/systemd --system --log-target=null`

func TestInteropUnitKeepsDataInTheTemporaryDirectory(t *testing.T) {
	asRoot(t)
	hierarchy, _, _ := strings.Cut(run("findmnt", "-n", "-t", "cgroup2", "-o", "TARGET").stdout, "\n")
	if hierarchy == "" {
		t.Skip("systemd needs a cgroup2 hierarchy")
	}
	group, err := os.MkdirTemp(hierarchy, "zabra-test")
	if err != nil {
		t.Skip("systemd needs a control group of its own:", err)
	}
	t.Cleanup(func() { must(t, "find", group, "-depth", "-type", "d", "-delete") })
	o := debian(t)
	o.volumes["/sys/fs/cgroup"], o.command = group, []string{"bash", "-ec", bootSystemd}
	c := network(t, "debian")[0].run(t, o)
	c.await("systemctl is-active default.target")

	c.want(`sed -i 's|^dataDir=.*|dataDir=/tmp/zookeeper|' /etc/zabra/zoo.cfg
		echo 'JVMFLAGS="-Dzookeeper.audit.enable=true -Dzabra.audit.file=/var/log/zabra/audit.log"' >/etc/default/zabra
		systemctl start zabra || systemctl status zabra`, 0)
	c.await("zabractl ls /")
	c.want("zabractl create /a kept; systemctl stop zabra; stat -c %U /tmp/zookeeper/zabra; systemctl start zabra", 0, "zabra\n")
	c.await("zabractl get /a", "kept")
	c.want("rm /var/log/zabra/audit.log; systemctl reload zabra", 0)
	c.await("test -e /var/log/zabra/audit.log")
	c.want("systemctl show -p NRestarts zabra; systemctl kill -s KILL zabra", 0, "NRestarts=0")
	c.await("systemctl show -p NRestarts zabra; zabractl get /a", "NRestarts=1", "kept")
}
