package main

import (
	"context"
)

// apply writes the files before it tells HAProxy, so that a reload by anyone, at any moment, loads a whole configuration.
func (d *driver) apply(ctx context.Context, s spec, o state, diff difference) error {
	if err := d.store(ctx, s, diff); err != nil {
		return besides(err, d.failClosed(ctx, s, o))
	}
	if diff.reload {
		if err := d.reloadInSpiteOfOthers(ctx, s.name); reasonOf(err) == reloadFailed {
			return besides(err, d.takeBack(ctx, s, o, diff))
		} else if err != nil {
			return err // HAProxy may have loaded the new file, so it stays.
		}
	}
	if err := d.run(ctx, diff.commands); err != nil {
		return err
	}
	for _, path := range diff.obsolete {
		if err := d.write(files{path: ""}); err != nil {
			return err
		}
	}
	return nil
}

// store replaces the Service's file last. Until then HAProxy loads nothing new.
func (d *driver) store(ctx context.Context, s spec, diff difference) error {
	if err := d.write(diff.attachments); err != nil {
		return err
	}
	if err := d.write(diff.freed); err != nil {
		return err
	}
	if diff.validate {
		if err := d.haproxy.validate(ctx, diff.text); err != nil {
			return err
		}
	}
	if !diff.rewrite {
		return nil
	}
	return d.write(files{d.dir.configPath(s.name): diff.text})
}

// rewrite stores a config whose certificates are in place, without a check or a reload.
func (d *driver) rewrite(c config) error {
	if path, text := c.ranges(d.dir); path != "" {
		if err := d.write(files{path: text}); err != nil {
			return err
		}
	}
	return d.write(files{d.dir.configPath(c.Name): c.render(d.dir)})
}

// write, run and reload are the only writes. Each checks first that this process still leads.
func (d *driver) write(changed files) error {
	for path, text := range changed {
		if err := d.checkLease(); err != nil {
			return err
		}
		if err := replaceFile(path, text); err != nil {
			return err
		}
	}
	return nil
}

func (d *driver) run(ctx context.Context, commands []string) error {
	for _, command := range commands {
		if err := d.checkLease(); err != nil {
			return err
		}
		if err := d.haproxy.run(ctx, command); err != nil {
			return err
		}
	}
	return nil
}

func (d *driver) reload(ctx context.Context) error {
	if err := d.checkLease(); err != nil {
		return err
	}
	return d.haproxy.reload(ctx)
}

func (d *driver) checkLease() error {
	if d.leading == nil {
		return nil
	}
	return d.leading()
}
