package main

import (
	"context"
	"net/netip"
	"slices"
)

// observed is what the files and HAProxy say, as far as it concerns one Service.
type observed struct {
	files  files
	stored config
	// damaged says of each stored certificate's path whether HAProxy could not load it.
	damaged map[string]bool
	running running

	inventory      inventory
	inventoryFault error
	// others are the other Services' configs, where one of them may have an address or a port that this one wants.
	others []config
	// holds is read only for a Service that has no address.
	holds map[netip.Addr]hold
}

// observe writes nothing. Beside an error, it returns what it has read so far.
func (l *loadBalancers) observe(ctx context.Context, s spec) (o observed, err error) {
	if o.files, err = l.dir.filesOf(s.name); err != nil {
		return o, err
	}
	o.stored = parseConfig(o.files[l.dir.configPath(s.name)])
	loaded, err := l.haproxy.observe(ctx)
	if err != nil {
		return o, err
	}
	o.running = loaded[s.name]
	o.damaged = l.certificates.damaged(ctx, o.stored, o.files)
	o.inventory, o.inventoryFault = l.inventory.read()
	if !o.stored.exists() {
		if o.holds, err = l.dir.holds(); err != nil {
			return o, err
		}
	}
	if mayCompete(s, o.stored, loaded) {
		o.others, err = l.dir.configs()
		o.others = slices.DeleteFunc(o.others, func(c config) bool { return c.Name == s.name })
	}
	return o, err
}

// mayCompete is false for a Service that has all its ports, at an address of its own. It need not read every file.
func mayCompete(s spec, stored config, loaded map[string]running) bool {
	for _, asked := range s.ports {
		if p, has := stored.port(asked.number); !has || !loaded[s.name].listens(stored, p) {
			return true
		}
	}
	for name, other := range loaded {
		if name != s.name && other.uses(stored.Address) {
			return true
		}
	}
	return !stored.exists()
}
