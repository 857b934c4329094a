// Command bench measures linode-ccm on a real control plane against the Linode API simulator,
// with the API's rate limits and 100 ms a call. It fails if a target is missed.
package main

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/mooring-ccm/mooring/e2e/internal/fleet"
	"github.com/mooring-ccm/mooring/e2e/internal/harness"
)

// scale is a size with the targets that depend on it.
type scale struct {
	fleet.Size
	megabytes float64
	// idleShare is how much of each rate limit an idle minute may use.
	idleShare float64
}

func main() {
	binary := flag.String("binary", "bin/linode-ccm", "the linode-ccm to measure")
	baseline := flag.String("baseline", "", "another Linode controller to compare with, instead of the same binary at upstream's defaults")
	size := flag.String("size", "usual", "usual (50 Nodes, 100 Services), nodes (500, 100) or services (50, 1,000)")
	profile := flag.String("profile", "", "a directory for CPU and heap profiles; taking them costs time and memory")
	skip := flag.String("skip", "", "a regular expression for the names of phases to leave out; the first three always run")
	flag.Parse()
	if err := run(*binary, *baseline, *size, *profile, *skip); err != nil {
		fmt.Fprintln(os.Stderr, "The benchmark failed:", err)
		os.Exit(1)
	}
}

func run(binary, other, sizeName, profiles, skip string) error {
	size, known := map[string]scale{
		"usual":    {fleet.Size{Nodes: 50, Services: 100}, 70, 0.1},
		"nodes":    {fleet.Size{Nodes: 500, Services: 100}, 200, 0.5},
		"services": {fleet.Size{Nodes: 50, Services: 1000}, 200, 0.5},
	}[strings.ToLower(strings.TrimSpace(sizeName))]
	if !known {
		return fmt.Errorf("the size is %q: use usual, nodes or services", sizeName)
	}
	skipped, err := regexp.Compile(cmp.Or(skip, "^$"))
	if err != nil {
		return err
	}
	phases := size.Phases()
	phases = append(phases[:3], slices.DeleteFunc(phases[3:], func(phase fleet.Phase) bool { return skipped.MatchString(phase.Name) })...)
	ours, err := harness.NewSuite(binary)
	if err != nil {
		return err
	}
	defer ours.Close()
	// Found now, not after the first half of a long run.
	if _, err := os.Stat(cmp.Or(other, binary)); err != nil {
		return err
	}
	theirs, err := harness.NewSuite(cmp.Or(other, binary))
	if err != nil {
		return err
	}
	defer theirs.Close()

	fmt.Printf("%d Nodes and %d Services of two ports; the baseline is %s\n", size.Nodes, size.Services, cmp.Or(other, "this binary with one worker and 20 QPS"))
	r := report{scale: size, baseline: map[string]row{}}
	baseline := sync.OnceValue(func() error { return runBaseline(theirs, other != "", phases, &r) })
	err = harness.Run(func(t harness.T) {
		b := newBench(t, ours, size.Size, "linode-ccm")
		b.startOurs(profiles)
		for _, phase := range phases {
			if phase.Verifies {
				// The rest of this run mostly waits for rate limits, so the baseline can have the machine meanwhile.
				go baseline() //nolint:errcheck // The call below gets the outcome.
			}
			r.rows = append(r.rows, b.measure(phase))
		}
		r.idle = b.idle()
	})
	if err != nil {
		return err
	}
	if err := baseline(); err != nil {
		return err
	}
	return r.print(os.Stdout)
}

func runBaseline(suite *harness.Suite, foreign bool, phases []fleet.Phase, r *report) error {
	return harness.Run(func(t harness.T) {
		b := newBench(t, suite, r.Size, "baseline")
		if foreign {
			b.startForeign()
		} else {
			b.startOurs("", "--concurrent-service-syncs=1", "--concurrent-node-syncs=1", "--kube-api-qps=20", "--kube-api-burst=30")
		}
		for _, phase := range phases {
			if phase.Compared {
				r.baseline[phase.Name] = b.measure(phase)
			}
		}
	})
}
