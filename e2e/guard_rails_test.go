package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"

	h "github.com/mooring-ccm/mooring/e2e/internal/harness"
)

// applicant writes Services as a user would, and keeps what the API server objects to.
type applicant struct {
	e        *h.Env
	kube     kubernetes.Interface
	warnings []string
}

func newApplicant(t *testing.T, e *h.Env) *applicant {
	t.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", e.Kubeconfig())
	require.NoError(t, err)
	a := &applicant{e: e}
	config.WarningHandler, config.QPS = a, -1
	a.kube = kubernetes.NewForConfigOrDie(config)
	// The next scenario gets this control plane, where a policy outlives its deletion for a moment.
	t.Cleanup(func() {
		e.Kubectl("delete", "validatingadmissionpolicybindings", "--all")
		e.Until("the policies are out of force", func() bool { return a.try(draft("default", h.Annotated("nodebalancer-type", "gold"))) == "" })
	})
	return a
}

func (a *applicant) HandleWarningHeader(_ int, _, text string) { a.warnings = append(a.warnings, text) }

// try creates the Service, or updates one that exists, in a dry run. It returns each warning or refusal.
func (a *applicant) try(service *corev1.Service) string {
	a.warnings = nil
	services, dry := a.kube.CoreV1().Services(service.Namespace), []string{metav1.DryRunAll}
	var err error
	if service.UID == "" {
		_, err = services.Create(a.e.Ctx, service, metav1.CreateOptions{DryRun: dry})
	} else {
		service.ResourceVersion = ""
		_, err = services.Update(a.e.Ctx, service, metav1.UpdateOptions{DryRun: dry})
	}
	if err != nil {
		return "refused: " + err.Error()
	}
	return strings.Join(a.warnings, "\n")
}

func draft(namespace string, options ...h.ServiceOption) *corev1.Service {
	return edited(&corev1.Service{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Service"}, ObjectMeta: metav1.ObjectMeta{Name: "draft", Namespace: namespace},
		Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer, Ports: []corev1.ServicePort{{Port: 80}}},
	}, options...)
}

func edited(service *corev1.Service, options ...h.ServiceOption) *corev1.Service {
	service = service.DeepCopy()
	for _, option := range options {
		option(service)
	}
	return service
}

func withKey(key, value string) h.ServiceOption {
	return func(service *corev1.Service) { metav1.SetMetaDataAnnotation(&service.ObjectMeta, key, value) }
}

