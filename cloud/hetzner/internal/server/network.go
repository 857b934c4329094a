package server

import (
	"context"
	"fmt"
	"net/url"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/cloud/hetzner/internal/api"
)

// missingAge is how long it is believed that there is no such network.
const missingAge = 30 * time.Second

// Network is the private network that HCLOUD_NETWORK names. A nil *Network is none.
type Network struct {
	client   *api.Client
	nameOrID string
	// id is kept once it is known, so that a renamed network stays the cluster's.
	id     atomic.Int64
	shared *cloudapi.Shared[*schema.Network]
}

// NewNetwork returns nil for an empty name. It makes no call.
func NewNetwork(client *api.Client, nameOrID string) *Network {
	if nameOrID == "" {
		return nil
	}
	n := &Network{client: client, nameOrID: nameOrID}
	n.shared = cloudapi.NewShared(client.Token, n.read)
	return n
}

// ID returns 0 where no network is configured.
func (n *Network) ID(ctx context.Context) (int64, error) {
	if n == nil {
		return 0, nil
	}
	if id := n.id.Load(); id != 0 {
		return id, nil
	}
	network, err := n.Since(ctx, time.Now().Add(-missingAge))
	if err != nil {
		return 0, err
	}
	return network.ID, nil
}

// Since returns the network as it was read at or after a moment. It must not be modified.
func (n *Network) Since(ctx context.Context, moment time.Time) (*schema.Network, error) {
	network, err := n.shared.Since(ctx, moment)
	switch {
	case err != nil:
		return nil, cloudapi.Explain(err, "Network %s cannot be read", n.nameOrID)
	case network == nil:
		return nil, cloud.Problem{
			Reason: "NetworkNotFound", Cause: fmt.Sprintf("The token's project has no network %q", n.nameOrID),
			Fix: "set HCLOUD_NETWORK to the name or the ID of a network, and check that HCLOUD_TOKEN is of its project",
		}
	}
	return network, nil
}

// read returns nil if there is no such network. A number is tried as an ID, and then as a name.
func (n *Network) read(ctx context.Context) (*schema.Network, error) {
	id := n.id.Load()
	if id == 0 {
		id, _ = strconv.ParseInt(n.nameOrID, 10, 64)
	}
	if id > 0 {
		switch network, err := api.Get[schema.Network](ctx, n.client, "networks", id); {
		case err == nil:
			n.id.Store(network.ID)
			return network, nil
		case !cloudapi.Is(err, cloudapi.NotFound):
			return nil, err
		}
	}
	named, err := api.List[schema.Network](ctx, n.client, "networks", url.Values{"name": {n.nameOrID}})
	if err != nil || len(named) != 1 {
		return nil, err
	}
	n.id.Store(named[0].ID)
	return &named[0], nil
}
