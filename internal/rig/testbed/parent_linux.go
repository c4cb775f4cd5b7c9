package testbed

import (
	"os/exec"
	"syscall"
)

// DieWithParent makes Linux kill cmd's process when this program ends, however it ends.
func DieWithParent(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
