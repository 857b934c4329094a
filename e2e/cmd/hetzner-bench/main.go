// Command hetzner-bench measures hcloud-ccm on a real control plane against the Hetzner API simulator, with the API's
// rate limit, 100 ms a call and 300 ms an action. It fails if a target is missed. Given a build of Hetzner's controller,
// it measures that too, has hcloud-ccm take over the cluster that it set up, and then rolls back.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"time"

	h "github.com/mooring-ccm/mooring/e2e/internal/harness"
)

type size struct {
	nodes, services int
	idle            time.Duration
	// idleCalls is the most in an hour, or 0 for no target.
	idleCalls float64
	// compared is false where the fixed costs of a phase would outweigh what it does.
	compared bool
}

func sizeNamed(name string) (size, error) {
	switch strings.ToLower(strings.TrimSpace(name)) {
	case "", "usual":
		return size{20, 20, 5 * time.Minute, 300, true}, nil
	case "services":
		return size{20, 200, 5 * time.Minute, 0, true}, nil
	case "small":
		return size{3, 3, 5 * time.Second, 0, false}, nil
	}
	return size{}, fmt.Errorf("the size is %q: use usual, services or small", name)
}

func main() {
	binary := flag.String("binary", "bin/hcloud-ccm", "the hcloud-ccm to measure")
	baseline := flag.String("baseline", "", "a build of Hetzner's controller, to compare with and to take over from")
	size := flag.String("size", "",
		"usual (20 Nodes, 20 Services; the default), services (20, 200) or small, which only tries the benchmark out")
	flag.Parse()
	if *baseline == "none" {
		*baseline = ""
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, *binary, *baseline, *size)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "\nThe benchmark failed:", err)
		os.Exit(1)
	}
	fmt.Println("\nEvery target that was measured is met.")
}

func run(ctx context.Context, binary, baseline, sizeName string) error {
	size, err := sizeNamed(sizeName)
	if err != nil {
		return err
	}
	if baseline != "" {
		if _, err := os.Stat(baseline); err != nil {
			return err
		}
	}
	suite, err := h.NewSuite(binary)
	if err != nil {
		return err
	}
	defer suite.Close()

	// Hetzner's controller makes one call at a time, so it needs little of the machine.
	table := report{size: size}
	var comparing sync.WaitGroup
	var baselineErr error
	if baseline != "" {
		comparing.Go(func() {
			baselineErr = h.Run(func(t h.T) {
				c := newCluster(ctx, t, suite, size)
				c.start = func() *h.CCM { return c.StartHetznersOwn(baseline) }
				table.theirs = c.live()
				c.changeHands()
			})
		})
	}
	err = h.Run(func(t h.T) {
		c := newCluster(ctx, t, suite, size)
		c.start = c.startOurs
		table.ours = c.live()
		table.idle = c.idle()
	})
	comparing.Wait()
	if err != nil {
		return errors.Join(err, baselineErr)
	}
	return errors.Join(table.print(), baselineErr)
}
