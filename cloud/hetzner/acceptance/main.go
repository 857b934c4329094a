// Command acceptance checks what the Hetzner provider believes of the API, and answers what no source settles.
// With HCLOUD_TOKEN and HCLOUD_LOCATION it runs against a real project, and otherwise against the simulator.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/mooring-ccm/mooring/cloud/cloudtest/acceptance"
	"github.com/mooring-ccm/mooring/cloud/cloudtest/simulator"
	"github.com/mooring-ccm/mooring/cloud/hetzner/hetznertest"
)

func main() {
	clean := flag.String("clean", "", "only delete what the run with this tag left behind")
	flag.Parse()
	acceptance.Main(func(ctx context.Context) error { return run(ctx, fromEnvironment(), strings.TrimSpace(*clean)) })
}

func fromEnvironment() target {
	env := func(name string) string { return strings.TrimSpace(os.Getenv(name)) }
	return target{
		endpoint:      cmp.Or(env("HCLOUD_ENDPOINT"), "https://api.hetzner.cloud/v1"),
		token:         env("HCLOUD_TOKEN"),
		readOnlyToken: env("HCLOUD_READ_ONLY_TOKEN"),
		location:      strings.ToLower(env("HCLOUD_LOCATION")),
		serverType:    cmp.Or(env("HCLOUD_SERVER_TYPE"), defaultServerType),
		domain:        env("HCLOUD_DOMAIN"),
		robotEndpoint: cmp.Or(env("ROBOT_ENDPOINT"), "https://robot-ws.your-server.de"),
		robotUser:     env("ROBOT_USER"),
		robotPassword: env("ROBOT_PASSWORD"),
	}
}

func run(ctx context.Context, at target, clean string) error {
	switch {
	case clean != "" && (at.token == "" || !acceptance.IsTag(clean)):
		return errors.New("to clean up, set HCLOUD_TOKEN and give the tag that the run printed, such as mooring-test-0a1b2c3d")
	case clean != "":
		p := newProject(at, os.Stdout)
		p.Tag = clean
		return p.CleanUp(ctx)
	case at.token == "":
		fmt.Println("HCLOUD_TOKEN is not set, so this runs against the simulator and says nothing about the real API.")
		sim := hetznertest.New()
		defer sim.Close()
		return newProject(simulated(sim), os.Stdout).runSuite(ctx)
	case at.location == "":
		return errors.New("set HCLOUD_LOCATION to the location in which to create things, such as fsn1")
	}
	p := newProject(at, os.Stdout)
	if err := p.announce(ctx); err != nil {
		return err
	}
	if err := p.Confirm(ctx, os.Stdin); err != nil {
		return err
	}
	return p.runSuite(ctx)
}

// simulated gives the suite all that it can use of a simulator.
func simulated(sim *hetznertest.Simulator) target {
	// An action runs until it has been polled once, so that no answer depends on time.
	sim.SetActionTime(time.Hour)
	sim.SetActionTime(0, "change_protection")
	waits := func(r simulator.Request) bool {
		return r.Operation == "GET /actions/{id}" || r.Method == http.MethodDelete
	}
	sim.Inject(simulator.Match{Where: waits}, simulator.After(func(simulator.Request) { sim.FinishActions() }))

	sim.Robot.AddServer(hetznertest.RobotServer{})
	user, password := sim.Robot.Credentials()
	return target{
		endpoint: sim.Endpoint(), token: sim.Token(), readOnlyToken: sim.AddReadOnlyToken(),
		location: hetznertest.Location, serverType: defaultServerType, domain: "example.com",
		robotEndpoint: sim.Robot.Start(), robotUser: user, robotPassword: password,
	}
}
