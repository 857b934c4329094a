package words

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSplitReadsAListAsItIsTyped(t *testing.T) {
	for _, typed := range []string{"a,b", " a, b,", "a,,b,a\n", "a\r\nb\r\n"} {
		require.Equal(t, []string{"a", "b"}, Split(typed), typed)
	}
	require.Empty(t, Split(" , "))
}

func TestBoolRefusesWhatIsNeitherTrueNorFalse(t *testing.T) {
	for typed, want := range map[string][2]bool{" Yes\n": {true, true}, "TRUE": {true, true}, "off": {false, true}, "ture": {}, "": {}} {
		value, ok := Bool(typed)
		require.Equal(t, want, [2]bool{value, ok}, typed)
	}
}

func TestNearestOffersOnlyACloseWord(t *testing.T) {
	known := []string{"check-path", "check-body", "preserve"}
	for typed, want := range map[string]string{"presreve": "preserve", "Check_Body": "check-body", "colour": ""} {
		require.Equal(t, want, Nearest(typed, known), typed)
	}
}

func TestLongTextIsCutAtACharacter(t *testing.T) {
	require.Equal(t, "éé...", Clip(strings.Repeat("é", 6), 5))
	require.Equal(t, "a, b, c, d, e, f, g, h and 2 more", Some(strings.Split("abcdefghij", "")))
}
