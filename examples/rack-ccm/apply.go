package main

import (
	"context"
	"errors"
)

// apply writes the files before it tells HAProxy, so that a reload by anyone, at any moment, loads a whole configuration.
func (l *loadBalancers) apply(ctx context.Context, s spec, o observed, d difference) error {
	if err := l.store(ctx, s, d); err != nil {
		return errors.Join(err, l.failClosed(ctx, s, o))
	}
	if d.reload {
		if err := l.reloadInSpiteOfOthers(ctx, s.name); reasonOf(err) == reloadFailed {
			return errors.Join(err, l.takeBack(ctx, s, o, d))
		} else if err != nil {
			return err // HAProxy may have loaded the new file, so it stays.
		}
	}
	if err := l.run(ctx, d.commands); err != nil {
		return err
	}
	for _, path := range d.obsolete {
		if err := l.write(files{path: ""}); err != nil {
			return err
		}
	}
	return nil
}

// store replaces the Service's file last. Until then HAProxy loads nothing new.
func (l *loadBalancers) store(ctx context.Context, s spec, d difference) error {
	if err := l.write(d.attachments); err != nil {
		return err
	}
	if err := l.write(d.freed); err != nil {
		return err
	}
	if d.validate {
		if err := l.haproxy.validate(ctx, d.text); err != nil {
			return err
		}
	}
	if !d.rewrite {
		return nil
	}
	return l.write(files{l.dir.configPath(s.name): d.text})
}

// rewrite stores a config whose certificates are in place, without a check or a reload.
func (l *loadBalancers) rewrite(c config) error {
	if path, text := c.ranges(l.dir); path != "" {
		if err := l.write(files{path: text}); err != nil {
			return err
		}
	}
	return l.write(files{l.dir.configPath(c.Name): c.render(l.dir)})
}

// write, run and reload are the only writes. Each checks first that this process still leads.
func (l *loadBalancers) write(changed files) error {
	for path, text := range changed {
		if err := l.checkLease(); err != nil {
			return err
		}
		if err := replaceFile(path, text); err != nil {
			return err
		}
	}
	return nil
}

func (l *loadBalancers) run(ctx context.Context, commands []string) error {
	for _, command := range commands {
		if err := l.checkLease(); err != nil {
			return err
		}
		if err := l.haproxy.run(ctx, command); err != nil {
			return err
		}
	}
	return nil
}

func (l *loadBalancers) reload(ctx context.Context) error {
	if err := l.checkLease(); err != nil {
		return err
	}
	return l.haproxy.reload(ctx)
}

func (l *loadBalancers) checkLease() error {
	if l.leading == nil {
		return nil
	}
	return l.leading()
}
