// Command demo runs linode-ccm against a local control plane and the Linode API
// simulator, and narrates what it sees. It needs no Linode account.
package main

import (
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/mooring-ccm/mooring/e2e/internal/harness"
)

func main() {
	binary := flag.String("binary", "bin/linode-ccm", "the linode-ccm to run")
	provider := flag.String("provider", "linode", "linode, or hetzner if the binary is hcloud-ccm")
	keep := flag.Bool("keep", false, "keep everything running afterwards, and print a kubeconfig")
	inVPC := flag.Bool("vpc", false, "show a cluster in a VPC: pod ranges, routes, VPC backends and a private frontend")
	flag.Parse()
	play := run
	if *provider == "hetzner" {
		play = runHetzner
	}
	if err := play(*binary, *keep, *inVPC); err != nil {
		fmt.Fprintln(os.Stderr, "The demo failed:", err)
		os.Exit(1)
	}
}

func run(binary string, keep, inVPC bool) error {
	suite, err := harness.NewSuite(binary)
	if err != nil {
		return err
	}
	defer suite.Close()
	return harness.Run(func(t harness.T) {
		fmt.Println("Starting etcd, kube-apiserver, the Linode API simulator and linode-ccm...")
		s := newStory(suite.NewEnv(t), t)
		if inVPC {
			s.tellOfVPC()
		} else {
			s.tell()
		}
		if keep {
			s.stay()
		}
	})
}

func (s *story) stay() {
	ctx, stop := signal.NotifyContext(s.Ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	fmt.Printf(`
It is all still running. In another terminal:

  export KUBECONFIG=%s LINODE_API_TOKEN=%s LINODE_URL=%s LINODE_REGION=%s
%s
  bin/linode-ccm describe service shop
  curl -H "Authorization: Bearer $LINODE_API_TOKEN" $LINODE_URL/v4/nodebalancers
  tail -f %s

Press Ctrl-C to stop.
`, s.Kubeconfig(), s.token, s.Vars["LINODE_URL"], s.Vars["LINODE_REGION"], thingsToTry, s.ccm.LogPath())
	<-ctx.Done()
}
