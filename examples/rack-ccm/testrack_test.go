package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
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

const (
	// portOffset spares the tests the need for root.
	portOffset = 9000
	patience   = time.Minute
)

// testRack is a real HAProxy and a server for each machine, all in one random /24 of the loopback range.
type testRack struct {
	t                    *testing.T
	dir, binary, network string
	listed               inventory
	stopHAProxy          func()
	// allowed is how many more writes may be made, or negative for any number.
	allowed int
	writes  int
	state   string
}

func newTestRack(t *testing.T) *testRack {
	// A socket's path must be shorter than t.TempDir may be.
	dir, err := os.MkdirTemp("", "rack")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(dir)) })
	require.NoError(t, os.Mkdir(filepath.Join(dir, "services"), 0o700))
	r := &testRack{t: t, dir: dir, allowed: -1, network: fmt.Sprintf("127.%d.%d.", 1+rand.IntN(250), rand.IntN(256))}
	installed, _ := exec.LookPath("../../.tools/bin/haproxy")
	r.binary = cmp.Or(installed, "haproxy")
	r.listed = inventory{Pool: []netip.Prefix{netip.MustParsePrefix(r.network + "16/31")}, Machines: map[string]machine{}}
	r.save()
	base, err := os.ReadFile("haproxy.cfg")
	require.NoError(t, err)
	r.write("haproxy.cfg", string(base))
	r.startHAProxy()
	return r
}

func (r *testRack) path(name string) string { return filepath.Join(r.dir, name) }

func (r *testRack) write(name, text string) {
	require.NoError(r.t, os.WriteFile(r.path(name), []byte(text), 0o600))
}

func (r *testRack) read(path string) string {
	text, err := os.ReadFile(path)
	require.NoError(r.t, err)
	return string(text)
}

// breakReloads makes each one fail, by no fault of any Service.
func (r *testRack) breakReloads() (end func()) {
	base := r.read(r.path("haproxy.cfg"))
	r.write("haproxy.cfg", "no such section\n")
	return func() { r.write("haproxy.cfg", base) }
}

func (r *testRack) startHAProxy() {
	_, err := exec.LookPath(r.binary)
	require.NoError(r.t, err, "install HAProxy, or run hack/tools.sh haproxy")
	// The shell stops HAProxy when its input closes, which also happens if this process is killed.
	cmd := exec.Command("sh", "-c", `"$@" & read _; kill $!; wait`, "sh",
		r.binary, "-W", "-S", r.path("master.sock"), "-f", r.path("haproxy.cfg"), "-f", r.path("services"))
	var log strings.Builder
	cmd.Stderr = &log
	input, err := cmd.StdinPipe()
	require.NoError(r.t, err)
	require.NoError(r.t, cmd.Start())
	r.stopHAProxy = func() {
		_, _ = input.Close(), cmd.Wait()
		if r.t.Failed() {
			r.t.Log(log.String())
		}
	}
	r.t.Cleanup(r.stopHAProxy)
	r.until("HAProxy answers", func() bool { return strings.Contains(r.ask("@1 show info"), "Pid:") })
}

func (r *testRack) until(claim string, holds func() bool) {
	r.t.Helper()
	require.Eventually(r.t, holds, patience, 5*time.Millisecond, claim)
}

func (r *testRack) ask(command string) string {
	reply, _ := haproxy{socket: r.path("master.sock")}.send(r.t.Context(), command)
	return reply
}

func (r *testRack) reloads() string { return reloadCounts.FindStringSubmatch(r.ask("show proc"))[1] }

// settle waits for former workers to end, since one can still accept for an instant after a reload.
func (r *testRack) settle() {
	r.until("one worker is left", func() bool { return strings.Count(r.ask("show proc"), " worker ") == 1 })
}

func (r *testRack) open() (*cloud.Cloud, error) {
	return (&rack{dir: r.dir, binary: r.binary}).Open(cloud.Cluster{Leading: func() error {
		if r.allowed == 0 {
			return errors.New("the process has crashed")
		}
		r.allowed--
		return nil
	}})
}

func (r *testRack) crashAfter(writes int) (end func()) {
	r.allowed = writes + min(writes, 1) // The engine asks once itself, before the step.
	return func() { r.allowed = -1 }
}

func (r *testRack) save() {
	text, err := yaml.Marshal(r.listed)
	require.NoError(r.t, err)
	r.write("inventory.yaml", string(text))
}

// addMachine starts a server on each NodePort, which says the machine's name and then echoes.
func (r *testRack) addMachine(name string) *v1.Node {
	address := fmt.Sprint(r.network, 100+len(r.listed.Machines))
	r.listed.Machines[name] = machine{Address: netip.MustParseAddr(address)}
	r.save()
	for _, nodePort := range []string{":30080", ":30443"} {
		listener := r.listen(address + nodePort)
		go func() {
			for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
				go func() {
					defer conn.Close()
					_, _ = io.Copy(conn, io.MultiReader(strings.NewReader(name+"\n"), conn))
				}()
			}
		}()
	}
	return &v1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       v1.NodeSpec{ProviderID: scheme + name},
		Status:     v1.NodeStatus{Addresses: []v1.NodeAddress{{Type: v1.NodeInternalIP, Address: address}}},
	}
}

