package manifest

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	kubeyaml "sigs.k8s.io/yaml"
)

const web = `apiVersion: v1
kind: Service
metadata:
  name: web
  annotations:
    a: "1"
spec:
  type: LoadBalancer
  ports:
    - port: 80
`

const webJSON = `{"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web", "annotations": {"a": "1"}},
	"spec": {"type": "LoadBalancer", "ports": [{"port": 80}]}}`

func read(t *testing.T, text string) Contents {
	t.Helper()
	contents, err := Read(strings.NewReader(text))
	require.NoError(t, err)
	return contents
}

func TestEverySpellingReadsAsTheCleanFile(t *testing.T) {
	clean := read(t, web).Services[0].Service
	require.EqualValues(t, 80, clean.Spec.Ports[0].Port)
	for name, c := range map[string]struct {
		text           string
		annotationLine int
	}{
		"BOM":             {"\ufeff" + web, 6},
		"CRLF":            {strings.ReplaceAll(web, "\n", "\r\n"), 6},
		"comments":        {"# Source: chart\n" + web + "# end\n", 7},
		"empty documents": {"---\n---\n# nothing\n---\n" + web + "---\n", 10},
		"other kinds":     {"kind: ConfigMap\ndata: {a: 1}\n---\napiVersion: serving.knative.dev/v1\nkind: Service\n---\njust text\n---\n" + web, 14},
		"JSON":            {webJSON, 1},
		"escaped emoji":   {strings.Replace(webJSON, `"name"`, `"labels": {"note": "\ud83d\ude00"}, "name"`, 1), 1},
		"List":            {`{"kind": "List", "items": [{"kind": "Pod"},` + "\n" + webJSON + "]}", 2},
		"ServiceList":     {`{"kind": "ServiceList", "items": [` + strings.Replace(webJSON, `"apiVersion": "v1", "kind": "Service", `, "", 1) + "]}", 1},
		"merge key":       {strings.Replace(web, "  annotations:\n    a: \"1\"", "  labels: &common {a: \"1\"}\n  annotations: {<<: *common}", 1), 5},
		"SOPS":            {web + "sops: {version: 3.9.0}\n", 6},
		"exported":        {strings.Replace(web, "spec:", "  creationTimestamp: null\n  managedFields: [{time: 2026-01-01T00:00:00Z, fieldsV1: {f:spec: {}}}]\nstatus: {loadBalancer: {}}\nspec:", 1), 6},
		"no manifests":    {"apiVersion: v1\nname: chart\n---\nkind: Host\nspec: {type: LoadBalancer}\n---\nkind: Service\n---\n" + web, 14},
	} {
		t.Run(name, func(t *testing.T) {
			contents := read(t, c.text)
			require.Empty(t, contents.Faults)
			require.Len(t, contents.Services, 1)
			require.Equal(t, clean, contents.Services[0].Service)
			require.Equal(t, c.annotationLine, contents.Services[0].AnnotationLines["a"])
		})
	}
}

func TestAnAnnotationThatIsNoStringIsNamed(t *testing.T) {
	for value, actual := range map[string]string{
		"5": "the number 5", "1.5": "the number 1.5", "true": "the boolean true", "yes": "the boolean yes", "Off": "the boolean Off",
		`{"protocol": "http"}`: "an object", `"5"`: "", "'true'": "", "v2": "", "192.0.2.1": "", "2026-01-01": "", "": "", "|\n      5": "",
	} {
		faults := read(t, strings.Replace(web, `"1"`, value, 1)).Faults
		if actual == "" {
			require.Empty(t, faults, value)
			continue
		}
		require.Len(t, faults, 1, value)
		require.Equal(t, 6, faults[0].Line)
		require.Contains(t, faults[0].Cause, "annotation a is "+actual)
	}
}

