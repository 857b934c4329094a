package main

import (
	"crypto/sha256"
	_ "embed"
	"encoding/json"
	"fmt"
	"net/netip"
	"regexp"
	"strings"
	"text/template"

	"github.com/mooring-ccm/mooring/cloud"
)

//go:embed service.cfg.tmpl
var layout string

// config is one Service's part of HAProxy's configuration. Its exported methods serve the template.
type config struct {
	Name          string // It starts the name of each of the Service's files, frontends and backends.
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

func (c config) Bind(p port) netip.AddrPort { return netip.AddrPortFrom(c.Address, uint16(p.Port)) }
func (c config) Backend(p port) string      { return c.Name + ":" + p.String() }
func (c config) Listener(p port) string {
	return c.Backend(p) + ":" + identifier(c.Address.String()) + ":"
}

// Version covers all that needs a reload. It ends each frontend's name, so HAProxy itself tells what it has loaded.
func (c config) Version() string {
	c.Backends = nil
	return digest(c.header() + layout)
}

func (c config) Servers(p port) (servers []server) {
	for _, b := range c.Backends {
		s := server{Weight: "1", Options: netip.AddrPortFrom(b.Address, uint16(p.NodePort)).String() + " check inter 2s fall 2 rise 2"}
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

func (c config) render() (string, error) {
	var text strings.Builder
	err := template.Must(template.New("").Parse(layout)).Execute(&text, c)
	return c.header() + text.String(), err
}

// parseConfig returns the zero config for a file that has lost its first line.
func parseConfig(text string) (c config) {
	if header, _, _ := strings.Cut(text, "\n"); json.Unmarshal([]byte(strings.TrimPrefix(header, "#")), &c) != nil {
		return config{}
	}
	return c
}

// summary describes it for plans and Events.
func (c config) summary() []string {
	return []string{fmt.Sprint("address ", c.Address), fmt.Sprint("ports ", c.Ports), fmt.Sprint("source ranges ", c.Sources), fmt.Sprint("backends ", c.Backends)}
}
