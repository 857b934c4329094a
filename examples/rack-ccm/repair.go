package main

import (
	"context"
	"errors"
	"slices"

	"k8s.io/klog/v2"
)

// reloadInSpiteOfOthers keeps one Service's files from stopping another's reload. Each file was checked when
// it was written, but it may have been damaged since, or a program may have taken a port that it waits for.
func (l *loadBalancers) reloadInSpiteOfOthers(ctx context.Context, name string) error {
	err := l.reload(ctx)
	if reasonOf(err) != reloadFailed {
		return err
	}
	repairs, findErr := l.findRepairs(ctx, name)
	if findErr != nil || len(repairs) == 0 {
		return errors.Join(err, findErr)
	}
	for _, c := range repairs {
		if err := l.rewrite(c); err != nil {
			return err
		}
		klog.FromContext(ctx).Info("Rewrote a file that HAProxy could not load, without any port that was at fault",
			"file", l.dir.configPath(c.Name))
	}
	return l.reload(ctx)
}

// findRepairs returns a new config for each other Service's file that HAProxy cannot load. That Service's next sync says what is wrong.
func (l *loadBalancers) findRepairs(ctx context.Context, except string) ([]config, error) {
	configs, err := l.dir.configs()
	if err != nil {
		return nil, err
	}
	loaded, err := l.haproxy.observe(ctx)
	if err != nil {
		return nil, err
	}
	// One check of them all spares one of each, where the fault is elsewhere.
	someRefused := isRefusal(l.haproxy.check(ctx, string(l.dir), ""))
	if someRefused {
		l.certificates.answers.Clear() // An upgrade of OpenSSL may have changed them.
	}
	var repairs []config
	for _, c := range configs {
		if c.Name == except {
			continue
		}
		refused := someRefused && isRefusal(l.haproxy.check(ctx, l.dir.configPath(c.Name), ""))
		repaired, err := l.withoutFaultyPorts(ctx, c, loaded[c.Name])
		if err != nil {
			return nil, err
		}
		if refused || len(repaired.Ports) < len(c.Ports) {
			repairs = append(repairs, repaired)
		}
	}
	return repairs, nil
}

func (l *loadBalancers) withoutFaultyPorts(ctx context.Context, c config, loaded running) (config, error) {
	found, err := l.dir.filesOf(c.Name)
	if err != nil {
		return c, err
	}
	damaged := l.certificates.damaged(ctx, c, found)
	c.Ports = slices.DeleteFunc(slices.Clone(c.Ports), func(p port) bool {
		return damaged[p.Certificate] || !loaded.listens(c, p) && tryPort(ctx, c.Bind(p)) != nil
	})
	return c, nil
}
