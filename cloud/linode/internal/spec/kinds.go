package spec

import (
	"fmt"
	"math"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/google/uuid"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/mooring-ccm/mooring/cloud/annotation"
	"github.com/mooring-ccm/mooring/internal/words"
)

type kind = annotation.Kind

// parsed returns a kind whose parser is given the text without a trailing comma.
func parsed(allowed, pattern string, parse func(text string) (any, bool)) kind {
	return kind{Allowed: allowed, Pattern: pattern, Parse: func(text string) (any, bool) { return parse(words.Bare(text)) }}
}

func oneOf(values ...string) kind { return annotation.OneOf(values...) }

func boolean() kind { return annotation.Bool() }

func between(least, most int) kind { return annotation.Int(least, most) }

func integer() kind {
	number := annotation.Int(math.MinInt, math.MaxInt)
	return parsed("a whole number", number.Pattern, number.Parse)
}

// id reads 0, which templates write for "none", as absent.
func id() kind {
	number := annotation.Int(0, math.MaxInt)
	return parsed("a numeric ID", `[+]?[0-9]+|-0+`, func(text string) (any, bool) {
		value, ok := number.Parse(text)
		if value == 0 {
			return nil, ok
		}
		return value, ok
	})
}

func text() kind { return annotation.Text() }

func secretName() kind { return annotation.SecretName() }

func checkPath() kind {
	// The specification's alphabet lacks the underscore, but it is not known to be refused.
	const pattern = `[a-zA-Z0-9/_%?&=.-]+`
	valid := regexp.MustCompile("^" + pattern + "$")
	return parsed("letters, digits and /-_%?&=.", pattern, func(text string) (any, bool) { return text, valid.MatchString(text) })
}

func uid() kind {
	const pattern = `(?s:.)*[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}(?s:.)?`
	return parsed("a Service's metadata.uid", pattern, func(text string) (any, bool) {
		value, err := uuid.Parse(text)
		return types.UID(value.String()), err == nil
	})
}

// ValidTag reports whether the API takes a tag.
func ValidTag(tag string) bool {
	length := utf8.RuneCountInString(tag)
	return length >= 3 && length <= 50
}

// ReservedTag reports whether a tag looks like one of the controller's own, which record ownership and consent.
func ReservedTag(tag string) bool {
	visible := strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || !unicode.IsGraphic(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, tag)
	return strings.HasPrefix(visible, "mooring:") || strings.HasPrefix(visible, "mooring-")
}

var (
	validLabel     = regexp.MustCompile(`^[a-zA-Z0-9_-]{3,32}$`)
	generatedLabel = regexp.MustCompile(`(?i)-[0-9a-f]{12}$`)
)

// label refuses the form of a generated label: taking another Service's would keep its NodeBalancer from being created.
func label() kind {
	const allowed = "3 to 32 letters, digits, - or _, not ending in a hyphen and 12 hex digits"
	label := parsed(allowed, `[a-z0-9_-]{3,32}`, func(text string) (any, bool) {
		return text, validLabel.MatchString(text) && !generatedLabel.MatchString(text)
	})
	label.Forbidden = `-[0-9a-f]{12}$`
	return label
}

func tagList() kind {
	const (
		allowed = "tags of 3 to 50 characters, with commas between; none may begin with mooring: or mooring-"
		letter  = `[!-+\--~]`
	)
	list := parsed(allowed, "", func(text string) (any, bool) {
		tags := words.Split(text)
		return tags, !slices.ContainsFunc(tags, func(tag string) bool { return !ValidTag(tag) || ReservedTag(tag) })
	})
	list.Forbidden = `(^|[,\n]) *(mooring *[:-]|` + letter + `{1,2} *($|[,\n]))|` + letter + `{51}`
	return list
}

const ipv4Pattern = `((25[0-5]|(2[0-4]|1[0-9]|[1-9])?[0-9])[.]){3}(25[0-5]|(2[0-4]|1[0-9]|[1-9])?[0-9])`

func ipv4Address() kind {
	return parsed("an IPv4 address", ipv4Pattern+`(/32)?`, func(text string) (any, bool) {
		addr, err := netip.ParseAddr(strings.TrimSuffix(text, "/32"))
		return addr.String(), err == nil && addr.Is4()
	})
}

func cidr(version int) kind {
	pattern := ipv4Pattern + `/(3[0-2]|[12]?[0-9])`
	if version == 6 {
		pattern = `[0-9a-f]*:[0-9a-f:.]+/[0-9]{1,3}`
	}
	return parsed(fmt.Sprintf("an IPv%d CIDR", version), pattern, func(text string) (any, bool) {
		prefix, err := netip.ParsePrefix(text)
		return prefix.Masked(), err == nil && prefix.Addr().Is4() == (version == 4)
	})
}

func selector() kind {
	return parsed("a label selector, such as pool=edge", "", func(text string) (any, bool) {
		value, err := labels.Parse(text)
		return value, err == nil
	})
}

// portObject gets its parser from the index, which knows the fields.
func portObject() kind {
	return kind{Allowed: "a JSON object of the fields for one port"}
}

func aclObject() kind {
	return kind{Allowed: aclForm, Longest: longestACL, Parse: func(text string) (any, bool) { return parseACL(text), true }}
}
