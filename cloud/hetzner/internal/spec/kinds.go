package spec

import (
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/google/uuid"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/mooring-ccm/mooring/cloud/annotation"
	"github.com/mooring-ccm/mooring/internal/words"
)

func kind(allowed string, parse func(text string) (any, bool)) annotation.Kind {
	return annotation.Kind{Allowed: allowed, Parse: parse}
}

// seconds reads a Go duration, or a bare number, as an int. The API takes only whole seconds.
func seconds(least, most int) annotation.Kind {
	span := kind(fmt.Sprintf("%ds to %ds", least, most), func(text string) (any, bool) {
		text = words.Bare(text)
		if _, err := strconv.Atoi(text); err == nil {
			text += "s"
		}
		duration, err := time.ParseDuration(text)
		whole := int(duration / time.Second)
		return whole, err == nil && least <= whole && whole <= most
	})
	span.Bounds, span.Duration = []int{least, most}, true
	return span
}

const slugPattern = `[a-z0-9][a-z0-9-]{0,62}`

var validSlug = regexp.MustCompile("^" + slugPattern + "$")

// slug reads a name that Hetzner gives, such as a location's. Which ones exist is for the API to say.
func slug(example string) annotation.Kind {
	return annotation.Kind{Allowed: "a name such as " + example, Pattern: slugPattern, Parse: func(text string) (any, bool) {
		text = strings.ToLower(words.Bare(text))
		return text, validSlug.MatchString(text)
	}}
}

func printable(text string, longest int) bool {
	return utf8.RuneCountInString(text) <= longest && !strings.ContainsFunc(text, unicode.IsControl)
}

func line(longest int) annotation.Kind {
	return kind(fmt.Sprintf("up to %d characters", longest), func(text string) (any, bool) {
		return text, printable(text, longest)
	})
}

func isDomain(text string) bool { return len(validation.IsDNS1123Subdomain(text)) == 0 }

func domain() annotation.Kind {
	return kind("a DNS name", func(text string) (any, bool) {
		text = strings.TrimSuffix(strings.ToLower(words.Bare(text)), ".")
		_, err := netip.ParseAddr(text)
		return text, isDomain(text) && err != nil
	})
}

// list reads entries with commas between as a []string.
func list(allowed string, most int, valid func(entry string) bool) annotation.Kind {
	return kind(fmt.Sprintf("up to %d %s, with commas between", most, allowed), func(text string) (any, bool) {
		entries := words.Split(text)
		invalid := slices.ContainsFunc(entries, func(entry string) bool { return !valid(entry) })
		return entries, len(entries) > 0 && len(entries) <= most && !invalid
	})
}

func domains() annotation.Kind {
	names := list("DNS names", 100, func(entry string) bool { return isDomain(strings.TrimPrefix(entry, "*.")) })
	return kind(names.Allowed, func(text string) (any, bool) { return names.Parse(strings.ToLower(text)) })
}

func certificates() annotation.Kind {
	return list("IDs or names", 50, func(entry string) bool { return printable(entry, 255) })
}

func statusCodes() annotation.Kind {
	return list("codes such as 200 and 3??", 20, regexp.MustCompile(`^([0-9?]{3}|[0-9?]{0,2}\*)$`).MatchString)
}

func uid() annotation.Kind {
	return kind("a Service's UID", func(text string) (any, bool) {
		parsed, err := uuid.Parse(words.Bare(text))
		return types.UID(parsed.String()), err == nil
	})
}

func urlPath() annotation.Kind {
	return kind("a path with no spaces", func(text string) (any, bool) {
		return text, printable(text, 256) && !strings.ContainsFunc(text, unicode.IsSpace)
	})
}

func hostHeader() annotation.Kind {
	return kind("a host's name", func(text string) (any, bool) {
		return text, printable(text, 128) && !strings.ContainsAny(text, ` %\`)
	})
}

func cookieName() annotation.Kind {
	pattern := regexp.MustCompile("^[A-Za-z0-9!#$%&'*+.^_`|~-]{1,100}$")
	return kind("a cookie's name", func(text string) (any, bool) { return text, pattern.MatchString(text) })
}

func privateIPv4() annotation.Kind {
	return kind("a private IPv4 address", func(text string) (any, bool) {
		addr, err := netip.ParseAddr(words.Bare(text))
		return addr, err == nil && addr.Is4() && addr.IsPrivate()
	})
}

func privateRange() annotation.Kind {
	const (
		octet   = `[.](25[0-5]|(2[0-4]|1[0-9]|[1-9])?[0-9])`
		pattern = `(10` + octet + `|172[.](1[6-9]|2[0-9]|3[01])|192[.]168)` + octet + octet + `/(3[0-2]|[12]?[0-9])`
	)
	return annotation.Kind{Allowed: "a private IPv4 CIDR", Pattern: pattern, Parse: func(text string) (any, bool) {
		prefix, err := netip.ParsePrefix(words.Bare(text))
		return prefix.Masked(), err == nil && prefix.Addr().Is4() && prefix.Addr().IsPrivate()
	}}
}

func labelSelector() annotation.Kind {
	return kind("a label selector", func(text string) (any, bool) {
		selector, err := labels.Parse(words.Bare(text))
		return selector, err == nil
	})
}
