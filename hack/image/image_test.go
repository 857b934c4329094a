package main

import (
	"crypto/x509"
	"encoding/pem"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The end-to-end test runs the real binary, but only for this machine's architecture.
func TestEachArchitectureGetsItsOwnBinary(t *testing.T) {
	t.Chdir("../..")
	bin, arches := t.TempDir(), []string{"amd64", "arm64"}
	for _, arch := range arches {
		require.NoError(t, os.Mkdir(filepath.Join(bin, "linux-"+arch), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(bin, "linux-"+arch, "hcloud-ccm"), []byte("built for "+arch), 0o600))
	}
	r := release{program: "hcloud-ccm", version: "v1.2.3", created: time.Unix(1, 0)}
	require.NoError(t, run(r, bin, arches, ""))

	saved, err := layout.ImageIndexFromPath(filepath.Join(bin, "image"))
	require.NoError(t, err)
	require.NoError(t, validate.Index(saved))
	outer, err := saved.IndexManifest()
	require.NoError(t, err)
	index, err := saved.ImageIndex(outer.Manifests[0].Digest)
	require.NoError(t, err)
	inner, err := index.IndexManifest()
	require.NoError(t, err)
	require.Len(t, inner.Manifests, len(arches))
	for i, arch := range arches {
		assert.Equal(t, "linux/"+arch, inner.Manifests[i].Platform.String())
		image, err := index.Image(inner.Manifests[i].Digest)
		require.NoError(t, err)
		config, err := image.ConfigFile()
		require.NoError(t, err)
		assert.Equal(t, []string{"/hcloud-ccm"}, config.Config.Entrypoint)
		files, err := io.ReadAll(mutate.Extract(image))
		require.NoError(t, err)
		assert.Contains(t, string(files), "built for "+arch)
	}

	assert.ErrorContains(t, run(r, bin, nil, ""), "ARCHES is empty")
	assert.ErrorContains(t, run(r, bin, []string{"s390x"}, ""), "linux-s390x")
}

func TestRootsAreAPublicBundle(t *testing.T) {
	var names []string
	for block, rest := pem.Decode(caRoots()); block != nil; block, rest = pem.Decode(rest) {
		root, err := x509.ParseCertificate(block.Bytes)
		require.NoError(t, err)
		names = append(names, root.Subject.CommonName)
	}
	assert.Greater(t, len(names), 50)
	assert.Contains(t, names, "ISRG Root X1")
}

func TestTargetNeedsARegistry(t *testing.T) {
	for target, expected := range map[string]string{
		"registry.example/ccm":           "registry.example/ccm:v1",
		"registry.example:5000/a/ccm:my": "registry.example:5000/a/ccm:my",
	} {
		tag, err := parseTarget(target, "v1")
		require.NoError(t, err)
		assert.Equal(t, expected, tag.Name())
	}
	for _, target := range []string{"linode-ccm", "team/linode-ccm", "registry.example/Upper", "https://registry.example/ccm"} {
		_, err := parseTarget(target, "v1")
		assert.ErrorContains(t, err, "IMAGE="+target)
	}
}
