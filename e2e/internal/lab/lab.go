//go:build linux

// Package lab sends real requests through HAProxy and kube-proxy to pods, while a real
// cloud-controller-manager steers the load balancer. docs/reference/lab.md has the layout.
//
// A Lab belongs in a process that [Isolate] started. Its hosts and processes end with that process.
package lab

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/e2e/internal/harness"
)

// followPeriod is how often the hosts are brought in line with a simulator.
const followPeriod = 200 * time.Millisecond

// Lab is one scenario's world. As with its Env, call its methods only from the scenario's own goroutine.
type Lab struct {
	*harness.Env
	Provider Provider
	Setup    Setup
	// CCM is the controller that was started last.
	CCM *harness.CCM
	// Nodes are the cluster's Nodes, oldest first.
	Nodes []*Node

	t       harness.T
	journal *journal
	ctx     context.Context
	// requestPeriod is the time between two short requests of a load.
	requestPeriod time.Duration

	router *host
	marker *Service
	// kubeProxyFlags are given to each kube-proxy that starts.
	kubeProxyFlags []string

	services []*Service
	pods     []*Pod
	loads    []*Load
	tallies  []*tally

	watchesMu sync.Mutex
	watches   []*Watch

	lastNode, lastPod, lastService, lastMarker int
}

// Provider is what differs between one cloud and another.
type Provider interface {
	// HTTPS makes a port terminate TLS with a Secret.
	HTTPS(port int32, secret string) harness.ServiceOption
	// ProxyProtocols holds, for "v1" and "v2" if it has them, what makes every port speak that version to the pods.
	ProxyProtocols() map[string]harness.ServiceOption

	newEnv(suite *harness.Suite, t harness.T) *harness.Env
	// start brings up the load balancers' side and the controller.
	start(l *Lab) *harness.CCM
	// catchUp makes all that the controller has written so far take effect.
	catchUp() error
	// delayChanges makes each later change to any load balancer take effect late.
	delayChanges(delay time.Duration)
	// quickChecks has backends checked every few seconds.
	quickChecks() harness.ServiceOption
	// addMachine fills in the Node's addresses and its providerID.
	addMachine(node *Node)
	setPower(node *Node, on bool)
	deleteMachine(node *Node)
	// backends returns those of every load balancer, by "ip:port".
	backends() (map[string]backendStatus, error)
}

// Scenario is something that happens to a cluster. It begins with three Nodes, a running controller, and no pod or Service.
type Scenario func(*Lab)

// Run plays a scenario, and returns what was sent and lost, and a timeline of what happened.
func Run(binary string, provider Provider, setup Setup, scenario Scenario) (results []Result, timeline string, err error) {
	suite, err := enterWithTools(binary)
	if err != nil {
		return nil, "", err
	}
	defer suite.Close()
	l := &Lab{Provider: provider, Setup: setup, journal: &journal{began: time.Now()}, requestPeriod: 50 * time.Millisecond}
	keepResults := func(final []Result) { results = final }
	err = l.play(suite, keepResults, func() {
		// The harness shortens the controller's periods. The lab runs it as users do.
		l.Args = nil
		l.CCM = provider.start(l)
		clusterIP := func(service *corev1.Service) { service.Spec.Type = corev1.ServiceTypeClusterIP }
		l.marker = &Service{Service: l.AddService("marker", clusterIP), podPort: firstPodPort}
		l.Apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: default}}") // for the pods
		l.AddNodes(3)
		scenario(l)
		l.Flow()
		l.WatchFor(time.Second)
	})
	return results, l.journal.String(), err
}

func enterWithTools(binary string) (*harness.Suite, error) {
	if err := enter(); err != nil {
		return nil, err
	}
	suite, err := harness.NewSuite(binary)
	if err != nil {
		return nil, err
	}
	// kube-proxy looks for nft on the PATH, and so does the lab for each of its tools.
	return suite, os.Setenv("PATH", suite.Path(".tools/bin")+":"+os.Getenv("PATH"))
}

// play builds the network and the Env, and calls steps. It calls ended while all that they started still runs.
func (l *Lab) play(suite *harness.Suite, ended func([]Result), steps func()) error {
	return harness.Run(func(t harness.T) {
		if l.journal.live {
			t = notingT{t, l}
		}
		l.t = t
		l.buildNetwork()
		l.Env = l.Provider.newEnv(suite, t)
		var cancel context.CancelFunc
		l.ctx, cancel = context.WithCancel(l.Ctx)
		t.Cleanup(cancel)
		t.Cleanup(func() { ended(l.results()) })
		steps()
	})
}

// Note adds a line to the timeline. Any goroutine may call it.
func (l *Lab) Note(format string, args ...any) { l.journal.add(fmt.Sprintf(format, args...)) }

// must is Env.Must for use before there is an Env.
func (l *Lab) must(err error) {
	if err != nil {
		l.t.Fatalf("%v", err)
	}
}

// every calls step in the background until the scenario ends.
func (l *Lab) every(period time.Duration, step func() error) {
	go func() {
		for range time.Tick(period) {
			if l.mustInBackground(step()); l.ctx.Err() != nil {
				return
			}
		}
	}()
}

// mustInBackground ends the process on an error, which is the lab's own fault, unless the scenario is over.
func (l *Lab) mustInBackground(err error) {
	if err != nil && l.ctx.Err() == nil {
		fmt.Printf("%s\nThe lab broke down: %v\n", l.journal, err)
		os.Exit(1)
	}
}

func (l *Lab) tempDir() string {
	dir, err := os.MkdirTemp("", "lab-")
	l.must(err)
	return dir
}

type journal struct {
	began time.Time
	// live prints each line as it is added.
	live bool

	mu    sync.Mutex
	lines strings.Builder
}

func (j *journal) add(line string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	line = fmt.Sprintf("%7.2fs %s\n", time.Since(j.began).Seconds(), line)
	j.lines.WriteString(line)
	if j.live {
		fmt.Print(line)
	}
}

func (j *journal) String() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.lines.String()
}
