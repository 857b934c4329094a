package annotation

import "slices"

// Yielding returns those of a cluster's defaults that must give way to what one Service sets. Conflicts reads the
// Service without some of the defaults, and describes each thing that then does not fit together.
//
// The remaining defaults cause no conflict that the Service would not have alone. A default that restricts access must
// never give way, so leave it out of the list.
func Yielding(defaults []string, conflicts func(without []string) []string) (yielding []string) {
	if len(defaults) == 0 || len(conflicts(nil)) == 0 {
		return nil
	}
	yielding = defaults
	known := conflicts(yielding)
	isNew := func(conflict string) bool { return !slices.Contains(known, conflict) }
	// One default may fit only beside another, as a long timeout does beside a long interval.
	for tookOne := true; tookOne; {
		tookOne = false
		for _, candidate := range yielding {
			others := slices.DeleteFunc(slices.Clone(yielding), func(name string) bool { return name == candidate })
			if found := conflicts(others); !slices.ContainsFunc(found, isNew) {
				yielding, known, tookOne = others, found, true
			}
		}
	}
	return yielding
}
