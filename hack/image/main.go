// Command image builds a program's OCI image with no container engine and no base image, and pushes it.
// make image and make push run it from the root of the checkout.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

func main() {
	var r release
	flag.StringVar(&r.program, "program", "linode-ccm", "the binary: linode-ccm or hcloud-ccm")
	flag.StringVar(&r.version, "version", "dev", "the version, which is also the default tag")
	flag.StringVar(&r.revision, "revision", "", "the commit")
	seconds := flag.Int64("time", 0, "the commit's time, in seconds since 1970")
	bin := flag.String("bin", "bin", "the directory that holds linux-ARCH/PROGRAM, and gets the OCI layout as image/")
	target := flag.String("push", "", "where to push the image, as REGISTRY/NAME[:TAG]")
	flag.Parse()
	r.created = time.Unix(*seconds, 0).UTC()

	if err := run(r, *bin, flag.Args(), strings.TrimSpace(*target)); err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
}

// run prints the layout's directory or, after a push, the reference. Either ends with the digest.
func run(r release, bin string, arches []string, target string) error {
	index, err := r.index(bin, arches)
	if err != nil {
		return err
	}
	digest, err := index.Digest()
	if err != nil {
		return err
	}
	where := filepath.Join(bin, "image")
	if err := save(index, where, r.version); err != nil {
		return fmt.Errorf("writing %s: %w", where, err)
	}
	if target != "" {
		tag, err := parseTarget(target, r.version)
		if err != nil {
			return err
		}
		if err := remote.WriteIndex(tag, index, remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
			return fmt.Errorf("pushing %s: %w", tag.Name(), err)
		}
		where = tag.Name()
	}
	fmt.Printf("%s@%s\n", where, digest)
	return nil
}

func save(index v1.ImageIndex, dir, tag string) error {
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	path, err := layout.Write(dir, empty.Index)
	if err != nil {
		return err
	}
	return path.AppendIndex(index, layout.WithAnnotations(map[string]string{annotation + "ref.name": tag}))
}

// parseTarget has no default registry, so that a forgotten one does not publish the image on Docker Hub.
func parseTarget(target, version string) (name.Tag, error) {
	tag, err := name.NewTag(target, name.WithDefaultRegistry(""), name.WithDefaultTag(version))
	if err == nil && (tag.RegistryStr() == "" || strings.Contains(target, "://")) {
		err = errors.New("it does not start with a registry's host")
	}
	if err != nil {
		return tag, fmt.Errorf("IMAGE=%s is not of the form registry.example/NAME[:TAG]: %w", target, err)
	}
	return tag, nil
}
