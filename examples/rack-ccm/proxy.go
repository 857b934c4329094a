package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
)

// proxy writes a file for each Service, with a line for each port and backend, for a TCP proxy to load.
type proxy struct{ *rack }

// path comes from the UID, so that a repeated create makes nothing new.
func (p proxy) path(request cloud.Request) string {
	return filepath.Join(p.dir, string(request.Service.UID)+".conf")
}

func (p proxy) Plan(_ context.Context, request cloud.Request) (cloud.Result, error) {
	result, _, err := p.plan(request)
	return result, err
}

func (p proxy) Ensure(_ context.Context, request cloud.Request) (cloud.Result, error) {
	result, want, err := p.plan(request)
	if err != nil || len(result.Changes) == 0 {
		return result, err
	}
	if err := os.WriteFile(p.path(request), []byte(want), 0o644); err != nil {
		return cloud.Result{}, err
	}
	return result, nil
}

func (p proxy) Delete(_ context.Context, request cloud.Request) (cloud.Result, error) {
	result, _, err := p.plan(request)
	if err != nil || len(result.Changes) == 0 {
		return result, err
	}
	if err := os.Remove(p.path(request)); err != nil {
		return cloud.Result{}, err
	}
	return result, nil
}

// plan compares the file with what the request asks for, and returns that too.
func (p proxy) plan(request cloud.Request) (result cloud.Result, want string, err error) {
	// Only beside a readable inventory does a missing file mean that there is none.
	read, err := p.inventory()
	if err != nil {
		return result, "", err
	}
	have, err := os.ReadFile(p.path(request))
	exists := err == nil
	if !exists && !errors.Is(err, fs.ErrNotExist) {
		return result, "", err
	}
	if !request.Leaving {
		want = render(request)
		result.Status = &v1.LoadBalancerStatus{Ingress: []v1.LoadBalancerIngress{{IP: read.Proxy}}}
	}
	change := cloud.Change{Target: p.path(request)}
	switch {
	case request.Leaving && exists:
		change.Action = cloud.Delete
	case !request.Leaving && !exists:
		change.Action = cloud.Create
	case string(have) != want:
		change.Action = cloud.Update
	default:
		return result, want, nil
	}
	result.Changes = []cloud.Change{change}
	return result, want, nil
}

// render takes addresses from the Nodes, so that a line lost from the inventory removes no backend.
func render(request cloud.Request) string {
	var text strings.Builder
	for _, node := range request.Nodes {
		for _, address := range node.Status.Addresses {
			if address.Type != v1.NodeInternalIP || !strings.HasPrefix(node.Spec.ProviderID, scheme) {
				continue
			}
			for _, port := range request.Service.Spec.Ports {
				fmt.Fprintln(&text, port.Port, node.Name, net.JoinHostPort(address.Address, fmt.Sprint(port.NodePort)))
			}
		}
	}
	return text.String()
}
