package main

import (
	"bytes"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/mooring-ccm/mooring/cloud"
)

// haproxy is a running HAProxy, reached through its master socket. "@1" sends a command on to the current worker.
type haproxy struct{ binary, socket string }

const (
	unreachable  = "HAProxyUnreachable"
	reloadFailed = "HAProxyReloadFailed"
	timeout      = 30 * time.Second
)

func (h haproxy) send(ctx context.Context, command string) (string, error) {
	var reply []byte
	conn, err := new(net.Dialer).DialContext(ctx, "unix", h.socket)
	if err == nil {
		defer conn.Close()
		_, err = io.WriteString(conn, command+"\n")
		if err = errors.Join(err, conn.SetDeadline(time.Now().Add(timeout)), conn.(*net.UnixConn).CloseWrite()); err == nil {
			reply, err = io.ReadAll(conn)
		}
	}
	if err != nil {
		return "", h.unreachable(err)
	}
	return strings.TrimSpace(string(reply)), nil
}

func (h haproxy) unreachable(why any) error {
	return cloud.Problem{Reason: unreachable, Cause: fmt.Sprint("HAProxy does not answer: ", why), Fix: "start it with -W -S " + h.socket}
}

// run sends a command of the runtime API, which reports failure only in words.
func (h haproxy) run(ctx context.Context, command string) error {
	reply, err := h.send(ctx, "@1 "+command)
	// A server that still has connections cannot be deleted. It gets no new ones, and goes with a later change.
	if err == nil && reply != "" && reply != "New server registered." && !strings.HasPrefix(command, "del server") {
		return fmt.Errorf("HAProxy refuses %q: %s", command, reply)
	}
	return err
}

// observe returns what HAProxy has loaded, by the name of each Service's config.
func (h haproxy) observe(ctx context.Context) (map[string]running, error) {
	reply, err := h.send(ctx, "@1 show stat")
	if err != nil {
		return nil, err
	}
	rows, err := csv.NewReader(strings.NewReader(reply)).ReadAll()
	if err != nil || !strings.HasPrefix(reply, "# pxname,svname,") {
		return nil, h.unreachable(fmt.Sprintf("show stat gave %.80q", reply))
	}
	column := func(name string) int { return slices.Index(rows[0], name) }
	status, weight, check, address := column("status"), column("weight"), column("check_status"), column("addr")
	loaded := map[string]running{}
	for _, row := range rows[1:] {
		name, _, _ := strings.Cut(row[0], ":")
		r, seen := loaded[name]
		if !seen {
			r.servers = map[string]serverStatus{}
		}
		switch row[1] {
		case "BACKEND":
		case "FRONTEND":
			r.frontends = append(r.frontends, row[0])
		default:
			target, _ := netip.ParseAddrPort(row[address])
			r.servers[row[0]+"/"+row[1]] = serverStatus{row[status], row[weight], row[check], row[0], target}
		}
		loaded[name] = r
	}
	return loaded, nil
}

// refusal is what HAProxy says against a configuration. Any other error of a check says nothing about the configuration.
type refusal string

func (r refusal) Error() string { return string(r) }

// check runs haproxy -c on a file or a directory, with the text as its input and the extra files from /dev/fd/3 on.
func (h haproxy) check(ctx context.Context, path, text string, extra ...*os.File) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	command := exec.CommandContext(ctx, h.binary, "-c", "-f", path)
	command.Stdin, command.ExtraFiles = strings.NewReader(text), extra
	out, err := command.CombinedOutput()
	if err == nil {
		return nil
	}
	if found := firstAlert.FindSubmatch(out); found != nil {
		return refusal(found[1])
	}
	return fmt.Errorf("%w %s", err, bytes.TrimSpace(out))
}

var firstAlert = regexp.MustCompile(`\[ALERT].*? : (?:config : )?(.*)`)

func isRefusal(err error) bool {
	_, refused := errors.AsType[refusal](err)
	return refused
}

func (h haproxy) validate(ctx context.Context, text string) error {
	if err := h.check(ctx, "/dev/stdin", text); err != nil {
		return cloud.Problem{
			Reason: "HAProxyConfigRefused", Fix: "correct what it names, or --haproxy-binary",
			Cause: fmt.Sprintf("The new configuration was not loaded, because %s -c failed: %v", h.binary, err),
		}
	}
	return nil
}

var reloadCounts = regexp.MustCompile(`master\s+(\d+) \[failed: (\d+)]`)

// reload hands the listening sockets to a new worker, while the former one finishes its connections.
// HAProxy 2.6 does not say how a reload went, so this waits for the master to count it.
func (h haproxy) reload(ctx context.Context) error {
	counts := func() []string {
		reply, _ := h.send(ctx, "show proc")
		return reloadCounts.FindStringSubmatch(reply)
	}
	before, after := counts(), []string(nil)
	if before == nil {
		return h.unreachable("show proc names no master")
	}
	_, _ = h.send(ctx, "reload") // The master may drop the connection as it restarts.
	if err := wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, timeout, true, func(context.Context) (bool, error) {
		after = counts()
		return after != nil && after[1] != before[1], nil
	}); err != nil {
		return h.unreachable("a reload did not finish")
	}
	if after[2] != "0" {
		return cloud.Problem{Reason: reloadFailed, Cause: "HAProxy could not reload, and runs as it did before", Fix: "correct what its log names"}
	}
	return nil
}
