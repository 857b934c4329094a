// Command adapted is upstream's fake provider behind the adapter, for the e2e tests.
// Its --cloud-config is the fake's fields, in JSON.
package main

import (
	"context"
	"encoding/json"
	"io"
	"os"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	cloudprovider "k8s.io/cloud-provider"
	"k8s.io/cloud-provider/fake"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/adapter"
	"github.com/mooring-ccm/mooring/controllers"
	"github.com/mooring-ccm/mooring/controllers/manager"
	"github.com/mooring-ccm/mooring/controllers/node"
	"github.com/mooring-ccm/mooring/controllers/nodelifecycle"
	"github.com/mooring-ccm/mooring/controllers/route"
	"github.com/mooring-ccm/mooring/controllers/service"
)

func main() {
	provider := adapter.New(adapter.Upstream{
		Name:    "fake",
		Factory: newUpstreamProvider,
		Permissions: []cloud.Permission{
			{Resource: "namespaces", Verbs: []string{"get", "list", "watch"}, Reason: "name load balancers"},
		},
	})
	os.Exit(manager.Run(manager.Program{
		Name:        "adapted",
		Provider:    provider,
		Controllers: []controllers.Controller{node.Controller(), nodelifecycle.Controller(), service.Controller(), route.Controller()},
	}))
}

// upstreamProvider uses its client and an informer, as real providers do.
type upstreamProvider struct {
	*fake.Cloud
	client     kubernetes.Interface
	namespaces corelisters.NamespaceLister
}

func newUpstreamProvider(config io.Reader) (cloudprovider.Interface, error) {
	p := &upstreamProvider{Cloud: &fake.Cloud{RouteMap: map[string]*fake.Route{}}}
	if config == nil {
		return p, nil
	}
	return p, json.NewDecoder(config).Decode(p.Cloud)
}

func (p *upstreamProvider) Initialize(builder cloudprovider.ControllerClientBuilder, _ <-chan struct{}) {
	p.client = builder.ClientOrDie("fake")
}

func (p *upstreamProvider) SetInformers(factory informers.SharedInformerFactory) {
	p.namespaces = factory.Core().V1().Namespaces().Lister()
}

func (p *upstreamProvider) LoadBalancer() (cloudprovider.LoadBalancer, bool) { return p, true }

func (p *upstreamProvider) EnsureLoadBalancer(ctx context.Context, cluster string, s *v1.Service, nodes []*v1.Node) (*v1.LoadBalancerStatus, error) {
	cached, err := p.namespaces.Get(s.Namespace)
	if err != nil {
		return nil, err
	}
	fetched, err := p.client.CoreV1().Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	status, err := p.Cloud.EnsureLoadBalancer(ctx, cluster, s, nodes)
	if err == nil {
		status.Ingress[0].Hostname = cached.Name + "." + fetched.Name + ".example"
	}
	return status, err
}
