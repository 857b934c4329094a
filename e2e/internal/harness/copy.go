package harness

import (
	"errors"
	"os"
	"syscall"
)

// CopyCluster starts a second etcd and API server on a copy of this one's data and keys. The cloud is the same.
func (e *Env) CopyCluster() *Env {
	e.t.Helper()
	plane, err := e.suite.startControlPlane(e.plane.serviceRanges, e.plane)
	e.Must(err)
	e.t.Cleanup(plane.stop)
	copied := *e
	copied.plane, copied.Kube, copied.auditOffset = plane, plane.client, 0
	copied.defaultInstall, copied.runs = nil, nil
	e.t.Cleanup(copied.finish)
	return &copied
}

// copyDataTo freezes etcd meanwhile, so that the files are those of one moment.
func (p *controlPlane) copyDataTo(to *controlPlane) error {
	key, err := os.ReadFile(p.path("sa.key"))
	if err != nil {
		return err
	}
	etcd := p.processes[0].cmd.Process
	return errors.Join(
		os.WriteFile(to.path("sa.key"), key, 0o600),
		etcd.Signal(syscall.SIGSTOP),
		os.CopyFS(to.path("etcd"), os.DirFS(p.path("etcd"))),
		etcd.Signal(syscall.SIGCONT),
	)
}

// KillAll kills every run of the binary, as the loss of the cluster would.
func (e *Env) KillAll() {
	for _, run := range e.runs {
		run.Kill()
	}
}
