package nodefirewall

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	coreinformers "k8s.io/client-go/informers/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers"
	"github.com/mooring-ccm/mooring/controllers/internal/conditions"
)

// services reads the service controller's caches. It has none where that controller does not run.
type services struct {
	informers []coreinformers.ServiceInformer
}

func newServices(env controllers.Environment) *services {
	s := &services{}
	if !slices.Contains(env.Controllers, serviceController) || env.Cloud.LoadBalancers == nil || env.Query.Node != "" {
		return s
	}
	namespaces := env.Namespaces
	if len(namespaces) == 0 {
		namespaces = []string{metav1.NamespaceAll}
	}
	for _, namespace := range namespaces {
		informer := env.Informers(namespace).Core().V1().Services()
		informer.Informer()
		s.informers = append(s.informers, informer)
	}
	return s
}

// list returns every Service, oldest first.
func (s *services) list() (all []*v1.Service) {
	for _, informer := range s.informers {
		listed, _ := informer.Lister().List(labels.Everything()) // A cache cannot fail to list.
		all = append(all, listed...)
	}
	slices.SortFunc(all, func(a, b *v1.Service) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time),
			cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return all
}

// balanced returns the Services of type LoadBalancer, whoever serves them.
func (s *services) balanced() (balanced []cloud.RecordedService) {
	for _, service := range s.list() {
		if isBalanced(service) {
			balanced = append(balanced, recorded(service))
		}
	}
	return balanced
}

func isBalanced(service *v1.Service) bool {
	return service != nil && service.Spec.Type == v1.ServiceTypeLoadBalancer
}

func recorded(service *v1.Service) cloud.RecordedService {
	return cloud.RecordedService{Service: service, Record: recordOf(service)}
}

func recordOf(service *v1.Service) string { return conditions.Message(service, conditions.Recorded) }

func ownerOf(service *v1.Service) string { return conditions.Message(service, conditions.Claimed) }

func nameOf(service *v1.Service) string { return service.Namespace + "/" + service.Name }
