package cli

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

// choice is a controller that will run.
type choice struct {
	controllers.Controller
	// askedBy is the flag that named it, or "" if it runs by default.
	askedBy string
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
func (s *switches) choose(all []controllers.Controller, list []string, settings controllers.Settings) ([]choice, error) {
	listed, errs := readList(all, list)
	var chosen []choice
	for _, controller := range all {
		askedBy := listed.on[controller.Name]
		if askedBy == "" && controller.AskedBy != nil {
			askedBy = controller.AskedBy(settings)
		}
		disabledBy := cmp.Or(listed.off[controller.Name], s.disabledBy(controller, settings))
		switch {
		case askedBy != "" && disabledBy != "":
			errs = append(errs, fmt.Errorf("%s asks for the %s controller, but %s turns it off: drop one", askedBy, controller.Name, disabledBy))
		case askedBy != "", disabledBy == "" && listed.defaults && controller.AskedBy == nil:
			chosen = append(chosen, choice{controller, askedBy})
		}
	}
	if len(chosen) == 0 && len(errs) == 0 {
		errs = append(errs, errors.New("nothing is left to run: --controllers and the --disable flags turn every controller off"))
	}
	return chosen, errors.Join(errs...)
}

func (s *switches) disabledBy(controller controllers.Controller, settings controllers.Settings) string {
	switch {
	case *s.disabled[controller.Name]:
		return "--disable-" + controller.Name
	case !writesNodes(controller, settings):
		return ""
	case s.nodeManager:
		return "--disable-node-manager"
	case len(settings.Namespaces) > 0:
		return "--watch-namespaces"
	}
	return ""
}

func writesNodes(controller controllers.Controller, settings controllers.Settings) bool {
	return controller.Permissions != nil && slices.ContainsFunc(controller.Permissions(settings), func(permission cloud.Permission) bool {
		resource, _, _ := strings.Cut(permission.Resource, "/")
		return resource == "nodes" && slices.ContainsFunc(permission.Verbs, func(verb string) bool {
			return verb != "get" && verb != "list" && verb != "watch"
		})
	})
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
		i := slices.IndexFunc(all, func(c controllers.Controller) bool { return c.Name == name || slices.Contains(c.Aliases, name) })
		switch {
		case entry == "*":
			list.defaults = true
		case i < 0:
			errs = append(errs, fmt.Errorf("--controllers names %q, which is unknown: use %s", name, strings.Join(names(all), ", ")))
		case negated:
			list.off[all[i].Name] = "--controllers=" + entry
		default:
			list.on[all[i].Name] = "--controllers=" + entry
		}
	}
	return list, errs
}

func names(all []controllers.Controller) []string {
	list := make([]string, len(all))
	for i, controller := range all {
		list[i] = controller.Name
	}
	return list
}

func chosenNames(chosen []choice) []string {
	list := make([]string, len(chosen))
	for i, controller := range chosen {
		list[i] = controller.Name
	}
	return list
}

// supported drops the controllers that the cloud cannot serve, and refuses if one was asked for.
func supported(chosen []choice, opened *cloud.Cloud) ([]choice, error) {
	var errs []error
	chosen = slices.DeleteFunc(chosen, func(controller choice) bool {
		lacking := controller.Supported != nil && !controller.Supported(opened)
		if lacking && controller.askedBy != "" {
			errs = append(errs, fmt.Errorf("%s asks for the %s controller, which the provider does not support as configured", controller.askedBy, controller.Name))
		}
		return lacking
	})
	if len(chosen) == 0 && len(errs) == 0 {
		errs = append(errs, errors.New("nothing is left to run: the provider supports none of the enabled controllers"))
	}
	return chosen, errors.Join(errs...)
}
