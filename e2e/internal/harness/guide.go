package harness

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

// Guide follows a page of docs/guides as a reader would. The scenario must run each of its sh blocks, in order,
// except those under a comment that starts "Not run here". A yaml block whose first line is "# NAME" is that file.
type Guide struct {
	env      *Env
	page     string
	commands []string
}

var (
	fencedBlock = regexp.MustCompile("(?ms)(<!-- Not run here: [^\n]*\n)?^( *)```(\\w+)\n(.*?)^ *```$")
	fileName    = regexp.MustCompile(`^# (\S+\.yaml)\n`)
)

// Guide reads a page, replaces its placeholders, given as pairs of old and new, and saves its files.
func (e *Env) Guide(page string, placeholders ...string) *Guide {
	e.t.Helper()
	text, err := os.ReadFile(e.suite.Path("docs/guides/" + page))
	e.Must(err)
	g := &Guide{env: e, page: page}
	for _, match := range fencedBlock.FindAllStringSubmatch(string(text), -1) {
		notRun, indent, language := match[1] != "", match[2], match[3]
		body := regexp.MustCompile("(?m)^"+indent).ReplaceAllString(match[4], "")
		for i := 0; i < len(placeholders); i += 2 {
			// A word that is assigned to, or names a column, is no placeholder.
			body = regexp.MustCompile(`\b`+placeholders[i]+`\b([^=:])`).ReplaceAllString(body, placeholders[i+1]+"${1}")
		}
		if name := fileName.FindStringSubmatch(body); language == "yaml" && name != nil {
			e.SaveFile(filepath.Base(name[1]), body)
		} else if language == "sh" && !notRun {
			g.commands = append(g.commands, body)
		}
	}
	e.t.Cleanup(func() {
		if len(g.commands) > 0 && !e.t.Failed() {
			e.t.Errorf("the scenario did not run these commands of %s: %q", page, g.commands)
		}
	})
	return g
}

// MoveTo runs the page's further commands on another cluster.
func (g *Guide) MoveTo(e *Env) { g.env = e }

// SkipRest lets the scenario end without running the page's further commands.
func (g *Guide) SkipRest() { g.commands = nil }

// Next runs the page's next block of commands, which must succeed, and returns its standard output.
func (g *Guide) Next() string {
	e := g.env
	e.t.Helper()
	if len(g.commands) == 0 {
		e.t.Fatalf("%s has no more commands", g.page)
	}
	script := g.commands[0]
	g.commands = g.commands[1:]
	return e.Shell(script)
}

// Shell runs commands as the administrator, with linode-ccm and the tools on PATH and the binary's variables set.
// Their directory holds deploy/ and the saved files.
func (e *Env) Shell(script string) string {
	e.t.Helper()
	cmd := exec.Command("bash", "-euo", "pipefail", "-c", script)
	cmd.Dir = e.workDir()
	path := []string{filepath.Dir(e.Binary), e.suite.Path(".tools/bin"), os.Getenv("PATH")}
	cmd.Env = append(e.command(e.Vars, nil).Env, "HOME="+e.dir, "KUBECONFIG="+e.Kubeconfig(), "PATH="+strings.Join(path, ":"))
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		e.t.Fatalf("%s: %v\n%s%s", script, err, out, stderr.String())
	}
	return string(out)
}

// SaveFile writes a file where Shell runs.
func (e *Env) SaveFile(name, content string) {
	e.t.Helper()
	e.Must(os.WriteFile(filepath.Join(e.workDir(), name), []byte(content), 0o600))
}

// SavedFile reads a file from where Shell runs.
func (e *Env) SavedFile(name string) []byte {
	e.t.Helper()
	content, err := os.ReadFile(filepath.Join(e.workDir(), name))
	e.Must(err)
	return content
}

func (e *Env) workDir() string {
	e.t.Helper()
	dir := filepath.Join(e.dir, "work")
	if os.Mkdir(dir, 0o700) == nil {
		e.Must(os.Symlink(e.suite.Path("deploy"), filepath.Join(dir, "deploy")))
	}
	return dir
}
