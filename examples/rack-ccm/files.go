package main

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/mooring-ccm/mooring/cloud"
)

// files holds the text of files, by path.
type files map[string]string

// readFiles returns those whose names match.
func readFiles(dir, pattern string) (files, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, cloud.Problem{Reason: "ConfigDirectoryUnreadable", Cause: err.Error(), Fix: "create the directory, or correct --rack-dir"}
	}
	found := files{}
	for _, entry := range entries {
		if matches, _ := filepath.Match(pattern, entry.Name()); matches {
			path := filepath.Join(dir, entry.Name())
			text, readErr := os.ReadFile(path)
			found[path], err = string(text), errors.Join(err, readErr)
		}
	}
	return found, err
}

// write replaces a file in one step, or removes it if f lacks it.
func (f files) write(path string) error {
	if text, kept := f[path]; kept {
		return renameio.WriteFile(path, []byte(text), 0o600, renameio.WithTempDir(filepath.Dir(path)))
	}
	return os.Remove(path)
}
