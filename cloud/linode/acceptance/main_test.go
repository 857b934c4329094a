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

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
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

// customer is an account that is in use, which a simulator plays.
type customer struct {
	*linodetest.Server
	t      *testing.T
	before []any
}

func newCustomer(t *testing.T) *customer {
	t.Parallel()
	c := &customer{Server: newSimulator(t), t: t}
	const otherRun = "mooring-test-00000000"
	c.AddLinode(linodetest.Linode{Label: otherRun + "-1", Tags: []string{otherRun}})
	c.AddVPC(linodetest.VPC{Label: otherRun + "-2"})
	c.MustDo("POST", nodeBalancers, object{"region": linodetest.Region, "tags": []string{"production"}})
	c.before = c.holdings()
	return c
}

func (c *customer) holdings() []any {
	c.CatchUp()
	return []any{c.NodeBalancers(), c.Linodes(), c.Firewalls(), string(c.MustDo("GET", vpcs, nil)), string(c.MustDo("GET", firewalls+"/settings", nil))}
}

// command inherits no variable, so that it can reach nothing but the simulator.
func (c *customer) command(answer string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(c.t.Context(), os.Args[0], args...)
	cmd.Env = []string{asCommand + "=1", "GORACE=atexit_sleep_ms=0", "LINODE_URL=" + c.Start(), "LINODE_API_TOKEN=" + c.Token(), "LINODE_REGION=" + linodetest.Region}
	cmd.Stdin = strings.NewReader(answer)
	return cmd
}

// startUntilACreate returns the command while the reply to its first create of a NodeBalancer is held.
func (c *customer) startUntilACreate() (cmd *exec.Cmd, out io.ReadCloser, held *linodetest.Fault) {
	held = c.InjectN(linodetest.Match{Operation: "POST /nodebalancers"}, linodetest.HoldAfter(), 1)
	cmd = c.command("yes\n")
	out, err := cmd.StdoutPipe()
	require.NoError(c.t, err)
	require.NoError(c.t, cmd.Start())
	<-held.Reached()
	require.NotEqual(c.t, c.before, c.holdings())
	return cmd, out, held
}

func TestNothingIsCreatedWithoutAYes(t *testing.T) {
	c := newCustomer(t)
	for _, answer := range []string{"no\n", "\n", ""} {
		out, err := c.command(answer).CombinedOutput()
		require.Error(t, err)
		assert.Regexp(t, `(?s)common NodeBalancers, at \$0.015 an hour.*costs about \$0\.\d\d.*Type yes.*nothing was created`, string(out))
	}
	for variable, complaint := range map[string]string{
		"LINODE_REGION=":         "set LINODE_REGION",
		"LINODE_API_TOKEN=wrong": "Invalid Token",
		"LINODE_API_TOKEN=" + c.Owner().AddToken("linodes:read_write"): "lacks the scope nodebalancers:read_write",
	} {
		cmd := c.command("yes\n")
		cmd.Env = append(cmd.Env, variable)
		out, err := cmd.CombinedOutput()
		require.Error(t, err)
		assert.Contains(t, string(out), complaint)
	}
	assert.Zero(t, c.Count(linodetest.Match{Writes: true}))
}

func TestARunMarksAllThatItCreatesAndLeavesTheAccountAsItWas(t *testing.T) {
	c := newCustomer(t)
	out, err := c.command(" Yes\n").CombinedOutput()
	require.NoError(t, err, "%s", out)
	assert.Equal(t, c.before, c.holdings())
	assert.NotContains(t, string(out), c.Token())
	assert.Regexp(t, `no +Do filters ignore case`, string(out))
	assert.Regexp(t, `unsettled +Is a restricted user refused.*\n +Set LINODE_RESTRICTED_TOKEN`, string(out))
	assert.Regexp(t, `skipped +The type premium.*\n +Run it with PREMIUM=1`, string(out))

	tag := printedTag(t, strings.NewReader(string(out)))
	for _, collection := range []string{nodeBalancers, linodes, firewalls} {
		creates := c.Requests(linodetest.Match{Operation: "POST " + collection})
		require.NotEmpty(t, creates)
		for _, create := range creates {
			assert.Contains(t, create.Body, `"tags":["`+tag+`"]`)
			assert.NotRegexp(t, "premium|enterprise", create.Body)
		}
	}
}

func TestAnInterruptedRunCleansUp(t *testing.T) {
	c := newCustomer(t)
	cmd, out, held := c.startUntilACreate()
	// An interrupt ends a reader such as tee too, and an impatient user sends another.
	require.NoError(t, cmd.Process.Signal(os.Interrupt))
	require.NoError(t, out.Close())
	c.Inject(linodetest.Match{Operation: "DELETE /linode/instances/{id}"}, linodetest.Before(func(linodetest.Request) {
		assert.NoError(t, cmd.Process.Signal(os.Interrupt))
	}))
	held.Remove()
	require.EqualError(t, cmd.Wait(), "exit status 1")
	assert.Equal(t, c.before, c.holdings())
}

func TestWhatAKilledRunLeftCanBeDeletedByItsTag(t *testing.T) {
	c := newCustomer(t)
	cmd, out, _ := c.startUntilACreate()
	tag := printedTag(t, out)
	require.NoError(t, cmd.Process.Kill())
	require.Error(t, cmd.Wait())

	require.Error(t, c.command("", "--clean=production").Run())
	require.NoError(t, c.command("", "--clean="+tag).Run())
	assert.Equal(t, c.before, c.holdings())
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