func TestABrokenDocumentIsAFaultAndLosesNoEarlierService(t *testing.T) {
	for text, line := range map[string]int{
		"a: b\nc: @d\n": 13,
		strings.Replace(web, "80", `"eighty"`, 1):           21,
		strings.Replace(web, `a: "1"`, "a: x\n    a: y", 1): 18,
	} {
		contents := read(t, web+"---\n"+text)
		require.Len(t, contents.Services, 1)
		require.Len(t, contents.Faults, 1)
		require.Equal(t, line, contents.Faults[0].Line, contents.Faults[0].Cause)
	}
}

func TestWhatTheAPIServerRefusesIsNamedAtItsLine(t *testing.T) {
	for _, c := range []struct{ right, wrong, fault string }{
		{"  ports:", "  loadBalancerSourceRange:\n    - 192.0.2.0/24\n  ports:", "9: spec.loadBalancerSourceRange is an unknown field.* write loadBalancerSourceRanges"},
		{"  ports:", "  LoadBalancerSourceRanges: []\n  ports:", "9: .* write loadBalancerSourceRanges"},
		{"  ports:", "  loadBalancerSourceRanges: 192.0.2.0/24\n  ports:", "9: spec.loadBalancerSourceRanges is text.* write a list"},
		{"  ports:", "  externalTrafficPolicy: local\n  ports:", `9: .*"local".* Cluster, Local`},
		{"  ports:", "  annotations: {}\n  ports:", "9: .* move it to metadata.annotations"},
		{"  ports:", "  nodePort: 30000\n  ports:", "9: .* move it to an entry of spec.ports"},
		{"  ports:", "  type: NodePort\n  ports:", `9: the key "type" is already defined at line 8`},
		{"spec:", "loadBalancerSourceRanges: []\nspec:", "7: .* move it to spec.loadBalancerSourceRanges"},
		{"spec:", "  labels: {version: 1}\nspec:", "7: metadata.labels.version is the number 1.* quotes"},
		{"spec:", "Spec:", "7: .* write spec"},
		{"annotations:", "annotation:", "5: .* write annotations"},
		{"    a:", "  example.com/a:", "6: metadata.example.com/a is an unknown field.* indentation"},
		{"port: 80", "{port: 80, targetport: 8080}", `10: spec.ports\[0\].targetport .* write targetPort`},
		{"port: 80", "{port: 80, protocol: tcp}", "10: .* TCP, UDP"},
		{"port: 80", `port: "80"`, "10: .* whole number"},
		{"type: LoadBalancer", "type: loadbalancer", "8: .* LoadBalancer, ClusterIP"},
		{"  name: web\n", "", "1: metadata.name: Required"},
		{"name: web", "name: Café", `1: metadata.name: Invalid value: "Café"`},
		{"name: web", "name: web\n  namespace: my shop", "1: metadata.namespace: Invalid"},
		{" a:", " example.com/port 80:", "1: metadata.annotations: Invalid"},
		{"kind: Service", "kind: service", "2: .* write kind: Service"},
		{"kind: Service", "kind: Sevrice", "2: .* write kind: Service"},
		{"kind: Service", "kind: svc", "2: .* write kind: Service"},
		{"kind: Service", "Kind: Service", "1: it has no kind"},
		{"kind: Service\n", "", "1: it has no kind"},
		{"apiVersion: v1", "apiVersion: V1", "1: .* write apiVersion: v1"},
		{"apiVersion: v1", "apiVersion: apps/v1", "1: .* write apiVersion: v1"},
		{"apiVersion: v1", "apiVersion: core/v1", "1: .* write apiVersion: v1"},
		{"apiVersion: v1", "apiVersion: networking.k8s.io/v1", "1: .* write apiVersion: v1"},
		{"apiVersion: v1", "apiversion: v1", "1: it has no apiVersion"},
		{web, "apiVersion: v1\nkind: List\nitem: []", "3: .* write items"},
		{web, "apiVersion: v1\nkind: Secret\ntype: kubernetes.io/tls\nstringdata: {}", "4: .* write stringData"},
	} {
		faults := read(t, strings.Replace(web, c.right, c.wrong, 1)).Faults
		require.NotEmpty(t, faults, c.wrong)
		require.Regexp(t, "^"+c.fault, fmt.Sprintf("%d: %s. %s", faults[0].Line, faults[0].Cause, faults[0].Fix))
	}
}

