// Command acceptance checks what the Linode provider believes of the API, and answers what no source settles.
// With LINODE_API_TOKEN and LINODE_REGION it runs against a real account, and otherwise against the simulator.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"

	"github.com/mooring-ccm/mooring/cloud/cloudtest/acceptance"
	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
)

func main() {
	premium := flag.Bool("premium", false, "also run the checks that need premium and enterprise NodeBalancers")
	clean := flag.String("clean", "", "only delete what the run with this tag left behind")
	flag.Parse()
	acceptance.Main(func(ctx context.Context) error { return run(ctx, *premium, strings.TrimSpace(*clean)) })
}

func run(ctx context.Context, premium bool, clean string) error {
	env := func(name string) string { return strings.TrimSpace(os.Getenv(name)) }
	at := target{
		url: cmp.Or(env("LINODE_URL"), "https://api.linode.com"), region: strings.ToLower(env("LINODE_REGION")),
		token: env("LINODE_API_TOKEN"), restrictedToken: env("LINODE_RESTRICTED_TOKEN"), premium: premium,
	}
	switch {
	case clean != "" && (at.token == "" || !acceptance.IsTag(clean)):
		return errors.New("to clean up, set LINODE_API_TOKEN and give the tag that the run printed, such as mooring-test-0a1b2c3d")
	case clean != "":
		account := newAccount(at, os.Stdout)
		account.Tag = clean
		return account.CleanUp(ctx)
	case at.token == "":
		fmt.Println("LINODE_API_TOKEN is not set, so this runs against the simulator and says nothing about the real API.")
		sim := linodetest.New()
		defer sim.Close()
		return newAccount(simulated(sim), os.Stdout).runSuite(ctx)
	case at.region == "":
		return errors.New("set LINODE_REGION to the region in which to create things, such as us-ord")
	}
	account := newAccount(at, os.Stdout)
	if err := account.announce(ctx); err != nil {
		return err
	}
	if err := account.Confirm(ctx, os.Stdin); err != nil {
		return err
	}
	return account.runSuite(ctx)
}

// simulated gives the suite all that it can use of a simulator.
func simulated(sim *linodetest.Server) target {
	return target{
		url: sim.Start(), region: linodetest.Region, premium: true, token: sim.Token(),
		restrictedToken: sim.AddRestrictedUser().AddToken("nodebalancers:read_write", "events:read_only"),
	}
}
