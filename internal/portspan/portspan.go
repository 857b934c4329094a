// Package portspan reads and writes a port or a range of ports, as flags and firewall rules have them.
package portspan

import (
	"fmt"
	"strconv"
	"strings"
)

// Span is the ports from First to Last.
type Span struct{ First, Last int }

// Parse reads "22" or "2379-2380".
func Parse(text string) (_ Span, ok bool) {
	from, to, isRange := strings.Cut(text, "-")
	if !isRange {
		to = from
	}
	first, firstErr := strconv.ParseUint(strings.TrimSpace(from), 10, 16)
	last, lastErr := strconv.ParseUint(strings.TrimSpace(to), 10, 16)
	if firstErr != nil || lastErr != nil || first == 0 || first > last {
		return Span{}, false
	}
	return Span{int(first), int(last)}, true
}

func (s Span) String() string {
	if s.First == s.Last {
		return strconv.Itoa(s.First)
	}
	return fmt.Sprintf("%d-%d", s.First, s.Last)
}

// List is several spans.
type List []Span

// ParseList leaves out the pieces that it cannot read, and reports whether there were none.
func ParseList(pieces []string) (list List, complete bool) {
	for _, piece := range pieces {
		if span, ok := Parse(piece); ok {
			list = append(list, span)
		}
	}
	return list, len(list) == len(pieces)
}

// Has reports whether one of the spans holds the port.
func (l List) Has(port int) bool {
	for _, span := range l {
		if span.First <= port && port <= span.Last {
			return true
		}
	}
	return false
}

// Ports returns each port of each span.
func (l List) Ports() (ports []int) {
	for _, span := range l {
		for port := span.First; port <= span.Last; port++ {
			ports = append(ports, port)
		}
	}
	return ports
}
