package main

import (
	"fmt"
	"maps"
	"slices"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/access"
)

// difference is what must be written, in the order in which it is.
type difference struct {
	change cloud.Change
	// attachments are the certificates and the source ranges that the Service's file names.
	attachments files
	// freed is the address's hold, for a Service that gives it up.
	freed files
	// rewrite says that the Service's file is to become text, or to go if that is empty.
	rewrite bool
	text    string
	// validate is false for a file that listens nowhere, which haproxy -c refuses.
	validate bool
	reload   bool
	commands []string
	obsolete []string
}

func (d difference) isEmpty() bool {
	return !d.rewrite && !d.reload && len(d.attachments)+len(d.commands)+len(d.obsolete) == 0
}

// compare makes no call.
func compare(dir directory, s spec, o state, want contents) difference {
	path := dir.configPath(s.name)
	d := difference{attachments: files{}, text: want.config.render(dir), reload: o.running.needsReload(want.config)}
	text, exists := o.files[path]
	d.rewrite = d.text != text || exists && d.text == ""
	d.validate = d.rewrite && len(want.config.Ports) > 0
	if o.stored.exists() && !want.config.exists() {
		d.freed = files{dir.holdPath(o.stored.Address): s.owner + "\n"}
	}
	if !d.reload {
		d.commands = o.running.commandsFor(want.config)
	}
	needed := files{}
	maps.Copy(needed, want.certificates)
	if name, ranges := want.config.ranges(dir); name != "" {
		needed[name] = ranges
	}
	for name, content := range needed {
		if content != o.files[name] {
			d.attachments[name] = content
		}
	}
	for _, name := range slices.Sorted(maps.Keys(o.files)) {
		if name != path && needed[name] == "" {
			d.obsolete = append(d.obsolete, name)
		}
	}
	d.change = describe(s.name, o.stored, want.config, d.reload)
	return d
}

// describe words a difference for plans and Events.
func describe(name string, before, after config, reload bool) cloud.Change {
	change := cloud.Change{Action: cloud.Update, Target: titleOf(name)}
	switch {
	case !after.exists():
		change.Action = cloud.Delete
	case !before.exists():
		change.Action, change.Details = cloud.Create, details(before, after)
	default:
		change.Details = details(before, after)
		change.Widens, change.Disruption = widening(before, after), disruption(before, after)
	}
	if reload {
		change.Details = append(change.Details, "reload")
	} else {
		change.Details = append(change.Details, "no reload")
	}
	return change
}

func details(before, after config) (lines []string) {
	if before.Address != after.Address {
		lines = append(lines, fmt.Sprint("address ", after.Address))
	}
	if !slices.Equal(before.Ports, after.Ports) {
		lines = append(lines, "ports "+some(after.Ports))
	}
	if !slices.Equal(before.Sources, after.Sources) {
		lines = append(lines, "source ranges "+some(after.Sources))
	}
	if !slices.Equal(before.Backends, after.Backends) {
		lines = append(lines, "backends "+some(after.Backends))
	}
	return lines
}

func widening(before, after config) string {
	if len(after.Ports) == 0 || after.clients().Within(before.clients()) {
		return ""
	}
	subject := "every port of " + after.Address.String()
	if len(after.Sources) == 0 {
		return access.Widening(subject, before.clients(), access.Everyone())
	}
	return access.Widening(subject, before.clients(), after.clients())
}

func disruption(before, after config) string {
	closing := slices.DeleteFunc(slices.Clone(before.Ports), func(p port) bool {
		_, stays := after.port(p.Port)
		return stays
	})
	if len(closing) == 0 {
		return ""
	}
	return "ports " + some(closing) + " take no more connections"
}

// some prints the start of a list.
func some[T any](list []T) string {
	const most = 20
	if len(list) <= most {
		return fmt.Sprint(list)
	}
	return fmt.Sprintf("%v and %d more", list[:most], len(list)-most)
}
