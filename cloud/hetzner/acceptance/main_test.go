package main

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/mooring-ccm/mooring/cloud/cloudtest/simulator"
	"github.com/mooring-ccm/mooring/cloud/hetzner/hetznertest"
)

// asCommand makes the test binary the command, so that tests can run it as a user does.
const asCommand = "ACCEPTANCE_TEST_AS_COMMAND"

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		main()
		return
	}
	m.Run()
}

// customer is a project that is in use, which a simulator plays.
type customer struct {
	*hetznertest.Simulator
	t      *testing.T
	before []any
}

func newCustomer(t *testing.T) *customer {
	t.Parallel()
	c := &customer{Simulator: newSimulator(t), t: t}
	const otherRun = "mooring-test-00000000"
	c.AddServer(hetznertest.Server{Name: otherRun + "-1", Labels: map[string]string{tagLabel: otherRun}})
	c.MustDo("POST", balancers, object{"name": "production", "load_balancer_type": "lb11", "location": "fsn1"})
	c.before = holdings(c.Simulator)
	return c
}

// command inherits no variable, so that it can reach nothing but the simulator.
func (c *customer) command(answer string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(c.t.Context(), os.Args[0], args...)
	cmd.Env = []string{asCommand + "=1", "GORACE=atexit_sleep_ms=0", "HCLOUD_ENDPOINT=" + c.Endpoint(),
		"HCLOUD_TOKEN=" + c.Token(), "HCLOUD_LOCATION=" + hetznertest.Location, "ROBOT_ENDPOINT=" + c.Robot.Start()}
	cmd.Stdin = strings.NewReader(answer)
	return cmd
}

func TestNothingIsCreatedWithoutAYes(t *testing.T) {
	c := newCustomer(t)
	out, err := c.command("no\n").CombinedOutput()
	require.Error(t, err)
	assert.Regexp(t, `(?s)load balancers of the type lb11, at 0.0143.*costs about\s0\.\d\d.*Type yes.*nothing was created`, string(out))
	for variable, complaint := range map[string]string{
		"HCLOUD_LOCATION=":        "set HCLOUD_LOCATION",
		"HCLOUD_LOCATION=moon":    "check HCLOUD_LOCATION",
		"HCLOUD_TOKEN=wrong":      "HCLOUD_TOKEN cannot be used",
		"HCLOUD_SERVER_TYPE=huge": "set HCLOUD_SERVER_TYPE",
	} {
		cmd := c.command("yes\n")
		cmd.Env = append(cmd.Env, variable)
		out, err := cmd.CombinedOutput()
		require.Error(t, err)
		assert.Contains(t, string(out), complaint)
	}
	assert.Zero(t, c.Count(simulator.Match{Writes: true}))
}

func TestARunLeavesTheProjectAsItWas(t *testing.T) {
	c := newCustomer(t)
	out, err := c.command("yes\n").CombinedOutput()
	require.NoError(t, err, "%s", out)
	assert.Equal(t, c.before, holdings(c.Simulator))
	assert.NotContains(t, string(out), c.Token())
	assert.Regexp(t, `no +Does a list lack its total`, string(out))
	assert.Regexp(t, `unsettled +May two actions.*\n +The action ended too soon`, string(out))
	assert.Regexp(t, `skipped +Robot lists.*\n +Set ROBOT_USER`, string(out))
}

func TestWhatAKilledRunLeftCanBeDeletedByItsTag(t *testing.T) {
	c := newCustomer(t)
	held := c.InjectN(simulator.Match{Operation: "POST " + balancers, Where: func(r simulator.Request) bool {
		return strings.Contains(r.Body, "use_private_ip")
	}}, simulator.HoldAfter(), 1)
	cmd := c.command("yes\n")
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	tag := printedTag(t, out)
	<-held.Reached()
	require.NoError(t, cmd.Process.Kill())
	require.Error(t, cmd.Wait())
	require.NotEqual(t, c.before, holdings(c.Simulator))

	// Someone's own network has a name like the run's, but not its label.
	lookalike := c.AddNetwork(hetznertest.Network{Name: tag + "-mine"})
	require.Error(t, c.command("", "--clean=production").Run())
	require.NoError(t, c.command("", "--clean="+tag).Run())
	require.Equal(t, []hetznertest.Network{lookalike}, c.Networks())
	assert.Equal(t, c.before[:4], holdings(c.Simulator)[:4])
}

func printedTag(t *testing.T, out io.Reader) string {
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if match := regexp.MustCompile(`CLEAN=(\S+)`).FindStringSubmatch(lines.Text()); match != nil {
			return match[1]
		}
	}
	require.Fail(t, "the run did not print its tag")
	return ""
}
