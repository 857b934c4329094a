package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mooring-ccm/mooring/controllers/internal/manifest"
)

func addFilenameFlag(command *cobra.Command) *[]string {
	return command.Flags().StringArrayP("filename", "f", nil,
		"A file, a directory to search for .yaml, .yml and .json files, or - for standard input. It may be repeated.")
}

type manifestTaker func(file string, contents manifest.Contents) error

// readManifests hands on what each file holds, in order.
func readManifests(paths []string, stdin io.Reader, add manifestTaker) error {
	for _, path := range paths {
		if err := readPath(path, stdin, add); err != nil {
			return err
		}
	}
	return nil
}

// readPath refuses a path with nothing to check, which is what a pipe gives when the command before it has failed.
func readPath(path string, stdin io.Reader, add manifestTaker) error {
	files, err := filesAt(path)
	if err != nil {
		return err
	}
	found := 0
	for _, file := range files {
		contents, err := readManifest(file, stdin)
		if err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
		if err := add(file, contents); err != nil {
			return err
		}
		found += contents.Objects + len(contents.Faults)
	}
	switch {
	case found > 0:
		return nil
	case path == "-":
		return errors.New("standard input holds no Kubernetes object: check that the command before the pipe works")
	}
	return errors.New(path + " holds no Kubernetes object, so there is nothing to check")
}

func filesAt(path string) ([]string, error) {
	if path == "-" {
		return []string{path}, nil
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, err
	}
	var files []string
	err := fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		isManifest := slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name)))
		if err == nil && !entry.IsDir() && isManifest {
			files = append(files, filepath.Join(path, name))
		}
		return err
	})
	if err == nil && len(files) == 0 {
		return nil, errors.New(path + " holds no .yaml, .yml or .json file")
	}
	return files, err
}

func readManifest(path string, stdin io.Reader) (manifest.Contents, error) {
	if path == "-" {
		return manifest.Read(stdin)
	}
	file, err := os.Open(path)
	if err != nil {
		return manifest.Contents{}, err
	}
	defer file.Close()
	return manifest.Read(file)
}
