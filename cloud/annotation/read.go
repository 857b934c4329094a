package annotation

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mooring-ccm/mooring/internal/words"
)

const (
	longestValue = 4 << 10
	// mostUnknown bounds the search for what each unknown key may mean.
	mostUnknown = 100
)

// Values is what one Service's annotations say, and everything that is wrong with them.
type Values struct {
	table Table
	given map[string]any
	// written maps each name that is set to its key as the Service spells it.
	written map[string]string
	bad     map[string]bool
	unknown int
	// unknownKeys are served as if absent. They are spelt as the Service spells them.
	unknownKeys []string
	notes       []note
	noted       map[string]bool
}

// Read parses the annotations under the table's prefix. With over 100 unknown keys, every key is Bad.
func (t Table) Read(annotations map[string]string) *Values {
	v := &Values{table: t, given: map[string]any{}, written: map[string]string{}, bad: map[string]bool{}, noted: map[string]bool{}}
	for _, full := range slices.Sorted(maps.Keys(annotations)) {
		text, folded := strings.TrimSpace(annotations[full]), strings.ToLower(full)
		if text == "" {
			continue
		}
		name, ours := strings.CutPrefix(folded, t.Prefix)
		if !ours {
			v.checkPrefix(full, folded)
		} else if key, name, found := t.find(name); !found {
			v.readUnknown(full, name)
		} else if earlier, twice := v.written[name]; !twice {
			v.readValue(full, name, text, key.Kind)
		} else if strings.TrimSpace(annotations[earlier]) != text {
			v.refuseValue(full, name, name+" is set twice, in different spellings")
		}
	}
	if v.overrun() {
		v.Refuse("", "more than %d keys are unknown, so every value is in doubt", mostUnknown)
	}
	return v
}

func (v *Values) overrun() bool { return v.unknown > mostUnknown }

func (v *Values) readValue(full, name, text string, kind Kind) {
	v.written[name] = full
	if limit := cmp.Or(kind.Longest, longestValue); len(text) > limit {
		v.refuseValue(full, name, fmt.Sprintf("%s is %d bytes long (allowed: %d)", name, len(text), limit))
	} else if value, ok := kind.Parse(text); !ok {
		v.refuseValue(full, name, words.BadValue(name, text, kind.Allowed))
	} else if value != nil {
		v.given[name] = value
	}
}

func (v *Values) refuseValue(full, name, message string) {
	v.bad[name] = true
	v.add(note{annotation: full, message: message, refused: true, spoils: name})
}

func (v *Values) readUnknown(full, name string) {
	if v.overrun() {
		return
	}
	if advice, retired := v.table.Retired[name]; retired {
		v.add(note{annotation: full, message: name + " has no effect: " + advice})
		return
	}
	meant := words.Nearest(name, v.table.namesLike(name))
	if meant == name {
		meant = "" // Its number is too large to read.
	}
	v.misspelt(full, meant, words.Clip(name, 80)+" is not a known key"+words.DidYouMean(words.Clip(meant, 80)))
}

// checkPrefix catches a known key under a prefix that is nearly the table's.
func (v *Values) checkPrefix(full, folded string) {
	if v.overrun() || v.table.Vendor == "" || !strings.Contains(folded, v.table.Vendor) {
		return
	}
	for _, name := range v.table.namesLike(folded) {
		if prefix, found := strings.CutSuffix(folded, name); found && words.Nearest(prefix, []string{v.table.Prefix}) != "" {
			v.misspelt(full, name, words.Clip(full, 160)+" is not a known key"+words.DidYouMean(v.table.Prefix+words.Clip(name, 80)))
			return
		}
	}
	if domain, _, _ := strings.Cut(v.table.Prefix, "/"); strings.HasPrefix(folded, domain+"/") {
		v.unknownKeys = append(v.unknownKeys, full)
	}
}

func (v *Values) misspelt(full, meant, message string) {
	v.unknown++
	if key, name, _ := v.table.find(meant); key.Critical {
		v.refuseValue(full, name, message)
	} else {
		v.add(note{annotation: full, message: message})
		v.unknownKeys = append(v.unknownKeys, full)
	}
}

// UnknownKeys lists the annotations that look like the table's, and are served as if absent.
func (v *Values) UnknownKeys() []string { return v.unknownKeys }

// Lookup returns a key's value, and whether the Service sets it to one that can be read.
func Lookup[T any](v *Values, name string) (T, bool) {
	value, set := v.given[name].(T)
	return value, set
}

// Get returns a key's value, or else its Default, or else the zero value. T is the type that the key's Kind reads.
func Get[T any](v *Values, name string) T {
	value, set := Lookup[T](v, name)
	if key, _, _ := v.table.find(name); !set && key.Default != "" {
		parsed, _ := key.Kind.Parse(key.Default)
		value, _ = parsed.(T)
	}
	return value
}

// Bad reports whether Read refused a key's value. What the key controls is then unknown, and should be left as it is.
func (v *Values) Bad(name string) bool { return v.bad[name] || v.overrun() }

// Sets reports whether the Service has a value, good or bad, for any of these keys.
func (v *Values) Sets(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return v.given[name] != nil || v.Bad(name) })
}

// Names lists, in order, the keys that have a value, good or bad.
func (v *Values) Names() []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(v.given)), maps.Keys(v.bad))
	slices.Sort(names)
	return slices.Compact(names)
}
