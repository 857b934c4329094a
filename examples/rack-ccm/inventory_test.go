package main

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const aliasedInventory = "{pool: [192.0.2.0/30], machines: {one: {address: 10.0.0.1, zone: &z left}, two: {address: 10.0.0.2, zone: *z}}}"

func writeInventory(t *testing.T, text string) *inventoryFile {
	path := filepath.Join(t.TempDir(), "inventory.yaml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return &inventoryFile{path: path}
}

func TestInventoryLimits(t *testing.T) {
	padded := aliasedInventory + strings.Repeat(" ", largestInventory-len(aliasedInventory))
	read, err := writeInventory(t, padded).read()
	require.NoError(t, err)
	assert.Equal(t, "left", read.Machines["two"].Zone)

	repeated := "machines:\n  first: &m {address: 10.0.0.1, zone: " + strings.Repeat("z", largestInventory/8) + "}\n"
	for i := range 40 {
		repeated += fmt.Sprintf("  m%d: *m\n", i)
	}
	for name, text := range map[string]string{
		"one byte too many": padded + " ", "a long value, repeated": repeated, "a mapping inside itself": "&a {<<: *a}",
	} {
		_, err := writeInventory(t, text).read()
		assert.ErrorContains(t, err, "too large", name)
	}
}

func TestInventoryValuesAreReadAsWritten(t *testing.T) {
	for _, written := range []string{"010", "no", "on", "y", "1.10", "1e3", "0x1f", "1_000", "2024-01-02", "12345678901234567890"} {
		read, err := parseInventory(fmt.Appendf(nil, "machines:\n  %s: {address: 10.0.0.1, zone: %[1]s}\n", written))
		require.NoError(t, err, written)
		assert.Equal(t, map[string]machine{written: {Address: netip.MustParseAddr("10.0.0.1"), Zone: written}}, read.Machines)
	}
}

func TestInventorySpellings(t *testing.T) {
	const plain = "pool: [192.0.2.7/32]\nmachines:\n  one: {address: 10.0.0.1, zone: a}\n  two: {address: 10.0.0.2, zone: a, state: stopped}\n"
	want, err := parseInventory([]byte(plain))
	require.NoError(t, err)
	require.Len(t, want.Machines, 2)
	for name, text := range map[string]string{
		"from Windows":       "\ufeff" + strings.ReplaceAll(plain, "\n", "\r\n"),
		"capitals":           strings.NewReplacer("one", "One", "address", "Address", "stopped", "STOPPED").Replace(plain),
		"one bare address":   strings.Replace(plain, "[192.0.2.7/32]", "192.0.2.7", 1),
		"quotes with spaces": strings.Replace(plain, "10.0.0.1", `" 10.0.0.1 "`, 1),
		"empty values":       "proxy:\n" + strings.Replace(plain, "zone: a}", "zone: a, state: ~}", 1),
		"a merge key":        strings.NewReplacer(" one: ", " one: &one ", "zone: a, ", "<<: *one, ").Replace(plain),
	} {
		got, err := parseInventory([]byte(text))
		require.NoError(t, err, name)
		assert.Equal(t, want, got, name)
	}
}

func TestInventoryFaultsNameTheirLine(t *testing.T) {
	const one = "machines:\n  one: {address: 10.0.0.1}\n"
	for text, says := range map[string]string{
		one + "  two: {address: 10.0.0.1}":              `line 3: machines "one" and "two" both have the address 10.0.0.1`,
		one + "  two: {address: '::ffff:10.0.0.1'}":     `line 3: machines "one" and "two" both have the address 10.0.0.1`,
		one + "pool: [10.0.0.0/28]":                     `line 2: machine "one" has the address 10.0.0.1, which Services may get from the pool's 10.0.0.0/28`,
		one + "  One: {address: 10.0.0.2}":              `line 3: machines has "one" on line 2 already`,
		one + "  two:":                                  `line 3: machine "two" has no address`,
		one + "  two: 10.0.0.2":                         `line 3: machine "two" must have the form "key: value"`,
		one + "  two: {ip: 10.0.0.2}":                   `line 3: machine "two" has the key "ip" (allowed: address, zone, state)`,
		one + "  two: {address: 10.0.0.2/24}":           `line 3: the address of machine "two" is "10.0.0.2/24" (allowed: one IP`,
		one + "  two: {address: 010.0.0.2}":             `line 3: the address of machine "two" is "010.0.0.2"`,
		one + "  two: {address: [10.0.0.2]}":            `line 3: the address of machine "two" must be a single value`,
		one + "  two: {address: 10.0.0.2, state: off}":  `line 3: the state of machine "two" is "off" (allowed: stopped, retired`,
		one + "pool: [192.0.2.1-192.0.2.9]":             `line 3: pool has "192.0.2.1-192.0.2.9" (allowed: a list of ranges`,
		one + "pool: [0.0.0.0/0]":                       `line 3: pool has "0.0.0.0/0"`,
		one + "  two: {address: 10.0.0.2, zone: left.}": `line 3: the zone of machine "two" is "left."`,
		one + "proxy: 0.0.0.0":                          `line 3: proxy is "0.0.0.0"`,
		"machines:\n\tone: {}":                          "no tabs (line 2",
		"machines: [one]":                               `line 1: machines must have the form "key: value"`,
		"machines: {a, b, c, d, e, f, g}":               `machine "e" has no address; and 2 more`,
	} {
		_, err := parseInventory([]byte(text))
		assert.ErrorContains(t, err, says, text)
	}
	_, err := parseInventory([]byte(one + "  old: {address: 10.0.0.1, state: retired}\nproxy: 10.0.0.1"))
	assert.NoError(t, err, "a retired machine's address is free, and HAProxy may run on a machine")
	_, err = writeInventory(t, "").read()
	assert.ErrorContains(t, err, "it is empty")
	_, err = (&inventoryFile{path: "absent.yaml"}).read()
	assert.ErrorContains(t, err, "absent.yaml cannot be used: no such file or directory")
}

func TestInventoryIsParsedOnceForEachEdit(t *testing.T) {
	const text = "machines: {one: {address: 10.0.0.1, state: %s}}"
	file := writeInventory(t, "")
	edit := func(state string, at time.Time) map[string]machine {
		require.NoError(t, os.WriteFile(file.path, fmt.Appendf(nil, text, state), 0o600))
		require.NoError(t, os.Chtimes(file.path, at, at))
		read, err := file.read()
		require.NoError(t, err)
		assert.Equal(t, state, read.Machines["one"].State)
		return read.Machines
	}
	recent, old := time.Now().Add(time.Hour), time.Now().Add(-time.Hour)
	edit("stopped", recent)
	first := edit("retired", recent) // Its size and its time are the same.
	assert.Equal(t, fmt.Sprintf("%p", first), fmt.Sprintf("%p", edit("retired", old)), "the same text is not parsed again")
	edit("stopped", old.Add(time.Second))
}

func FuzzInventory(f *testing.F) {
	for _, seed := range []string{aliasedInventory, "", "pool: [", "pool: &a [*a]", "machines: {one: {address: '::1', state: ' Retired'}}"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		read, err := parseInventory([]byte(text))
		if err != nil {
			return
		}
		for name, m := range read.Machines {
			assert.True(t, m.Address.IsValid(), name)
			assert.Contains(t, []string{"", "stopped", "retired"}, m.State, name)
			assert.True(t, m.State == "retired" || !read.inPool(m.Address), name)
		}
	})
}
