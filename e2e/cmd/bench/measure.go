package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
	"github.com/mooring-ccm/mooring/e2e/internal/fleet"
	"github.com/mooring-ccm/mooring/e2e/internal/harness"
)

// bench is one controller's way through the phases.
type bench struct {
	*fleet.Fleet
	name     string
	profiles string
	// done are the phases so far.
	done []row
}

// row is a phase with what it cost.
type row struct {
	fleet.Phase
	fleet.Result
	memory
}

// memory is in MB. Peak is the most that the process has had resident, and own is
// what it has now without the pages of its binary, which the kernel can drop.
type memory struct{ peak, own float64 }

func newBench(t harness.T, suite *harness.Suite, size fleet.Size, name string) *bench {
	b := &bench{Fleet: fleet.New(t, suite.NewEnv(t), size), name: name}
	b.Sim.SetLatency(100 * time.Millisecond)
	b.Sim.SetRateLimits(linodetest.RealRateLimits())
	return b
}

func (b *bench) startOurs(profiles string, args ...string) {
	if b.profiles = profiles; profiles != "" {
		b.Must(os.MkdirAll(profiles, 0o750))
		args = append(args, "--profiling", "--authorization-always-allow-paths=/debug/pprof/*")
	}
	b.CCM = b.Start(args...)
	b.awaitLeader()
}

// startForeign gives the controller only flags that upstream defines, and every permission.
func (b *bench) startForeign() {
	install := b.Install()
	install.Pod.Containers[0].Args = []string{"--cloud-provider=linode", "--webhook-secure-port=0"}
	admin := b.Kubeconfig()
	b.CCM = install.Start("--kubeconfig="+admin, "--authentication-kubeconfig="+admin, "--authorization-kubeconfig="+admin)
	b.awaitLeader()
}

func (b *bench) awaitLeader() {
	b.Eventually(func() error {
		_, err := b.Kube.CoordinationV1().Leases(metav1.NamespaceSystem).Get(b.Ctx, "cloud-controller-manager", metav1.GetOptions{})
		return err
	})
	// Nothing that every controller has says when its loops have begun.
	time.Sleep(3 * time.Second)
	b.Drain()
}

func (b *bench) measure(phase fleet.Phase) row {
	b.rest(phase.Floor)
	stop := b.profile(phase.Name)
	measured := row{Phase: phase, Result: b.Run(phase), memory: b.memory()}
	stop()
	b.done = append(b.done, measured)
	fmt.Printf("  %s: %s: %.1f s, %.0f MB, %v\n", b.name, phase.Name, measured.Elapsed.Seconds(), measured.peak, measured.ByOperation())
	return measured
}

// rest lets the rate limits' windows end if earlier phases have left too little in them for these calls.
func (b *bench) rest(needs map[string]int) {
	limits := linodetest.RealRateLimits()
	var until time.Time
	for operation, count := range needs {
		var last time.Time
		for _, earlier := range b.done {
			for _, call := range earlier.Calls {
				if call.Operation == operation && earlier.Floor[operation] > 0 && time.Since(call.Time) < limits.Window {
					count, last = count+1, call.Time
				}
			}
		}
		if end := last.Add(limits.Window + time.Second); count > limits.Of(operation) && end.After(until) {
			until = end
		}
	}
	if time.Now().Before(until) {
		time.Sleep(time.Until(until))
		b.Drain()
	}
}

// idle measures the second of two idle minutes. In the first, what a restart has spent holds the drift check back.
func (b *bench) idle() row {
	time.Sleep(time.Minute)
	b.Drain()
	defer b.profile("idle")()
	time.Sleep(time.Minute)
	measured := row{Phase: fleet.Phase{Name: "an idle minute"}, Result: fleet.Result{Elapsed: time.Minute}, memory: b.memory()}
	measured.Calls, measured.KubeWrites = b.Drain()
	return measured
}

func (b *bench) memory() (m memory) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", b.CCM.PID()))
	b.Must(err)
	for field, megabytes := range map[string]*float64{"VmHWM:": &m.peak, "RssAnon:": &m.own} {
		_, rest, _ := strings.Cut(string(status), field)
		_, err := fmt.Sscan(rest, megabytes)
		b.Must(err)
		*megabytes *= 1024 / 1e6
	}
	return m
}

// profile takes CPU profiles of a few seconds each, which pprof merges, and at the end one of the heap.
func (b *bench) profile(phase string) (stop func()) {
	if b.profiles == "" {
		return func() {}
	}
	save := func(ccm *harness.CCM, path, suffix string) error {
		data, err := ccm.Get("/debug/pprof/" + path)
		if err != nil {
			return err
		}
		name := strings.NewReplacer(" ", "-", ",", "").Replace(strings.ToLower(phase))
		return os.WriteFile(filepath.Join(b.profiles, name+"."+suffix+".pprof"), []byte(data), 0o600)
	}
	ending, ended := make(chan struct{}), make(chan struct{})
	go func(ccm *harness.CCM) {
		defer close(ended)
		// It fails when the phase restarts the process.
		for i := 0; save(ccm, "profile?seconds=3", fmt.Sprint("cpu", i)) == nil; i++ {
			select {
			case <-ending:
				return
			default:
			}
		}
	}(b.CCM)
	return func() {
		close(ending)
		<-ended
		b.Must(save(b.CCM, "heap", "heap"))
	}
}
