// Package words reads lists as people type them and writes short ones for messages.
package words

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Split reads a comma-separated list, ignoring spaces, empty entries and repeats.
func Split(lists ...string) []string {
	var entries []string
	seen := map[string]bool{}
	for _, list := range lists {
		for entry := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' || r == '\n' }) {
			if entry = strings.TrimSpace(entry); entry != "" && !seen[entry] {
				seen[entry] = true
				entries = append(entries, entry)
			}
		}
	}
	return entries
}

// Some joins the first few entries and counts the rest, so that a message stays short in a large cluster.
func Some(entries []string) string {
	const shown = 8
	if len(entries) <= shown {
		return strings.Join(entries, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(entries[:shown], ", "), len(entries)-shown)
}

// Bool reads true and false in the spellings that people use.
func Bool(text string) (value, ok bool) {
	text = strings.ToLower(strings.TrimSpace(text))
	value = slices.Contains([]string{"true", "t", "yes", "y", "on", "1"}, text)
	return value, value || slices.Contains([]string{"false", "f", "no", "n", "off", "0"}, text)
}

// Nearest returns the known word that a mistyped one most likely means, or "".
func Nearest(typed string, known []string) string {
	nearest, limit := "", max(2, len(typed)/4)
	for _, word := range known {
		if distance := levenshtein.ComputeDistance(strings.ToLower(typed), strings.ToLower(word)); distance <= limit {
			nearest, limit = word, distance-1
		}
	}
	return nearest
}

// Clip cuts text to a number of characters, marking the cut.
func Clip(text string, limit int) string {
	if runes := []rune(text); len(runes) > limit {
		return string(runes[:limit-3]) + "..."
	}
	return text
}
