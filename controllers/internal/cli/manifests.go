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
	return command.Flags().StringArrayP("filename", "f", nil, "A file, a directory to search for .yaml, .yml and .json files, or - for standard input. It may be repeated.")
}

// readManifests hands on what each file holds, in order.
func readManifests(paths []string, stdin io.Reader, add func(file string, contents manifest.Contents) error) error {
	files, err := expand(paths)
	if err != nil {
		return err
	}
	for _, file := range files {
		contents, err := readManifest(file, stdin)
		if err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
		if err := add(file, contents); err != nil {
			return err
		}
	}
	return nil
}

func expand(paths []string) (files []string, err error) {
	for _, path := range paths {
		if path == "-" {
			files = append(files, path)
			continue
		}
		info, err := os.Stat(path)
		if err != nil {
			return nil, err
		}
		if !info.IsDir() {
			files = append(files, path)
			continue
		}
		before := len(files)
		if err := fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))) {
				files = append(files, filepath.Join(path, name))
			}
			return err
		}); err != nil {
			return nil, err
		}
		if len(files) == before {
			return nil, errors.New(path + " holds no .yaml, .yml or .json file")
		}
	}
	return files, nil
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
