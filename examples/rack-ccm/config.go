package main

import (
	"crypto/sha256"
	_ "embed"
	"encoding/json"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"text/template"

	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/access"
	"github.com/mooring-ccm/mooring/cloud/sourceranges"
)

//go:embed service.cfg.tmpl
var layout string

// config is one Service's part of HAProxy's configuration. Its exported methods serve the template.
// The zero value is for a Service that has none.
type config struct {
	Name          string // It starts the name of each of the Service's files, frontends and backends.
	Created       int64  `json:",omitempty"` // It is the Service's, in Unix seconds.
	Address       netip.Addr
	Sources       []netip.Prefix // With none, every client is allowed.
	Sticky        bool
	ProxyProtocol string
	HealthPort    int32 // It is kube-proxy's, for externalTrafficPolicy: Local.
	Ports         []port
	Backends      []backend
}

type port struct {
	Port, NodePort int32
	Certificate    string // It is the path of a PEM file, if the port terminates TLS.
	// Closed leaves the port without servers, while a change that it needs cannot be loaded.
	Closed bool `json:",omitempty"`
}

type backend struct {
	Node    string
	Address netip.Addr
	State   cloud.BackendState
}

// server is a backend of one port. Only its weight can be changed at run time, so its name covers the rest.
type server struct{ Name, Options, Weight string }

func (p port) String() string    { return fmt.Sprint(p.Port) }
func (b backend) String() string { return strings.TrimSuffix(b.Node+"="+b.State.String(), "=serving") }

var notInName = regexp.MustCompile(`[^A-Za-z0-9._-]`)

func identifier(text string) string { return notInName.ReplaceAllString(text, "_") }
func digest(text string) string     { return fmt.Sprintf("%.6x", sha256.Sum256([]byte(text))) }

func nameOf(service *v1.Service) string {
	return identifier(service.Namespace + "_" + service.Name + "_" + string(service.UID))
}

func (c config) exists() bool { return c.Name != "" }

func (c config) port(number int32) (port, bool) {
	if i := slices.IndexFunc(c.Ports, func(p port) bool { return p.Port == number }); i >= 0 {
		return c.Ports[i], true
	}
	return port{}, false
}

func (c config) Bind(p port) netip.AddrPort { return netip.AddrPortFrom(c.Address, uint16(p.Port)) }
func (c config) Backend(p port) string      { return c.Name + ":" + p.String() }
func (c config) Listener(p port) string {
	return c.Backend(p) + ":" + identifier(c.Address.String()) + ":"
}

// Version covers all that needs a reload. It ends each frontend's name, so HAProxy itself tells what it has loaded.
func (c config) Version() string {
	c.Backends, c.Ports = nil, slices.Clone(c.Ports)
	for i := range c.Ports {
		c.Ports[i].Closed = false
	}
	return digest(c.header() + layout)
}

// clients returns whom the source ranges admit at the config's address.
func (c config) clients() access.Clients {
	family := access.Only(netip.PrefixFrom(c.Address, 0).Masked())
	return sourceranges.Ranges(c.Sources).Clients().Intersect(family)
}

// ranges returns the file that lists the allowed clients, or none if all are. HAProxy loads it once for all the ports.
// It holds only the address's family, since HAProxy would let ::/0 admit IPv4 clients.
func (c config) ranges(dir directory) (path, text string) {
	if len(c.Sources) == 0 || len(c.Ports) == 0 {
		return "", ""
	}
	lines := []string{"# Written by rack-ccm, which undoes any edit."}
	for _, prefix := range c.clients().Ranges() {
		lines = append(lines, prefix.String())
	}
	text = strings.Join(lines, "\n") + "\n"
	return dir.contentPath(c.Name, text, ".acl"), text
}

func (c config) Servers(p port) (servers []server) {
	if p.Closed {
		return nil
	}
	for _, b := range c.Backends {
		target := netip.AddrPortFrom(b.Address, uint16(p.NodePort))
		s := server{Weight: "1", Options: target.String() + " check inter 2s fall 2 rise 2"}
		if c.HealthPort != 0 {
			s.Options += fmt.Sprint(" port ", c.HealthPort)
		}
		s.Options += map[string]string{"v1": " send-proxy", "v2": " send-proxy-v2"}[c.ProxyProtocol]
		switch b.State {
		case cloud.Standby:
			s.Options += " backup"
		case cloud.Leaving:
			s.Weight = "0"
		}
		s.Name = identifier(b.Node) + ":" + digest(s.Options)
		servers = append(servers, s)
	}
	return servers
}

// header is the first line of the Service's file. It is the config itself, so an address is stored by the write that uses it.
func (c config) header() string {
	text, _ := json.Marshal(c) // No field can fail.
	return "# " + string(text) + "\n"
}

// render returns the text of the Service's file, which is empty if it is to have none.
func (c config) render(dir directory) string {
	if !c.exists() {
		return ""
	}
	values := struct {
		config
		RangesPath string
	}{config: c}
	values.RangesPath, _ = c.ranges(dir)
	var text strings.Builder
	if err := template.Must(template.New("").Parse(layout)).Execute(&text, values); err != nil {
		panic(err) // Only a mistake in the template can fail, and no value.
	}
	return c.header() + text.String()
}

// parseConfig returns the zero config for a file that has lost its first line.
func parseConfig(text string) (c config) {
	header, _, _ := strings.Cut(text, "\n")
	if err := json.Unmarshal([]byte(strings.TrimPrefix(header, "#")), &c); err != nil || !c.Address.IsValid() {
		return config{}
	}
	return c
}
