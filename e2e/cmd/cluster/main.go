//go:build linux

// Command cluster makes a kubeadm cluster of two virtual machines, and follows the guides on it with a simulator
// as the cloud. make cluster builds its parts, and docs/reference/lab.md describes it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/mooring-ccm/mooring/e2e/internal/lab"
)

// lateness is the longest that Linode takes to apply a change.
const lateness = time.Minute

type options struct {
	parts, provider string
	keep, inside    bool
}

// story is what happens on one cloud.
type story struct {
	program string
	cloud   lab.Cloud
	play    func(*cluster)
}

func main() {
	var o options
	flag.StringVar(&o.parts, "parts", "bin/cluster", "the directory in which make cluster has put the disk and the images")
	flag.StringVar(&o.provider, "provider", "linode", "linode or hetzner")
	flag.BoolVar(&o.keep, "keep", false, "leave the cluster running until Ctrl-C")
	flag.BoolVar(&o.inside, "inside", false, "this process has namespaces of its own; the command sets it")
	flag.Parse()

	run := isolate
	if o.inside {
		run = o.run
	}
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func isolate() error {
	if os.Geteuid() != 0 {
		return errors.New("the cluster lives in network namespaces, so this must run as root")
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	cmd := exec.CommandContext(ctx, self, append([]string{"--inside"}, os.Args[1:]...)...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return lab.Isolate(cmd)
}

func (o options) run() error {
	chosen, known := map[string]story{
		"linode":  {"linode-ccm", &lab.Linode{}, onLinode},
		"hetzner": {"hcloud-ccm", &lab.Hetzner{}, onHetzner},
	}[o.provider]
	if !known {
		return fmt.Errorf("--provider is %q: use linode or hetzner", o.provider)
	}
	parts, err := filepath.Abs(o.parts)
	if err != nil {
		return err
	}
	// Until the lab mounts its own /proc, this is the process's ID as the machine sees it.
	pid, err := os.Readlink("/proc/self")
	if err != nil {
		return err
	}
	binary := filepath.Join(parts, chosen.program, "linux-amd64", chosen.program)
	c := &cluster{parts: parts, program: chosen.program}
	scenario := func(l *lab.Lab) {
		c.Lab = l
		defer c.describeFailure()
		c.create()
		chosen.play(c)
	}
	return lab.RunVirtual(binary, chosen.cloud, lab.Setup{Late: lateness}, scenario, func(results []lab.Result) {
		c.report(results)
		if o.keep && c.Kube != nil {
			c.keep(pid)
		}
	})
}

func (c *cluster) report(results []lab.Result) {
	const row = "%-44s %5v %5v  %s\n"
	fmt.Printf(row, "traffic", "sent", "lost", "goal")
	for _, r := range results {
		fmt.Printf(row, r.Traffic, r.Sent, r.Lost, r.Goal)
	}
	if !c.Failed() {
		fmt.Println("cluster: passed")
	}
}

// keep never returns. The process's ID is the one that it has outside its namespaces.
func (c *cluster) keep(pid string) {
	fmt.Println("The cluster runs until you press Ctrl-C. To use it:")
	fmt.Printf("sudo nsenter --target %s --net .tools/bin/kubectl --kubeconfig /proc/%[1]s/root%s get nodes\n", pid, c.Kubeconfig())
	<-c.Ctx.Done()
}
