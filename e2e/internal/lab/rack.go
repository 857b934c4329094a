//go:build linux

package lab

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/mooring-ccm/mooring/e2e/internal/harness"
)

const rackPool = "198.19.0.0/24"

// Rack is examples/rack-ccm, under the roles that it prints, with the HAProxy that it configures. Nothing is simulated.
// HAProxy runs beside it, in the router's namespace.
type Rack struct {
	lab      *Lab
	dir      string
	haproxy  *daemon
	machines map[string]rackMachine
}

type rackMachine struct {
	Address string `json:"address"`
	State   string `json:"state,omitempty"`
}

func rackAnnotation(key, value string) harness.ServiceOption {
	return func(service *corev1.Service) {
		metav1.SetMetaDataAnnotation(&service.ObjectMeta, "rack.example.com/"+key, value)
	}
}

// HTTPS implements Provider.
func (*Rack) HTTPS(port int32, secret string) harness.ServiceOption {
	return rackAnnotation(fmt.Sprint("tls-", port), secret)
}

// ProxyProtocols implements Provider.
func (*Rack) ProxyProtocols() map[string]harness.ServiceOption {
	const key = "proxy-protocol"
	return map[string]harness.ServiceOption{"v1": rackAnnotation(key, "v1"), "v2": rackAnnotation(key, "v2")}
}

// delayChanges delays nothing, since no cloud stands between the controller and HAProxy.
func (*Rack) delayChanges(time.Duration) {}

// quickChecks has nothing to change.
func (*Rack) quickChecks() harness.ServiceOption { return func(*corev1.Service) {} }

// catchUp has nothing to do, since the controller configures HAProxy itself.
func (*Rack) catchUp() error { return nil }

func (*Rack) newEnv(suite *harness.Suite, t harness.T) *harness.Env { return suite.NewEnv(t) }

func (p *Rack) start(l *Lab) *harness.CCM {
	p.lab, p.dir, p.machines = l, l.tempDir(), map[string]rackMachine{}
	p.writeInventory()
	services := filepath.Join(p.dir, "services")
	l.Must(os.Mkdir(services, 0o700))
	l.Must(l.router.ip("route add local " + rackPool + " dev lo"))

	var err error
	p.haproxy, err = l.router.start("haproxy", "-W", "-S", p.socket(), "-f", filepath.Join(l.Root(), "examples/rack-ccm/haproxy.cfg"), "-f", services)
	l.Must(err)
	l.Eventually(func() error {
		_, err := p.backends()
		return err
	})

	l.Vars = map[string]string{"PATH": os.Getenv("PATH")}
	install, _ := l.InstallWithoutChart("rack-ccm", append(l.Setup.flags(), "--rack-dir="+p.dir)...)
	return install.Start()
}

func (p *Rack) socket() string { return filepath.Join(p.dir, "master.sock") }

func (p *Rack) writeInventory() {
	text, err := yaml.Marshal(map[string]any{"pool": []string{rackPool}, "machines": p.machines})
	p.lab.Must(err)
	path := filepath.Join(p.dir, "inventory.yaml")
	p.lab.Must(os.WriteFile(path+".new", text, 0o600))
	p.lab.Must(os.Rename(path+".new", path))
}

func (p *Rack) setState(node *Node, state string) {
	p.machines[node.Name] = rackMachine{Address: node.PrivateIP, State: state}
	p.writeInventory()
}

func (p *Rack) addMachine(node *Node) {
	node.PrivateIP, node.PublicIP = fmt.Sprint("192.168.128.", node.number), fmt.Sprint("198.18.0.", node.number)
	node.BackendIP = node.PrivateIP
	p.setState(node, "")
}

func (p *Rack) setPower(node *Node, on bool) {
	state := "stopped"
	if on {
		state = ""
	}
	p.setState(node, state)
}

func (p *Rack) deleteMachine(node *Node) { p.setState(node, "retired") }

func (p *Rack) backends() (map[string]backendStatus, error) {
	backends, err := readBackends(p.socket(), "@1 show stat")
	if err != nil {
		return nil, p.haproxy.explain(err)
	}
	return backends, nil
}
