package harness

import "syscall"

// dieWithParent leaves no child behind when a test run panics, times out or is killed.
// The child's own process group keeps Ctrl-C for the parent, which cleans up in order.
func dieWithParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
}