func TestAdmissionPolicyNeverObjectsToWhatValidateAccepts(t *testing.T) {
	e := newEnv(t)
	user := newApplicant(t, e)
	e.Install("admissionPolicy.enabled=true", "excludeNamespaces=kube-public")
	typo := h.Annotated("throtle", "5")
	e.Until("the policy is in force", func() bool { return user.try(draft("default", typo)) != "" })

	var table struct{ Keys map[string]any }
	data, err := os.ReadFile(suite.Path("deploy/chart/annotations.yaml"))
	require.NoError(t, err)
	require.NoError(t, yaml.Unmarshal(data, &table))
	// Each Service gives one value to every key, and each finding and warning names its key.
	var manifests []string
	objections := map[string]string{}
	for i, value := range []string{
		" \n", "HTTP,", "Yes\n", "v2", "none", "ring_hash", "premİum", "enterprise", "vip", "0", "+02", "30 ,", "31", "3600", "65536", "-1", "5s",
		"192.0.2.1/32", "192.0.2.256", "10.0.0.0/8", "2001:DB8::/32", "{0A0A0A0A-0000-4000-8000-000000000001}", "red, blue,", "Mooring-allow:shop",
		"pool in (a, b)", `{"allowList": {"ipv4": ["192.0.2.1"]}}`,
	} {
		service := draft("default", h.Annotated("port-080", `{"protocol": "http"}`))
		for key := range table.Keys {
			h.Annotated(key, value)(service)
		}
		service.Name = fmt.Sprint("draft-", i)
		manifest, err := yaml.Marshal(service)
		require.NoError(t, err)
		manifests, objections[service.Name] = append(manifests, string(manifest)), user.try(service)
	}
	file := filepath.Join(t.TempDir(), "services.yaml")
	require.NoError(t, os.WriteFile(file, []byte(strings.Join(manifests, "---\n")), 0o600))
	findings, _ := e.Exec("validate", "-f", file)
	objected := 0
	for name, text := range objections {
		for _, match := range regexp.MustCompile(`([a-z0-9-]+) (has a bad value|is not a known key)`).FindAllStringSubmatch(text, -1) {
			assert.Contains(t, findings, fmt.Sprintf("Service default/%s: %s is ", name, match[1]))
			objected++
		}
		assert.NotContains(t, text, "refused")
	}
	assert.Empty(t, objections["draft-0"])
	assert.Greater(t, objected, 500)

	for says, option := range map[string]h.ServiceOption{
		"throtle is not a known key":                         typo,
		"protocol has no effect: use default-protocol":       h.Annotated("protocol", "http"),
		"check-attempts has a bad value (allowed: 1 to 30)":  h.Annotated("check-attempts", "31"),
		"check-timeout has a bad value":                      h.Annotated("check-timeout", "soon"),
		"preserve has a bad value (allowed: true, false)":    h.Annotated("Preserve", "ture"),
		"tags has a bad value":                               h.Annotated("tags", "team, mooring-allow:shop"),
		"linode-load-balancer-preserve has the wrong prefix": withKey("service.beta.kubernetes.io/linode-load-balancer-preserve", "true"),
	} {
		assert.Contains(t, user.try(draft("default", option)), says)
	}
	for why, service := range map[string]*corev1.Service{
		"no annotation":     draft("default"),
		"another namespace": draft("kube-public", typo),
		"another type":      draft("default", typo, func(s *corev1.Service) { s.Spec.Type = corev1.ServiceTypeNodePort }),
		"another class":     draft("default", typo, func(s *corev1.Service) { s.Spec.LoadBalancerClass = new("example.com/other") }),
		"another cloud":     draft("default", withKey("service.beta.kubernetes.io/aws-load-balancer-type", "nlb")),
	} {
		assert.Empty(t, user.try(service), why)
	}
}

