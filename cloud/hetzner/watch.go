package hetzner

import (
	"context"
	"fmt"
	"os"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/hetzner/internal/server"
)

// watchNetwork reports, until that is put right, that the network is missing or the controller's own server is not in it.
func watchNetwork(servers server.Instances, checkAttached bool) func(context.Context, func(cloud.Problem)) {
	return func(ctx context.Context, report func(cloud.Problem)) {
		_ = wait.PollUntilContextCancel(ctx, 5*time.Minute, true, func(ctx context.Context) (bool, error) {
			network, err := servers.Network.ID(ctx)
			if err == nil && checkAttached {
				// On the host's network, which the chart uses beside HCLOUD_NETWORK, this is the server's name.
				host, _ := os.Hostname()
				err = checkAttachment(ctx, servers.Catalog, host, network)
			}
			if err != nil && ctx.Err() == nil {
				report(cloud.AsProblem(err, "CloudCallFailed"))
			}
			return err == nil, nil
		})
	}
}

func checkAttachment(ctx context.Context, catalog *server.Catalog, host string, network int64) error {
	list, err := catalog.Settled(ctx)
	if err != nil {
		return err
	}
	for _, own := range list.ByID {
		if own.Name == host && len(own.Private[network]) == 0 {
			return cloud.Problem{
				Reason: "ServerNotInNetwork",
				Cause:  fmt.Sprintf("The controller runs on server %s, which is not in network %d", host, network),
				Fix:    "correct HCLOUD_NETWORK, attach the server, or set HCLOUD_NETWORK_DISABLE_ATTACHED_CHECK=true",
			}
		}
	}
	return nil
}
