package cli

import (
	"fmt"
	"strings"
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers/internal/conditions"
	"github.com/mooring-ccm/mooring/internal/words"
)

// hiddenSecrets are those that the user may not read, which says nothing of whether the controller may.
type hiddenSecrets struct {
	mu    sync.Mutex
	names []string
}

// explain is a Query's ForbiddenSecret. It goes by the controller's word, where that has complained of the Secret.
func (h *hiddenSecrets) explain(service *v1.Service, name string) error {
	name = service.Namespace + "/" + name
	isOutOfSync := meta.IsStatusConditionFalse(service.Status.Conditions, conditions.InSync)
	if isOutOfSync && strings.Contains(conditions.Message(service, conditions.InSync), "Secret "+name+" ") {
		return cloud.Problem{
			Reason: "TLSSecretUnavailable",
			Cause:  "The controller reports that it cannot use Secret " + name,
			Fix:    "follow the Service's condition " + conditions.InSync,
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.names = append(h.names, name)
	return cloud.ErrSecretHidden
}

// notes says what a report takes on trust, if anything.
func (h *hiddenSecrets) notes() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.names) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("You may not read Secret %s, so its certificate is not checked, and no change of it is shown",
		words.Some(sets.List(sets.New(h.names...))))}
}
