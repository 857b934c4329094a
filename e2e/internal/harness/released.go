package harness

import (
	"debug/buildinfo"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Release is a commit from which users upgrade.
type Release struct {
	Commit string
	// Format numbers what it stores on objects.
	Format int
}

// Releases reads hack/releases, where the oldest comes first.
func (s *Suite) Releases() (releases []Release, err error) {
	listed, err := os.ReadFile(s.Path("hack/releases"))
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(string(listed)) {
		var release Release
		if _, err := fmt.Sscan(line, &release.Commit, &release.Format); err != nil {
			return nil, fmt.Errorf("hack/releases has %q, which is not a commit and a format: %w", line, err)
		}
		releases = append(releases, release)
	}
	return releases, nil
}

// releasedSource unpacks a release from the repository's history.
func (e *Env) releasedSource(release Release) (dir string) {
	e.t.Helper()
	dir, err := os.MkdirTemp(e.dir, "released-")
	e.Must(err)
	archive := e.tempFile("released.tar")
	if _, err := output(exec.Command("git", "-C", e.Root(), "archive", "--output="+archive, release.Commit)); err != nil {
		e.Must(fmt.Errorf("the released commit is needed, and a shallow clone lacks it until git fetch --unshallow: %w", err))
	}
	e.RunIn(dir, "tar", "-xf", archive)
	return dir
}

// ReleasedBinary returns the oldest release's linode-ccm, which is the benchmark's baseline.
func (e *Env) ReleasedBinary() string {
	e.t.Helper()
	releases, err := e.suite.Releases()
	e.Must(err)
	return e.BinaryOf(releases[0])
}

// BinaryOf returns a release's linode-ccm, from a build that is kept under bin.
// That has the settings of the suite's binary, so that the build cache holds its dependencies already.
func (e *Env) BinaryOf(release Release) string {
	e.t.Helper()
	info, err := buildinfo.ReadFile(e.suite.binary)
	e.Must(err)
	build, name := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w"), "linode-ccm-"+release.Commit
	build.Env = append(os.Environ(), "GOWORK=off")
	for _, setting := range info.Settings {
		switch setting.Key {
		case "CGO_ENABLED":
			build.Env = append(build.Env, setting.Key+"="+setting.Value)
		case "-race":
			name += "-race"
			fallthrough
		case "-tags", "-trimpath":
			build.Args = append(build.Args, setting.Key+"="+setting.Value)
		}
	}
	binary := filepath.Join(e.Root(), "bin", "released", name)
	e.suite.building.Lock()
	defer e.suite.building.Unlock()
	if _, err := os.Stat(binary); err == nil {
		return binary
	}
	// An interrupted build must not pass for a finished one.
	partial := fmt.Sprint(binary, ".", os.Getpid())
	build.Dir, build.Args = e.releasedSource(release), append(build.Args, "-o", partial, "./cmd/linode-ccm")
	_, err = output(build)
	e.Must(err)
	e.Must(os.Rename(partial, binary))
	return binary
}

// InstallReleased applies a release's chart with the given --set values.
// Start runs Env.Binary under its roles and with its arguments.
func (e *Env) InstallReleased(release Release, values ...string) *Install {
	e.t.Helper()
	chart := filepath.Join(e.releasedSource(release), "deploy", "chart")
	return e.install(e.Helm("template", "ccm-linode", chart, "--namespace=kube-system", "--set="+strings.Join(values, ",")))
}
