//go:build linux

package lab

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"time"
)

// backendStatus is HAProxy's view of a backend. The zero value is one that HAProxy does not have.
type backendStatus struct {
	status string // such as "UP", "UP 1/2" (going down), "DOWN" or "no check"
	check  string // the last check's outcome, such as "L4OK"
}

func (b backendStatus) String() string {
	return cmp.Or(strings.TrimSpace(b.status+" "+b.check), "no backend")
}

func (b backendStatus) up() bool { return strings.HasPrefix(b.status, "UP") }

func (b backendStatus) down() bool { return strings.HasPrefix(b.status, "DOWN") }

func (b backendStatus) passes() bool { return b.status == "UP" && strings.HasSuffix(b.check, "OK") }

// ask sends a command to one of HAProxy's sockets, and returns the reply.
func ask(socket, command string) (string, error) {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: socket})
	if err != nil {
		return "", err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(time.Minute)); err != nil {
		return "", err
	}
	if _, err := fmt.Fprintln(conn, command); err != nil {
		return "", err
	}
	if err := conn.CloseWrite(); err != nil {
		return "", err
	}
	reply, err := io.ReadAll(conn)
	return string(reply), err
}

// readBackends sends HAProxy's "show stat", as that socket spells it, and returns the backends by "ip:port".
func readBackends(socket, command string) (map[string]backendStatus, error) {
	stat, err := ask(socket, command)
	if err != nil {
		return nil, err
	}
	rows, err := csv.NewReader(strings.NewReader(stat)).ReadAll()
	if err != nil || len(rows) == 0 || !slices.Contains(rows[0], "addr") {
		return nil, errors.Join(fmt.Errorf("HAProxy's statistics read %q", stat), err)
	}
	backends := map[string]backendStatus{}
	for _, row := range rows[1:] {
		field := func(name string) string { return row[slices.Index(rows[0], name)] }
		if address := field("addr"); address != "" && field("status") != "MAINT" {
			backends[address] = backendStatus{status: field("status"), check: strings.TrimPrefix(field("check_status"), "* ")}
		}
	}
	return backends, nil
}
