package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const aliasedInventory = "{pool: [192.0.2.0/30], machines: {one: {address: 10.0.0.1, zone: &z left}, two: {address: 10.0.0.2, zone: *z}}}"

func readInventory(t *testing.T, text string) (inventory, error) {
	path := filepath.Join(t.TempDir(), "inventory.yaml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return inventoryFile(path).read()
}

func TestInventoryLimits(t *testing.T) {
	const limit = 1 << 20
	padded := aliasedInventory + strings.Repeat(" ", limit-len(aliasedInventory))
	read, err := readInventory(t, padded)
	require.NoError(t, err)
	assert.Equal(t, "left", read.Machines["two"].Zone)

	repeated := "machines:\n  first: &m {address: 10.0.0.1, zone: " + strings.Repeat("z", limit/8) + "}\n"
	for i := range 40 {
		repeated += fmt.Sprintf("  m%d: *m\n", i)
	}
	for name, text := range map[string]string{"one byte too many": padded + " ", "a long value, repeated": repeated} {
		_, err := readInventory(t, text)
		assert.ErrorContains(t, err, "too large", name)
	}
}

func TestMachineNamesIgnoreCase(t *testing.T) {
	read, err := readInventory(t, "machines: {Web-1: {address: 10.0.0.1}}")
	require.NoError(t, err)
	assert.Contains(t, read.Machines, "web-1")
	_, err = readInventory(t, "machines: {Web-1: {address: 10.0.0.1}, web-1: {address: 10.0.0.2, state: retired}}")
	assert.ErrorContains(t, err, "web-1 needs a name of its own")
}

func FuzzInventory(f *testing.F) {
	for _, seed := range []string{aliasedInventory, "", "pool: [", "pool: &a [*a]", "machines: {one: {address: '::1', state: ' Retired'}}"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		read, err := readInventory(t, text)
		if err != nil {
			return
		}
		for name, m := range read.Machines {
			assert.True(t, m.Address.IsValid(), name)
			assert.Contains(t, []string{"", "stopped", "retired"}, m.State, name)
		}
	})
}
