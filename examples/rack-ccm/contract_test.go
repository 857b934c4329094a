package main

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/cloudtest"
)

func TestContract(t *testing.T) {
	cloudtest.Run(t, func(t *testing.T) cloudtest.World {
		r := newTestRack(t)
		return cloudtest.World{
			Open:           func() (*cloud.Cloud, error) { return (&rack{dir: r.dir}).Open(cloud.Cluster{}) },
			Faults:         map[string]func() func(){"the directory is not mounted": r.unmount},
			AddInstance:    r.add,
			PowerOff:       func(node *v1.Node) { r.setState(node, "stopped") },
			DeleteInstance: func(node *v1.Node) { r.setState(node, "retired") },
			LoadBalancers:  r.loadBalancers,
			Writes:         r.countWrites,
		}
	})
}

type testRack struct {
	t      *testing.T
	dir    string
	listed inventory
	writes int
}

func newTestRack(t *testing.T) *testRack {
	r := &testRack{t: t, dir: t.TempDir(), listed: inventory{Proxy: "192.0.2.1", Machines: map[string]machine{}}}
	r.save()
	return r
}

func (r *testRack) save() {
	text, err := yaml.Marshal(r.listed)
	require.NoError(r.t, err)
	require.NoError(r.t, os.WriteFile(filepath.Join(r.dir, "inventory.yaml"), text, 0o600))
}

func (r *testRack) add(name string) *v1.Node {
	address := fmt.Sprint("10.0.0.", len(r.listed.Machines)+1)
	r.listed.Machines[name] = machine{Address: address}
	r.save()
	return &v1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       v1.NodeSpec{ProviderID: scheme + name},
		Status:     v1.NodeStatus{Addresses: []v1.NodeAddress{{Type: v1.NodeInternalIP, Address: address}}},
	}
}

func (r *testRack) setState(node *v1.Node, state string) {
	r.listed.Machines[node.Name] = machine{Address: r.listed.Machines[node.Name].Address, State: state}
	r.save()
}

func (r *testRack) unmount() (mend func()) {
	require.NoError(r.t, os.Rename(r.dir, r.dir+".away"))
	return func() { require.NoError(r.t, os.Rename(r.dir+".away", r.dir)) }
}

func (r *testRack) files() []string {
	paths, err := filepath.Glob(filepath.Join(r.dir, "*.conf"))
	require.NoError(r.t, err)
	return paths
}

// countWrites backdates each file that it has counted, so that the next write to it shows.
func (r *testRack) countWrites() int {
	counted := time.Unix(1, 0)
	for _, path := range r.files() {
		info, err := os.Stat(path)
		require.NoError(r.t, err)
		if !info.ModTime().Equal(counted) {
			r.writes++
			require.NoError(r.t, os.Chtimes(path, counted, counted))
		}
	}
	return r.writes
}

func (r *testRack) loadBalancers() (list []cloudtest.LoadBalancer) {
	for _, path := range r.files() {
		text, err := os.ReadFile(path)
		require.NoError(r.t, err)
		ports, backends := map[int32]bool{}, map[string]bool{}
		for line := range strings.Lines(string(text)) {
			var port int32
			var name string
			_, err := fmt.Sscan(line, &port, &name)
			require.NoError(r.t, err)
			ports[port], backends[name] = true, true
		}
		list = append(list, cloudtest.LoadBalancer{Ports: slices.Collect(maps.Keys(ports)), Backends: slices.Collect(maps.Keys(backends))})
	}
	return list
}
