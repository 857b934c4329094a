package node

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mooring-ccm/mooring/cloud"
)

func TestAnInvalidLabelIsNamedAndHoldsBackNoOther(t *testing.T) {
	node := &v1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{v1.LabelTopologyZone: "left"}}}
	instance := &cloud.Instance{Zone: "Rack 2", Labels: map[string]string{"example.com/row": "b", "no key": "b"}}
	assert.Equal(t, map[string]string{"example.com/row": "b"}, labelsToSet(node, instance))
	problems := labelProblems(instance, instance.Labels)
	require.Len(t, problems, 2)
	assert.Contains(t, problems[0].Cause, `no key="b"`)
	assert.Contains(t, problems[1].Cause, `zone="Rack 2"`)
	assert.Empty(t, labelProblems(&cloud.Instance{}, nil))
}
