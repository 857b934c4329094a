package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/annotation"
	"github.com/mooring-ccm/mooring/cloud/tlssecret"
)

// plan is a Result, with what it was worked out from and the writes that bring it about.
type plan struct {
	cloud.Result
	stored, desired config
	running         running
	stem            string // It starts the path of each of the Service's files.
	before, after   files
	writes          []func() error
}

// desire fills in the desired config and files, unless there is nothing to create. What cannot be had stays as it is stored.
func (l *loadBalancers) desire(ctx context.Context, request cloud.Request, p *plan) (err error) {
	c, values := &p.desired, annotations().Read(request.Service.Annotations)
	asked, unsupported := readSpec(request.Service, c)
	badAnnotations, warnings := values.Problems()
	p.Problems, p.Warnings = append(unsupported, badAnnotations...), warnings
	c.Backends = chooseBackends(request, p.stored.Backends, &p.Result)
	if c.ProxyProtocol = annotation.Get[string](values, "proxy-protocol"); len(badAnnotations) > 0 {
		c.ProxyProtocol = p.stored.ProxyProtocol
	}
	if c.Address, err = l.address(request, p.stored.Address); !c.Address.IsValid() {
		p.Problems = append(p.Problems, cloud.AsProblem(err, "CloudCallFailed"))
		return nil
	} else if err != nil {
		p.Warnings = append(p.Warnings, cloud.AsProblem(err, "CloudCallFailed"))
	}
	secrets := tlssecret.NewLoader(request, &p.Result)
	for _, next := range slices.DeleteFunc(asked, p.cannotListen) {
		secret, usable := annotation.Get[string](values, "tls-"+next.String()), len(badAnnotations) == 0
		if usable && secret != "" {
			pair := secrets.Load(ctx, secret, "port "+next.String())
			if usable = pair != nil; usable {
				// A renewal changes the path, and so the version.
				next.Certificate = p.stem + "." + digest(pair.Chain) + ".pem"
				p.after[next.Certificate] = pair.Chain + pair.Key
			}
		}
		if i := slices.IndexFunc(p.stored.Ports, func(stored port) bool { return stored.Port == next.Port }); !usable && i < 0 {
			continue // A new port stays closed, since it may be meant for TLS.
		} else if !usable {
			next.Certificate = p.stored.Ports[i].Certificate
			p.after[next.Certificate] = p.before[next.Certificate]
		}
		c.Ports = append(c.Ports, next)
	}
	if len(c.Ports) == 0 && p.before[p.stem+".cfg"] == "" {
		return nil
	}
	// Proxy keeps kube-proxy from taking a shortcut past TLS and the PROXY header.
	p.Status = &v1.LoadBalancerStatus{Ingress: []v1.LoadBalancerIngress{{IP: c.Address.String(), IPMode: new(v1.LoadBalancerIPModeProxy)}}}
	p.after[p.stem+".cfg"], err = c.render()
	return err
}

// address returns the stored one, even beside an error in the inventory. Else it takes the one that the Service shows, or the first that is free.
func (l *loadBalancers) address(request cloud.Request, stored netip.Addr) (netip.Addr, error) {
	listed, err := l.inventory.read()
	if err != nil || stored.IsValid() {
		return stored, err
	} else if len(listed.Pool) == 0 && listed.Proxy.IsValid() {
		return listed.Proxy, nil
	}
	configs, err := readFiles(l.dir, "*.cfg")
	if err != nil {
		return stored, err
	}
	taken := map[netip.Addr]bool{}
	for _, text := range configs {
		taken[parseConfig(text).Address] = true
	}
	free := func(address netip.Addr) bool { return !taken[address] && request.Publisher(address.String()) == nil }
	for _, ingress := range request.Service.Status.LoadBalancer.Ingress {
		if shown, _ := netip.ParseAddr(ingress.IP); slices.ContainsFunc(listed.Pool, func(r netip.Prefix) bool { return r.Contains(shown) }) && free(shown) {
			return shown, nil
		}
	}
	for _, r := range listed.Pool {
		for address := r.Masked().Addr(); r.Contains(address); address = address.Next() {
			if free(address) {
				return address, nil
			}
		}
	}
	return stored, cloud.Problem{
		Reason: "AddressPoolFull", Cause: fmt.Sprintf("The pool %v has no free address", listed.Pool),
		Fix: "add addresses to pool in inventory.yaml, or delete a Service",
	}
}

// cannotListen tries a new port first. haproxy -c does not, and a reload that cannot bind pauses every Service for seconds.
func (p *plan) cannotListen(next port) bool {
	if slices.ContainsFunc(p.running.frontends, func(name string) bool { return strings.HasPrefix(name, p.desired.Listener(next)) }) {
		return false
	}
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(p.desired.Bind(next)))
	if err == nil {
		return listener.Close() != nil
	} else if errors.Is(err, os.ErrPermission) {
		return false // HAProxy may bind low ports where this process may not.
	}
	p.Problems = append(p.Problems, cloud.Problem{
		Reason: "PortUnavailable", Cause: fmt.Sprintf("Port %s is not served: %v", next, err),
		Fix: "give this machine the pool's addresses, and move any program that listens on that port",
	})
	return true
}
