package readiness

import (
	"testing"

	"github.com/stretchr/testify/assert"
	v1 "k8s.io/api/core/v1"
)

func TestOnlyTheReadyConditionDecides(t *testing.T) {
	for _, test := range []struct {
		condition       v1.NodeCondition
		ready, notReady bool
	}{
		{v1.NodeCondition{Type: v1.NodeReady, Status: v1.ConditionTrue}, true, false},
		{v1.NodeCondition{Type: v1.NodeReady, Status: v1.ConditionFalse}, false, true},
		{v1.NodeCondition{Type: v1.NodeReady, Status: v1.ConditionUnknown}, false, true},
		{v1.NodeCondition{Type: v1.NodeDiskPressure, Status: v1.ConditionTrue}, false, false},
	} {
		node := &v1.Node{Status: v1.NodeStatus{Conditions: []v1.NodeCondition{test.condition}}}
		assert.Equal(t, test.ready, Ready(node), test.condition)
		assert.Equal(t, test.notReady, NotReady(node), test.condition)
	}
}