func (r *testRack) listen(address string) net.Listener {
	listener, err := net.Listen("tcp", address)
	require.NoError(r.t, err)
	r.t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// occupy stands for another program that listens on a port of the pool's first address.
func (r *testRack) occupy(port int32) (end func()) {
	listener := r.listen(fmt.Sprint(r.network, "16:", port))
	return func() { require.NoError(r.t, listener.Close()) }
}

func (r *testRack) setState(node *v1.Node, state string) {
	r.listed.Machines[node.Name] = machine{Address: r.listed.Machines[node.Name].Address, State: state}
	r.save()
}

func (r *testRack) unmount() (end func()) {
	require.NoError(r.t, os.Rename(r.dir, r.dir+".away"))
	return func() { require.NoError(r.t, os.Rename(r.dir+".away", r.dir)) }
}

// files returns the Services' files, without the holds on freed addresses.
func (r *testRack) files() []string {
	paths, err := filepath.Glob(r.path("services/*"))
	require.NoError(r.t, err)
	return slices.DeleteFunc(paths, func(path string) bool { return strings.HasSuffix(path, holdSuffix) })
}

// countWrites counts the times that it has found the files or HAProxy changed.
func (r *testRack) countWrites() int {
	state := fmt.Sprint(r.reloads(), r.servers())
	for _, path := range r.files() {
		info, err := os.Stat(path)
		require.NoError(r.t, err)
		state += fmt.Sprint(path, info.ModTime())
	}
	if state != r.state {
		r.state = state
		r.writes++
	}
	return r.writes
}

type testServer struct {
	service, node string
	port          int32
	state         cloud.BackendState
}

// servers lists those that the running HAProxy has enabled.
func (r *testRack) servers() (servers []testServer) {
	for line := range strings.Lines(r.ask("@1 show stat -1 4 -1")) {
		const status, weight, backup = 17, 18, 20
		row := strings.Split(line, ",")
		if strings.HasPrefix(line, "#") || row[status] == "MAINT" {
			continue
		}
		service, number, _ := strings.Cut(row[0], ":")
		port, err := strconv.ParseInt(number, 10, 32)
		require.NoError(r.t, err)
		server := testServer{service: service, node: strings.Split(row[1], ":")[0], port: int32(port)}
		if row[weight] == "0" {
			server.state = cloud.Leaving
		} else if row[backup] == "1" {
			server.state = cloud.Standby
		}
		servers = append(servers, server)
	}
	return servers
}

func (r *testRack) loadBalancers() []cloudtest.LoadBalancer {
	found := map[string]cloudtest.LoadBalancer{}
	for _, server := range r.servers() {
		b := found[server.service]
		if !slices.Contains(b.Ports, server.port) {
			b.Ports = append(b.Ports, server.port)
		}
		if !slices.Contains(b.Backends, server.node) {
			b.Backends = append(b.Backends, server.node)
		}
		found[server.service] = b
	}
	return slices.Collect(maps.Values(found))
}

func (r *testRack) backendStates() map[string]cloud.BackendState {
	states := map[string]cloud.BackendState{}
	for _, server := range r.servers() {
		if state, seen := states[server.node]; seen {
			require.Equal(r.t, state, server.state, "every port treats %s alike", server.node)
		}
		states[server.node] = server.state
	}
	return states
}

// openPorts connects to each port that the suite uses.
func (r *testRack) openPorts() (open []int32) {
	r.settle()
	for _, port := range []int32{portOffset + 80, portOffset + 443} {
		if _, err := r.reach(fmt.Sprint(r.network, "16:", port)); err == nil {
			open = append(open, port)
		}
	}
	return open
}

// client is a connection through HAProxy, to the machine that it names.
type client struct {
	net.Conn
	lines   *bufio.Reader
	machine string
}

func (r *testRack) dial(from, address string) (net.Conn, error) {
	return (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(r.network + from)}}).Dial("tcp", address)
}

func greet(conn net.Conn, err error) (client, error) {
	if err != nil {
		return client{}, err
	}
	c := client{Conn: conn, lines: bufio.NewReader(conn)}
	if c.machine, err = c.line(); err != nil {
		return c, errors.Join(err, conn.Close())
	}
	return c, nil
}

func (c client) line() (string, error) {
	_ = c.SetDeadline(time.Now().Add(patience))
	line, err := c.lines.ReadString('\n')
	return strings.TrimSpace(line), err
}

// reach returns the name of the machine that answers one connection.
func (r *testRack) reach(address string) (string, error) {
	c, err := greet(r.dial("1", address))
	if err != nil {
		return "", err
	}
	return c.machine, c.Close()
}