func TestPlatformTeamsGuide(t *testing.T) {
	page, err := os.ReadFile(suite.Path("docs/guides/platform-teams.md"))
	require.NoError(t, err)
	blocks := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(string(page), -1)
	require.Len(t, blocks, 3)
	values, quota, incident := blocks[0][1], blocks[1][1], blocks[2][1]

	e := newEnv(t)
	user := newApplicant(t, e)
	worker := e.AddWorker("worker")
	for _, namespace := range []string{"shop", "payments", "platform"} {
		e.AddNamespace(namespace)
	}
	old := e.AddService("old", h.Annotated("throtle", "5"), h.Annotated("backend-vpc-name", "prod"))
	sleeper := e.AddService("sleeper", h.Annotated("firewall-id", "7"), func(s *corev1.Service) { s.Spec.Type = corev1.ServiceTypeNodePort })
	own := e.AddService("own", h.InNamespace("shop"), h.Annotated("throttle", "3"), h.SourceRanges(strangerIP+"/32"))
	ccm := e.InstallValues(values).Start()
	premium := h.Annotated("nodebalancer-type", "Premium")
	e.Until("both policies are in force", func() bool {
		return user.try(draft("shop", premium)) != "" && user.try(draft("shop", h.Annotated("throtle", "5"))) != ""
	})

	// Defaults, and the controller's own writes to a Service with an old fault.
	web := e.AddService("web", h.InNamespace("shop"))
	for service, want := range map[*corev1.Service][]any{web: {10, true, false}, old: {10, true, false}, own: {3, false, true}} {
		nb := e.WaitBackends(service, worker.PrivateIPv4)
		assert.Equal(t, want, []any{nb.ClientConnThrottle, e.Admits(nb, "TCP", "192.0.2.1", 80), e.Admits(nb, "TCP", strangerIP, 80)}, service.Name)
	}
	reserved := e.Sim.AddReservedIP("")
	asking := func(s *corev1.Service) { s.Spec.LoadBalancerIP = reserved }
	tenant := e.AddService("asking", h.InNamespace("payments"), asking)
	e.WaitWarning(tenant, "LoadBalancerIPIgnored", "existingResourceNamespaces")
	assert.NotEqual(t, reserved, e.WaitIngress(tenant).IP)
	assert.Equal(t, reserved, e.WaitIngress(e.AddService("asking", h.InNamespace("platform"), asking)).IP)
	plan, _ := e.Exec("plan", "--kubeconfig="+e.Kubeconfig(), "--namespace=shop", "web", "--service-default=throttle=15")
	assert.Contains(t, plan, "throttle 10 -> 15")
	assert.Contains(t, plan, "  Note: throttle=15 comes from --service-default.")
	e.WaitCondition(web, h.InSync, true)
	plan, _ = e.Exec("plan", "--kubeconfig="+e.Kubeconfig(), "--namespace=shop")
	assert.Contains(t, plan, "Note: throttle=10 comes from --service-default, for Service shop/web.", "with the installation's own flags")
	token := e.Vars["LINODE_API_TOKEN"]
	e.UseToken(e.Sim.Owner().AddToken("linodes:read_only", "nodebalancers:read_write"))
	diagnosis, _ := e.Exec("doctor", "--kubeconfig="+e.Kubeconfig(), "--namespace=shop", "web")
	assert.Contains(t, diagnosis, "lacks the scope firewall:read_write, which is needed to manage", "a default firewall needs it too")
	e.UseToken(token)

	// Mistakes and limits.
	_, printed, _ := strings.Cut(string(page), "\n... ")
	printed, _, _ = strings.Cut(printed, "\n")
	assert.Regexp(t, "^refused: .*"+regexp.QuoteMeta(printed), user.try(edited(e.Service(web), h.Annotated("check-type", "htp"))))
	assert.Empty(t, user.try(edited(e.Service(old), h.Annotated("throttle", "1"))), "an edit that leaves old faults as they were")
	assert.Contains(t, user.try(edited(e.Service(old), h.Annotated("throtle", "6"))), "refused")
	assert.Contains(t, user.try(draft("platform", premium)), "admissionPolicy.premiumNamespaces")
	assert.Empty(t, user.try(draft("payments", premium)))
	assert.Empty(t, user.try(draft("shop", h.Annotated("nodebalancer-type", "Common,"), h.Annotated("nodebalancer-id", "0"))))
	for _, option := range []h.ServiceOption{
		h.Annotated("NodeBalancer-ID", "7"), h.Annotated("reserved-ipv4", "192.0.2.1"), h.Annotated("ta\u212ae-over-from", string(web.UID)),
	} {
		assert.Contains(t, user.try(draft("payments", option)), "admissionPolicy.existingResourceNamespaces")
		assert.Empty(t, user.try(draft("platform", option)))
	}
	assert.Contains(t, user.try(edited(sleeper, func(s *corev1.Service) { s.Spec.Type = corev1.ServiceTypeLoadBalancer })), "with firewall-id")
	e.DeleteService(old)
	e.WaitServiceGone(old)

	// The quota. Its controller would write this status.
	applied, err := e.Kube.CoreV1().ResourceQuotas("shop").Get(e.Ctx, e.Apply(quota)[0].GetName(), metav1.GetOptions{})
	require.NoError(t, err)
	applied.Status = corev1.ResourceQuotaStatus{Hard: applied.Spec.Hard, Used: corev1.ResourceList{corev1.ResourceServicesLoadBalancers: resource.MustParse("2")}}
	_, err = e.Kube.CoreV1().ResourceQuotas("shop").UpdateStatus(e.Ctx, applied, metav1.UpdateOptions{})
	require.NoError(t, err)
	e.Until("a third Service is refused", func() bool { return strings.Contains(user.try(draft("shop")), "exceeded quota") })

	// The incident.
	ccm.Stop()
	e.Sim.ResetLog()
	e.InstallValues(incident).Start()
	e.UpdateService(web, h.Annotated("paused", "false"), h.Annotated("throttle", "1"))
	e.DeleteService(own)
	for _, service := range []*corev1.Service{web, own, e.AddService("new", h.Annotated("paused", "false"))} {
		e.WaitCondition(service, h.InSync, false, "--service-default")
	}
	assert.Empty(t, e.Sim.Requests(anyWrite))

	output, code := e.Exec("--service-default=nodebalancer-id=7", "--service-default=throtle=5")
	assert.NotZero(t, code)
	assert.Contains(t, output, "cannot be a default")
	assert.Contains(t, output, "did you mean throttle?")
}