func TestOnlyObjectsAreCounted(t *testing.T) {
	for text, objects := range map[string]int{
		"": 0, "---\n# Source: chart\n": 0, "Error: no such chart": 0, "{apiVersion: v1, kind: List, items: []}": 0,
		"{apiVersion: apps/v1, kind: Deployment}\n---\n" + web: 2,
	} {
		require.Equal(t, objects, read(t, text).Objects, text)
	}
}

func TestInputPastALimitIsRefused(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 40; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	for text, limit := range map[string]string{
		bomb:                                 "aliases",
		"kind: List\nitems: &loop [*loop]\n": "aliases",
		"a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a,", 64) + "]": "64 MiB",
		"[" + strings.Repeat("a,", mostValues) + "]":                                       "lines and list entries",
		strings.Repeat("#", LargestMiB<<20+1):                                              "16 MiB",
	} {
		_, err := Read(strings.NewReader(text))
		require.ErrorContains(t, err, limit)
	}
}

func TestManyAnnotationsAreReadAndRefused(t *testing.T) {
	var many strings.Builder
	for i := range 100_000 {
		fmt.Fprintf(&many, "\n    key-%d: x", i)
	}
	contents := read(t, strings.Replace(web, `a: "1"`, "a: x"+many.String(), 1))
	require.Len(t, contents.Services[0].Annotations, 100_001)
	require.Len(t, contents.Faults, 1)
	require.Contains(t, contents.Faults[0].Cause, "262144 bytes")
}

func TestAServiceIsWhatKubectlWouldSend(t *testing.T) {
	text := strings.Replace(web, "- port: 80", "- &ports {port: 0x50, name: 2026-01-01}\n    - {<<: [*ports], name: web}\n  allocateLoadBalancerNodePorts: no", 1)
	sent, err := kubeyaml.YAMLToJSON([]byte(text))
	require.NoError(t, err)
	contents := read(t, text)
	require.Empty(t, contents.Faults)
	require.JSONEq(t, string(sent), string(contents.Services[0].JSON))
	require.False(t, *contents.Services[0].Spec.AllocateLoadBalancerNodePorts)
}

func TestSecretsAreReadUnlessEncrypted(t *testing.T) {
	const secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: tls}\n"
	contents := read(t, secret+"data: {a: b2xk, b: a2VwdA==}\nstringData: {a: new}\n---\n"+secret+"data: {a: 'ENC[AES256_GCM]'}\n---\n"+
		secret+"type: kubernetes.io/tls\nstringData: {tls.crt: 'ENC[AES256_GCM]'}\nsops: {}\n")
	require.Empty(t, contents.Faults)
	require.Len(t, contents.Secrets, 1)
	require.Equal(t, map[string][]byte{"a": []byte("new"), "b": []byte("kept")}, contents.Secrets[0].Data)
}

func FuzzRead(f *testing.F) {
	for _, seed := range []string{
		web, webJSON, "x: &x {a: b}\n" + strings.Replace(web, `a: "1"`, "<<: [*x, {c: ~}]", 1), "kind: ServiceList\nitems: [{metadata: [], spec: 1}, ~]",
		"kind: List", "kind: &k Service\nmetadata: {name: *k, ? [a]: .inf}\nspec:", "apiVersion: v1\nkind: Secret\nstringData: {a: b}\ndata:",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		contents, _ := Read(strings.NewReader(text))
		for _, service := range contents.Services {
			require.True(t, json.Valid(service.JSON))
			require.Positive(t, service.Line)
			require.Len(t, service.AnnotationLines, len(service.Annotations))
		}
		for _, fault := range contents.Faults {
			require.NotEmpty(t, fault.Cause)
		}
	})
}
