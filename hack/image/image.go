package main

import (
	"errors"
	"os"
	"path/filepath"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

const (
	annotation = "org.opencontainers.image."
	// userID is a number because a kubelet cannot check runAsNonRoot against a name.
	userID = "65532"
)

// release is all that the image depends on besides its files. Nothing comes from the machine or the clock.
type release struct {
	program, version, revision string
	created                    time.Time
}

func (r release) labels() map[string]string {
	cloud := map[string]string{"linode-ccm": "Linode", "hcloud-ccm": "Hetzner"}[r.program]
	return map[string]string{
		annotation + "title":       r.program,
		annotation + "description": "A Kubernetes cloud-controller-manager for " + cloud,
		annotation + "source":      "https://github.com/mooring-ccm/mooring",
		annotation + "licenses":    "Apache-2.0",
		annotation + "version":     r.version,
		annotation + "revision":    r.revision,
		annotation + "created":     r.created.Format(time.RFC3339),
	}
}

// index holds one image for each architecture. They share the layer below the binary.
func (r release) index(bin string, arches []string) (v1.ImageIndex, error) {
	if len(arches) == 0 {
		return nil, errors.New("ARCHES is empty: name an architecture, such as amd64")
	}
	license, err := os.ReadFile("LICENSE")
	if err != nil {
		return nil, err
	}
	base, err := layer(baseFiles(license)...)
	if err != nil {
		return nil, err
	}
	index := mutate.Annotations(empty.Index, r.labels()).(v1.ImageIndex)
	for _, arch := range arches {
		platform := v1.Platform{OS: "linux", Architecture: arch}
		image, err := r.image(platform, base, filepath.Join(bin, "linux-"+arch, r.program))
		if err != nil {
			return nil, err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &platform}})
	}
	return index, nil
}

func (r release) image(platform v1.Platform, base v1.Layer, binaryPath string) (v1.Image, error) {
	binary, err := os.ReadFile(binaryPath)
	if err != nil {
		return nil, err
	}
	top, err := layer(file{r.program, 0o755, binary})
	if err != nil {
		return nil, err
	}
	created := v1.Time{Time: r.created}
	oci := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	image, err := mutate.ConfigFile(oci, &v1.ConfigFile{
		OS: platform.OS, Architecture: platform.Architecture, Created: created,
		RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{Entrypoint: []string{"/" + r.program}, User: userID + ":" + userID, WorkingDir: "/", Labels: r.labels()},
	})
	if err != nil {
		return nil, err
	}
	return mutate.Append(image,
		mutate.Addendum{Layer: base, History: v1.History{Created: created, CreatedBy: "make image: CA roots, users and the licence"}},
		mutate.Addendum{Layer: top, History: v1.History{Created: created, CreatedBy: "make image: " + r.program}},
	)
}
