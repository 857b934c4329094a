package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/mooring-ccm/mooring/cloud"
)

// directory holds the Services' files. HAProxy loads every one that ends in .cfg.
type directory string

// files holds the text of files, by path.
type files map[string]string

func (d directory) path(name string) string       { return filepath.Join(string(d), name) }
func (d directory) configPath(name string) string { return d.path(name + ".cfg") }

// contentPath names a file after its whole text, so that no change replaces one that HAProxy's configuration uses.
func (d directory) contentPath(name, text, extension string) string {
	return d.path(name + "." + digest(text) + extension)
}

// list returns the paths of the files whose names match.
func (d directory) list(pattern string) (paths []string, err error) {
	entries, err := os.ReadDir(string(d))
	if err != nil {
		return nil, cloud.Problem{
			Reason: "ConfigDirectoryUnreadable", Cause: fmt.Sprintf("%s cannot be read: %v", d, fileFault(err)),
			Fix: "create the directory, or correct --rack-dir",
		}
	}
	for _, entry := range entries {
		if matches, _ := filepath.Match(pattern, entry.Name()); matches && !entry.IsDir() {
			paths = append(paths, d.path(entry.Name()))
		}
	}
	return paths, nil
}

// filesOf returns one Service's files, with any temporary file that a crash has left.
func (d directory) filesOf(name string) (files, error) {
	paths, err := d.list("*" + name + ".*")
	if err != nil {
		return nil, err
	}
	found := files{}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		found[path] = string(text)
	}
	return found, nil
}

// configs reads the first line of each Service's file whose name is wanted. It passes over a file that rack-ccm did not write.
func (d directory) configs(wanted func(name string) bool) (configs []config, err error) {
	paths, err := d.list("*.cfg")
	if err != nil {
		return nil, err
	}
	for _, path := range paths {
		if !wanted(strings.TrimSuffix(filepath.Base(path), ".cfg")) {
			continue
		}
		header, err := firstLine(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) { // Its Service may have just been deleted.
			return nil, err
		}
		if c := parseConfig(header); c.exists() && path == d.configPath(c.Name) {
			configs = append(configs, c)
		}
	}
	return configs, nil
}

func firstLine(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	line, err := bufio.NewReader(file).ReadString('\n')
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return strings.TrimSpace(line), err
}

// replaceFile writes a file in one step, or removes it if the text is empty.
func replaceFile(path, text string) error {
	if text != "" {
		return renameio.WriteFile(path, []byte(text), 0o600, renameio.WithTempDir(filepath.Dir(path)))
	}
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
