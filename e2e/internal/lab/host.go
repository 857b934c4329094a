//go:build linux

package lab

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// host is a network namespace. It has no name, and lasts while a file, a socket or a process holds it.
type host struct {
	namespace *os.File
	// gateway is the host's address on each link to a host below it.
	gateway string
	links   atomic.Int32

	parent *host
	uplink string // its name in the parent
}

// routerAddress is where every host but a pod sends its packets.
const routerAddress = "169.254.0.1"

// buildNetwork makes the process's own namespace the router, which drops what it has no route for.
// It has the clients' addresses too, so that a request needs no thread in another namespace.
func (l *Lab) buildNetwork() {
	namespace, err := os.Open("/proc/thread-self/ns/net")
	l.must(err)
	l.router = &host{namespace: namespace}
	l.must(l.router.ip("link set lo up", "route add blackhole default"))
	l.must(l.router.forward(routerAddress))
	for _, clients := range []netip.Prefix{Office, Elsewhere, Neighbours, OthersBalancers} {
		l.must(l.router.ip("route add local " + clients.String() + " dev lo"))
	}
}

// addHost makes a host, linked to this one alone, with these addresses and with these ranges routed to it.
func (h *host) addHost(addresses []string, ranges ...string) (*host, error) {
	child := &host{parent: h, uplink: fmt.Sprint("link", h.links.Add(1))}
	err := h.do(func() (err error) {
		if err = unix.Unshare(unix.CLONE_NEWNET); err == nil {
			child.namespace, err = os.Open("/proc/thread-self/ns/net")
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("making a network namespace: %w", err)
	}

	outside := []string{
		fmt.Sprintf("link add %s type veth peer name eth0 netns /proc/%d/fd/%d", child.uplink, os.Getpid(), child.namespace.Fd()),
		"address add " + h.gateway + " dev " + child.uplink,
		"link set " + child.uplink + " up",
	}
	inside := []string{"link set lo up", "link set eth0 up"}
	for _, address := range addresses {
		outside = append(outside, "route add "+address+" dev "+child.uplink)
		inside = append(inside, "address add "+address+" dev eth0")
	}
	for _, routed := range ranges {
		outside = append(outside, "route add "+routed+" via "+addresses[0]+" dev "+child.uplink+" onlink")
	}
	if err := h.ip(outside...); err != nil {
		return nil, err
	}
	return child, child.ip(append(inside, "route add default via "+h.gateway+" dev eth0 onlink")...)
}

// forward lets the host route for those below it. The setting is its namespace's own.
func (h *host) forward(gateway string) error {
	h.gateway = gateway
	return h.do(func() error { return os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0) })
}

// unplug removes the host's link. Packets for it are then dropped without a word.
func (h *host) unplug() error { return h.parent.ip("link delete " + h.uplink) }

// do calls f inside the namespace. The sockets that f opens, and the processes that it starts, stay there.
func (h *host) do(f func() error) error {
	done := make(chan error)
	go func() {
		// The thread is never unlocked, so it ends with this goroutine and serves no other.
		runtime.LockOSThread()
		err := unix.Setns(int(h.namespace.Fd()), unix.CLONE_NEWNET)
		if err == nil {
			err = f()
		}
		done <- err
	}()
	return <-done
}

func (h *host) ip(commands ...string) error {
	_, err := h.run(strings.Join(commands, "\n")+"\n", "ip", "-batch", "-")
	return err
}

// run runs a program to its end, and returns its output.
func (h *host) run(input, name string, args ...string) (string, error) {
	var output strings.Builder
	cmd := exec.Command(name, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(input), &output, &output
	if err := h.do(cmd.Run); err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", cmd, err, input, &output)
	}
	return output.String(), nil
}

// daemon is a program that runs until it is killed.
type daemon struct {
	*os.Process
	logPath string
	exited  atomic.Bool
	exitErr error // may be read once it has exited
}

func (h *host) start(name string, args ...string) (*daemon, error) {
	log, err := os.CreateTemp("", name+"-*.log")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := exec.Command(name, args...)
	cmd.Stdout, cmd.Stderr = log, log
	if err := h.do(cmd.Start); err != nil {
		return nil, err
	}
	d := &daemon{Process: cmd.Process, logPath: log.Name()}
	go func() {
		d.exitErr = cmd.Wait()
		d.exited.Store(true)
	}()
	return d, nil
}

func (d *daemon) kill() { _ = d.Kill() } // fails only if it has ended already

func (d *daemon) log() string {
	log, _ := os.ReadFile(d.logPath)
	return string(log)
}

// explain adds the end of the daemon's log to an error.
func (d *daemon) explain(err error) error {
	log := d.log()
	return fmt.Errorf("%w\nthe end of %s:\n%s", err, d.logPath, log[max(0, len(log)-3000):])
}

func (h *host) listen(address string) (listener net.Listener, err error) {
	err = h.do(func() (err error) {
		listener, err = net.Listen("tcp4", address)
		return err
	})
	return listener, err
}
