package process

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/controllers"
	"github.com/mooring-ccm/mooring/internal/words"
)

// switches are the --disable flags, one made from each controller's descriptor.
type switches struct {
	disabled    map[string]*bool
	nodeManager bool
}

func (s *switches) addFlags(flags *pflag.FlagSet, all []controllers.Controller) {
	s.disabled = map[string]*bool{}
	for _, controller := range all {
		s.disabled[controller.Name] = flags.Bool("disable-"+controller.Name, false,
			fmt.Sprintf("Do not run the controller that %s.", cmp.Or(controller.Summary, "is named "+controller.Name)))
	}
	flags.BoolVar(&s.nodeManager, "disable-node-manager", false, "Run no controller that writes Nodes.")
}

// choose resolves --controllers and the switches into one list. Where two of them disagree, neither wins.
func (s *switches) choose(all []controllers.Controller, list []string, settings controllers.Settings) (choices, error) {
	listed, errs := readList(all, list)
	var chosen choices
	for _, controller := range all {
		askedBy := listed.on[controller.Name]
		if askedBy == "" && controller.AskedBy != nil {
			askedBy = controller.AskedBy(settings)
		}
		disabledBy := cmp.Or(listed.off[controller.Name], s.disabledBy(controller, settings))
		runsByDefault := listed.defaults && controller.AskedBy == nil
		switch {
		case askedBy != "" && disabledBy != "":
			errs = append(errs, fmt.Errorf("%s asks for the %s controller, but %s turns it off: drop one",
				askedBy, controller.Name, disabledBy))
		case askedBy != "", runsByDefault && disabledBy == "":
			chosen = append(chosen, choice{controller, askedBy})
		}
	}
	if len(chosen) == 0 && len(errs) == 0 {
		return nil, errors.New("nothing is left to run: --controllers and the --disable flags turn every controller off")
	}
	return chosen, errors.Join(errs...)
}

// beside returns the controllers that run only because one of the chosen does.
func (s *switches) beside(all []controllers.Controller, list, chosen []string) (unasked choices) {
	listed, _ := readList(all, list) // choose reports the errors.
	isChosen := func(name string) bool { return slices.Contains(chosen, name) }
	for _, controller := range all {
		turnedOff := listed.off[controller.Name] != "" || *s.disabled[controller.Name]
		if !turnedOff && !isChosen(controller.Name) && slices.ContainsFunc(controller.Beside, isChosen) {
			unasked = append(unasked, choice{Controller: controller})
		}
	}
	return unasked
}

// disabledBy returns the switch that turns a controller off, or "".
func (s *switches) disabledBy(controller controllers.Controller, settings controllers.Settings) string {
	switch {
	case *s.disabled[controller.Name]:
		return "--disable-" + controller.Name
	case controller.OffBy != nil && controller.OffBy(settings) != "":
		return controller.OffBy(settings)
	case !WritesNodes(controller, settings):
		return ""
	case s.nodeManager:
		return "--disable-node-manager"
	case len(settings.Namespaces) > 0:
		return "--watch-namespaces"
	}
	return ""
}

// WritesNodes goes by the permissions that a controller declares.
func WritesNodes(controller controllers.Controller, settings controllers.Settings) bool {
	if controller.Permissions == nil {
		return false
	}
	isWrite := func(verb string) bool { return verb != "get" && verb != "list" && verb != "watch" }
	for _, permission := range controller.Permissions(settings) {
		resource, _, _ := strings.Cut(permission.Resource, "/")
		if resource == "nodes" && slices.ContainsFunc(permission.Verbs, isWrite) {
			return true
		}
	}
	return false
}

// controllerList is --controllers, with each controller mapped to the entry that names it.
type controllerList struct {
	defaults bool
	on, off  map[string]string
}

func readList(all []controllers.Controller, entries []string) (controllerList, []error) {
	list := controllerList{on: map[string]string{}, off: map[string]string{}}
	var errs []error
	for _, entry := range words.Split(entries...) {
		name, negated := strings.CutPrefix(strings.ToLower(entry), "-")
		i := slices.IndexFunc(all, func(c controllers.Controller) bool {
			return c.Name == name || slices.Contains(c.Aliases, name)
		})
		switch {
		case entry == "*":
			list.defaults = true
		case i < 0:
			errs = append(errs, fmt.Errorf("--controllers names %q, which is unknown: use %s",
				name, strings.Join(Names(all), ", ")))
		case negated:
			list.off[all[i].Name] = "--controllers=" + entry
		default:
			list.on[all[i].Name] = "--controllers=" + entry
		}
	}
	return list, errs
}

// choices are the controllers that will run.
type choices []choice

type choice struct {
	controllers.Controller
	// askedBy is the flag that named it, or "" if it runs by default.
	askedBy string
}

// supportedBy drops the controllers that the cloud cannot serve, and refuses if one was asked for.
func (c choices) supportedBy(opened *cloud.Cloud) (choices, error) {
	var supported choices
	var errs []error
	for _, choice := range c {
		switch {
		case choice.Supported == nil || choice.Supported(opened):
			supported = append(supported, choice)
		case choice.askedBy != "":
			errs = append(errs, fmt.Errorf("%s asks for the %s controller, which the provider does not support as configured",
				choice.askedBy, choice.Name))
		}
	}
	if len(supported) == 0 && len(errs) == 0 {
		return nil, errors.New("nothing is left to run: the provider supports none of the enabled controllers")
	}
	return supported, errors.Join(errs...)
}

func (c choices) controllers() []controllers.Controller {
	list := make([]controllers.Controller, len(c))
	for i, choice := range c {
		list[i] = choice.Controller
	}
	return list
}

// Names returns the name of each controller.
func Names(all []controllers.Controller) []string {
	names := make([]string, len(all))
	for i, controller := range all {
		names[i] = controller.Name
	}
	return names
}
