package linode_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/mooring-ccm/mooring/cloud/linode/linodetest"
)

// storedCase is a Service whose stored state is kept for each release.
type storedCase struct {
	name  string
	inVPC bool
	// arrange makes the Service, and whatever was there before the release saw it.
	arrange func(*cluster) *service
	// byHand is set if no controller created the NodeBalancer, and usersFirewalls counts those that outlive it.
	byHand         bool
	usersFirewalls int
}

func storedCases() []storedCase {
	const allowOffice = `{"allowList": {"ipv4": ["` + office + `"]}}`
	return []storedCase{
		{name: "plain", arrange: func(c *cluster) *service {
			return c.add("web", 80, 443).serve(v1.ProtocolUDP, 53).set("tags", "blue").set("node-selector", "!spare")
		}},
		{name: "https", arrange: func(c *cluster) *service { return c.add("web", 443).set("port-443", terminatesTLS) }},
		{name: "source-ranges", arrange: func(c *cluster) *service { return c.add("web", 80).allow(office, "2001:db8::/32") }},
		{name: "firewall-id", usersFirewalls: 1, arrange: func(c *cluster) *service {
			return c.add("web", 80).set("firewall-id", c.addFirewall("users"))
		}},
		{name: "adopted", arrange: func(c *cluster) *service {
			balancer := c.addBalancer("ccm-0123456789ab", c.addFirewall("ccm-0123456789ab"))
			return c.add("web", 80).set("firewall-acl", allowOffice).show(balancer)
		}},
		{name: "nodebalancer-id", byHand: true, arrange: func(c *cluster) *service {
			return c.add("web", 80).set("nodebalancer-id", c.addBalancer("by-hand", 0).ID)
		}},
		{name: "vpc", inVPC: true, arrange: func(c *cluster) *service { return c.add("web", 80) }},
	}
}

// TestWhatReleasesStoredIsKept puts back what each release wrote to the API and to the Service, and starts on that.
// To add a release, run this test at its commit with MOORING_STORE_AS set to the commit's name. Never edit a fixture.
func TestWhatReleasesStoredIsKept(t *testing.T) {
	for _, stored := range storedCases() {
		if release := os.Getenv("MOORING_STORE_AS"); release != "" {
			inCluster(t, stored.inVPC, func(c *cluster) { stored.record(c, release) })
		}
	}
	releases, err := os.ReadDir(filepath.Join("testdata", "stored"))
	require.NoError(t, err)
	require.NotEmpty(t, releases)
	for _, release := range releases {
		for _, stored := range storedCases() {
			t.Run(release.Name()+"/"+stored.name, func(t *testing.T) {
				inCluster(t, stored.inVPC, func(c *cluster) {
					s := stored.restore(c, release.Name())
					checkUpgrade(c, s)
					stored.checkDeletion(c, s)
				})
			})
		}
	}
}

func (sc storedCase) file(release string) string {
	return filepath.Join("testdata", "stored", release, sc.name+".txt")
}

func (sc storedCase) record(c *cluster, release string) {
	s := sc.arrange(c)
	c.step("create", edited, s)
	var text strings.Builder
	for _, write := range c.sim.Requests(linodetest.Match{Writes: true}) {
		text.WriteString(describeCall(write) + "\n")
	}
	status, err := json.Marshal(s.Status.LoadBalancer)
	require.NoError(c.t, err)
	text.WriteString("record " + s.record + "\nstatus " + string(status) + "\n")
	require.NoError(c.t, os.MkdirAll(filepath.Dir(sc.file(release)), 0o750))
	require.NoError(c.t, os.WriteFile(sc.file(release), []byte(c.names.hide(text.String())), 0o600))
}

func (sc storedCase) restore(c *cluster, release string) *service {
	s := sc.arrange(c)
	text, err := os.ReadFile(sc.file(release))
	require.NoError(c.t, err)
	// The first releases' fixtures were made in a region that has no VPCs.
	for line := range strings.Lines(strings.ReplaceAll(string(text), linodetest.RegionWithoutVPCs, linodetest.Region)) {
		switch word, rest, _ := strings.Cut(c.names.reveal(strings.TrimSpace(line)), " "); word {
		case "record":
			s.record = rest
		case "status":
			require.NoError(c.t, json.Unmarshal([]byte(rest), &s.Status.LoadBalancer))
		default:
			path, body, _ := strings.Cut(rest, " ")
			c.sim.MustDo(word, path, body)
		}
	}
	// The record's times must lie in the past.
	time.Sleep(time.Hour)
	return s
}

// checkUpgrade allows a new release to add tags and fields of the record, and nothing else.
func checkUpgrade(c *cluster, s *service) {
	t, before, firewalls := c.t, c.sim.NodeBalancers(), c.sim.Firewalls()
	record, status := decodeRecord(t, s.record), s.Status.DeepCopy()
	// The tags on the NodeBalancer say what this field said.
	delete(record, "named")
	c.step("upgrade", started, s)
	c.step("sync", edited, s)

	assert.NotContains(t, c.transcript.String(), "problem of")
	assert.Equal(t, *status, s.Status)
	assert.Subset(t, decodeRecord(t, s.record), record)
	assert.Equal(t, firewalls, c.sim.Firewalls())
	for _, write := range c.sim.Requests(linodetest.Match{Writes: true}) {
		assert.Equal(t, "PUT /nodebalancers/{id}", write.Operation)
	}
	after := c.sim.NodeBalancers()
	require.Len(t, after, 1)
	assert.Equal(t, before[0].Label, after[0].Label)
	assert.Equal(t, before[0].Configs, after[0].Configs)
	assert.Subset(t, after[0].Tags, before[0].Tags)
}

// checkDeletion shows that what a release created still counts as the controller's own.
func (sc storedCase) checkDeletion(c *cluster, s *service) {
	if sc.byHand {
		return
	}
	c.remove("delete", s)
	assert.Empty(c.t, c.sim.NodeBalancers())
	assert.Len(c.t, c.sim.Firewalls(), sc.usersFirewalls)
}

func decodeRecord(t *testing.T, record string) (fields map[string]any) {
	require.NoError(t, json.Unmarshal([]byte(record), &fields))
	return fields
}
