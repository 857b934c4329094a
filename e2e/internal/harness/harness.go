// Package harness runs the built linode-ccm against a real kube-apiserver and
// etcd and the Linode API simulator. The e2e tests and the demo share it.
//
// A Suite owns the binary and a pool of control planes. Each scenario takes an
// Env from it: one control plane to itself, and a simulator of its own.
package harness

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"
)

const (
	// patience bounds every wait. It is generous because only a failure waits it out.
	patience     = 60 * time.Second
	pollInterval = 100 * time.Millisecond
)

// T is the part of testing.TB that the harness uses. Outside tests, Run supplies one.
type T interface {
	Helper()
	Cleanup(func())
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
	Logf(format string, args ...any)
	Failed() bool
}

// Run calls scenario as a test would be called, cleans up, and returns its failures.
func Run(scenario func(T)) error {
	r := &runner{}
	r.call(func() { scenario(r) })
	for _, cleanup := range slices.Backward(r.cleanups) {
		r.call(cleanup)
	}
	return errors.Join(r.failures...)
}

type runner struct {
	cleanups []func()
	failures []error
}

// call gives f a goroutine of its own, which Fatalf may end.
func (r *runner) call(f func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	<-done
}

func (r *runner) Helper()          {}
func (r *runner) Cleanup(f func()) { r.cleanups = append(r.cleanups, f) }
func (r *runner) Failed() bool     { return len(r.failures) > 0 }

func (r *runner) Logf(format string, args ...any) { fmt.Printf(format+"\n", args...) }

func (r *runner) Errorf(format string, args ...any) {
	r.failures = append(r.failures, fmt.Errorf(format, args...))
}

func (r *runner) Fatalf(format string, args ...any) {
	r.Errorf(format, args...)
	runtime.Goexit()
}

// poll calls check until it returns nil. When patience runs out it returns the last error.
func poll(check func() error) error { return pollFor(patience, check) }

func pollFor(patience time.Duration, check func() error) error {
	deadline := time.Now().Add(patience)
	for {
		err := check()
		if err == nil || errors.Is(err, errExited) || time.Now().After(deadline) {
			return err
		}
		time.Sleep(pollInterval)
	}
}
