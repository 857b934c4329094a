package linodetest

import (
	"slices"
)

const redacted = "<REDACTED>"

// Config is one port of a NodeBalancer.
type Config struct {
	ID int `json:"id"`
	Settings
	SSLCommonName  string    `json:"ssl_commonname"`
	SSLFingerprint string    `json:"ssl_fingerprint"`
	Backends       []Backend `json:"-"`
}

// Settings are the fields of a [Config] that a client sets.
type Settings struct {
	Port          int    `json:"port"`
	Protocol      string `json:"protocol"`
	ProxyProtocol string `json:"proxy_protocol"`
	Algorithm     string `json:"algorithm"`
	Stickiness    string `json:"stickiness"`
	Check         string `json:"check"`
	CheckInterval int    `json:"check_interval"`
	CheckTimeout  int    `json:"check_timeout"`
	CheckAttempts int    `json:"check_attempts"`
	CheckPath     string `json:"check_path"`
	CheckBody     string `json:"check_body"`
	CheckPassive  bool   `json:"check_passive"`
	UDPCheckPort  int    `json:"udp_check_port"`
	CipherSuite   string `json:"cipher_suite"`
	// SSLCert and SSLKey are as uploaded in a snapshot, and redacted in a reply.
	SSLCert string `json:"ssl_cert"`
	SSLKey  string `json:"ssl_key"`
}

// Addresses returns the backends' "ip:port" addresses, sorted.
func (c Config) Addresses() []string {
	return slices.Sorted(slices.Values(each(c.Backends, func(b Backend) string { return b.Address })))
}

func (c *call) renderConfig(nb *NodeBalancer, config Config) any {
	var secret *string
	if config.SSLCert != "" {
		secret = new(redacted)
	}
	return struct {
		Config
		SSLCert           *string `json:"ssl_cert"`
		SSLKey            *string `json:"ssl_key"`
		NodeBalancerID    int     `json:"nodebalancer_id"`
		UDPSessionTimeout int     `json:"udp_session_timeout"`
		NodesStatus       object  `json:"nodes_status"`
	}{config, secret, secret, nb.ID, 16, c.nodesStatus(config)}
}

func (c *call) config() (*NodeBalancer, *Config, error) {
	nb, err := find(c, c.nodeBalancers)
	if err != nil {
		return nil, nil, err
	}
	i := slices.IndexFunc(nb.Configs, func(config Config) bool { return config.ID == c.ids[1] })
	if i < 0 {
		return nil, nil, notFound()
	}
	return nb, &nb.Configs[i], nil
}

// buildConfig validates a config with its backends, as created (old is zero) or rebuilt. It changes nothing.
func (c *call) buildConfig(v checker, nb *NodeBalancer, old Config, body []byte) (Config, error) {
	base := old
	base.SSLCert, base.SSLKey = "", "" // They must be sent again.
	if c.server.quirks.RebuildResetsOmitted {
		base = Config{ID: old.ID}
	}
	config, err := c.configure(v, nb, base, body)
	if err != nil {
		return config, err
	}
	var wanted struct {
		Nodes []backendRequest `json:"nodes"`
	}
	if err := decode(body, &wanted); err != nil {
		return config, err
	}
	v.require(old.ID == 0 || wanted.Nodes != nil, "nodes", "nodes is required")
	v.backendCount(nb, len(wanted.Nodes))

	keepable := make(map[int]Backend, len(old.Backends))
	for _, b := range old.Backends {
		keepable[b.ID] = b
	}
	config.Backends = make([]Backend, len(wanted.Nodes))
	for i, request := range wanted.Nodes {
		at := v.at("nodes", i)
		kept, known := keepable[request.ID]
		at.require(known || request.ID == 0, "id", "No such node in this config")
		delete(keepable, request.ID)
		config.Backends[i] = c.buildBackend(at, nb, config.Protocol, kept, request)
		at.sameConnectivity(nb, config.Backends[0], config.Backends[i])
	}
	return config, nil
}

func listConfigs(c *call) (any, error) {
	nb, err := find(c, c.nodeBalancers)
	if err != nil {
		return nil, err
	}
	listed := lagging(c, nb.ID, nb.Configs, func(config Config) int { return config.ID })
	return page(c, listed, func(config Config) any { return c.renderConfig(nb, config) }, nil)
}

func getConfig(c *call) (any, error) {
	nb, config, err := c.config()
	if err != nil {
		return nil, err
	}
	return c.renderConfig(nb, *config), nil
}

// createConfig ignores nodes, as the API does whatever its specification shows.
func createConfig(c *call) (any, error) {
	nb, err := find(c, c.nodeBalancers)
	if err != nil {
		return nil, err
	}
	v := newChecker()
	config, err := c.configure(v, nb, Config{}, []byte(c.request.Body))
	if err := v.errOr(err); err != nil {
		return nil, err
	}
	nb.Configs = append(nb.Configs, config)
	c.created(config.ID)
	return c.renderConfig(nb, config), nil
}

func updateConfig(c *call) (any, error) {
	nb, config, err := c.config()
	if err != nil {
		return nil, err
	}
	v := newChecker()
	updated, err := c.configure(v, nb, *config, []byte(c.request.Body))
	if err := v.errOr(err); err != nil {
		return nil, err
	}
	if (updated.Protocol == udp) != (config.Protocol == udp) {
		for i := range updated.Backends {
			updated.Backends[i].Mode = modes(updated.Protocol)[0]
		}
	}
	*config = updated
	return c.renderConfig(nb, updated), nil
}

func rebuildConfig(c *call) (any, error) {
	nb, config, err := c.config()
	if err != nil {
		return nil, err
	}
	if nb.partsLocked() {
		return nil, locked()
	}
	v := newChecker()
	rebuilt, err := c.buildConfig(v, nb, *config, []byte(c.request.Body))
	if err := v.errOr(err); err != nil {
		return nil, err
	}
	if recreatesBackend(config.Backends, rebuilt.Backends) {
		nb.Reloads++
		c.reloads++
	}
	c.replaced(*config, rebuilt)
	nb.fixConnectivity(rebuilt.Backends...)
	*config = rebuilt
	return c.renderConfig(nb, rebuilt), nil
}

// recreatesBackend reports whether an address stays while its backend does not.
func recreatesBackend(before, after []Backend) bool {
	ids, addresses := map[int]bool{}, map[string]bool{}
	for _, b := range before {
		ids[b.ID], addresses[b.Address] = true, true
	}
	return slices.ContainsFunc(after, func(b Backend) bool { return addresses[b.Address] && !ids[b.ID] })
}

func deleteConfig(c *call) (any, error) {
	nb, config, err := c.config()
	if err != nil {
		return nil, err
	}
	if nb.partsLocked() {
		return nil, locked()
	}
	c.deleted(nb.ID, *config)
	nb.Configs = slices.DeleteFunc(nb.Configs, func(config Config) bool { return config.ID == c.ids[1] })
	return object{}, nil
}
