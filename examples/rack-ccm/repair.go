package main

import (
	"context"
	"slices"

	"k8s.io/klog/v2"
)

// reloadInSpiteOfOthers keeps one Service's files from stopping another's reload. Each file was checked when
// it was written, but it may have been damaged since, or a program may have taken a port that it waits for.
func (d *driver) reloadInSpiteOfOthers(ctx context.Context, name string) error {
	err := d.reload(ctx)
	if reasonOf(err) != reloadFailed {
		return err
	}
	repairs, findErr := d.findRepairs(ctx, name)
	if findErr != nil || len(repairs) == 0 {
		return besides(err, findErr)
	}
	for _, c := range repairs {
		if err := d.rewrite(c); err != nil {
			return err
		}
		klog.FromContext(ctx).Info("Rewrote a file that HAProxy could not load, without any port that was at fault",
			"file", d.dir.configPath(c.Name))
	}
	return d.reload(ctx)
}

// findRepairs returns a new config for each other Service's file that HAProxy cannot load. That Service's next sync says what is wrong.
func (d *driver) findRepairs(ctx context.Context, except string) ([]config, error) {
	configs, err := d.dir.configs(func(name string) bool { return name != except })
	if err != nil {
		return nil, err
	}
	loaded, err := d.haproxy.observe(ctx)
	if err != nil {
		return nil, err
	}
	// One check of them all spares one of each, where the fault is elsewhere.
	someRefused := isRefusal(d.haproxy.check(ctx, string(d.dir), ""))
	if someRefused {
		d.certificates.answers.Clear() // An upgrade of OpenSSL may have changed them.
	}
	var repairs []config
	for _, c := range configs {
		refused := someRefused && isRefusal(d.haproxy.check(ctx, d.dir.configPath(c.Name), ""))
		repaired, err := d.withoutFaultyPorts(ctx, c, loaded[c.Name])
		if err != nil {
			return nil, err
		}
		if refused || len(repaired.Ports) < len(c.Ports) {
			repairs = append(repairs, repaired)
		}
	}
	return repairs, nil
}

func (d *driver) withoutFaultyPorts(ctx context.Context, c config, loaded running) (config, error) {
	found, err := d.dir.filesOf(c.Name)
	if err != nil {
		return c, err
	}
	damaged := d.certificates.damaged(ctx, c, found)
	c.Ports = slices.DeleteFunc(slices.Clone(c.Ports), func(p port) bool {
		return damaged[p.Certificate] || !loaded.listens(c, p) && tryPort(ctx, c.Bind(p)) != nil
	})
	return c, nil
}
