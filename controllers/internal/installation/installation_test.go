package installation

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/mooring-ccm/mooring/cloud"
)

func workloadIn(t *testing.T, namespace, container string) *Workload {
	w := &Workload{Title: "Deployment " + namespace + "/ccm", Namespace: namespace, Name: "ccm", stored: map[source]stored{
		{true, "ccm"}:       {data: map[string]string{"token": "theirs", "region": "north", "TOKEN": "whole"}},
		{true, "closed"}:    {err: errors.New("forbidden")},
		{false, "settings"}: {data: map[string]string{"REGION": "south"}},
	}}
	require.NoError(t, yaml.UnmarshalStrict([]byte(container), &w.container))
	require.NoError(t, yaml.UnmarshalStrict([]byte(`volumes:
- {name: whole, secret: {secretName: ccm}}
- {name: item, secret: {secretName: ccm, items: [{key: token, path: api-token}]}}`), &w.pod))
	return w
}

func variablesWith(defaultFile string) cloud.Variables {
	return cloud.Variables{
		Settings: []string{"REGION"}, Endpoints: []string{"URL"}, Files: []string{"CA"},
		Credentials: []cloud.Credential{{Variable: "TOKEN", FileVariable: "TOKEN_FILE", DefaultFile: defaultFile}},
	}
}

type values = map[string]string

func TestEnvironmentIsWhatTheKubeletWouldGive(t *testing.T) {
	private := filepath.Join(t.TempDir(), "private")
	require.NoError(t, os.WriteFile(private, []byte("mine"), 0o600))
	for name, c := range map[string]struct {
		container string
		own, want values
		note      string
	}{
		"a Secret's key":   {`env: [{name: REGION, valueFrom: {secretKeyRef: {name: ccm, key: region}}}]`, nil, values{"REGION": "north"}, ""},
		"envFrom":          {`envFrom: [{configMapRef: {name: settings}}, {secretRef: {name: ccm}}]`, nil, values{"REGION": "south", "TOKEN": "whole"}, ""},
		"the last mention": {`env: [{name: REGION, value: a}, {name: REGION, value: "$(REGION)b$$(REGION)$(HOME)"}]`, values{"HOME": "/root"}, values{"REGION": "ab$(REGION)$(HOME)"}, ""},
		"the user's wins":  {`env: [{name: REGION, value: a}, {name: TOKEN, value: b}]`, values{"REGION": "x", "TOKEN_FILE": "y"}, values{}, ""},
		"an unnamed one":   {`env: [{name: HTTPS_PROXY, value: a}]`, nil, values{}, ""},
		"a mounted item":   {`{env: [{name: TOKEN_FILE, value: /s/api-token}, {name: TOKEN, value: b}], volumeMounts: [{name: item, mountPath: /s/}]}`, nil, values{"TOKEN": "theirs"}, ""},
		"a subPath":        {`{env: [{name: TOKEN_FILE, value: /s/t}], volumeMounts: [{name: whole, mountPath: /s/t, subPath: token}]}`, nil, values{"TOKEN": "theirs"}, ""},
		"the default file": {`volumeMounts: [{name: whole, mountPath: /nowhere}]`, nil, values{"TOKEN": "theirs"}, ""},
		"the user's file":  {`env: [{name: TOKEN_FILE, value: ` + private + `}]`, nil, values{}, "no Secret volume holds"},
		"a path":           {`env: [{name: CA, value: /ca.pem}]`, nil, values{}, "CA names a file in the pod"},
		"a closed Secret":  {`env: [{name: TOKEN, valueFrom: {secretKeyRef: {name: closed, key: token}}}]`, nil, values{}, "TOKEN cannot be read: forbidden"},
	} {
		t.Run(name, func(t *testing.T) {
			env, err := workloadIn(t, "team", c.container).Environment(t.Context(), variablesWith("/nowhere/token"), func(name string) string { return c.own[name] }, false)
			require.NoError(t, err)
			require.Equal(t, c.want, env.Values)
			require.Equal(t, c.note == "", len(env.Notes) == 0, env.Notes)
			require.Contains(t, fmt.Sprint(env.Notes), c.note)
		})
	}
}

func TestAVariableMayWinOverItsFile(t *testing.T) {
	variables := cloud.Variables{Credentials: []cloud.Credential{{Variable: "TOKEN", FileVariable: "TOKEN_FILE", VariableWins: true}}}
	for plain, want := range map[string]string{"plain": "plain", `""`: "theirs"} {
		workload := workloadIn(t, "team",
			`{env: [{name: TOKEN_FILE, value: /s/token}, {name: TOKEN, value: `+plain+`}], volumeMounts: [{name: whole, mountPath: /s}]}`)
		env, err := workload.Environment(t.Context(), variables, func(string) string { return "" }, false)
		require.NoError(t, err)
		require.Equal(t, values{"TOKEN": want}, env.Values)
	}
}

func TestTheUsersCredentialsNeverMeetATenantsEndpoint(t *testing.T) {
	mounted := filepath.Join(t.TempDir(), "token")
	require.NoError(t, os.WriteFile(mounted, []byte("mine"), 0o600))
	for name, c := range map[string]struct {
		namespace, defaultFile string
		named                  bool
		own                    values
		url, refusal           string
	}{
		"kube-system":             {namespace: "kube-system", own: values{"TOKEN": "mine"}, url: "theirs"},
		"the user's own endpoint": {namespace: "team", own: values{"TOKEN": "mine", "URL": "mine"}},
		"named, with its token":   {namespace: "team", named: true, url: "theirs"},
		"found, with its token":   {namespace: "team", refusal: "--installation=team/ccm if you trust it"},
		"the user's token":        {namespace: "team", named: true, own: values{"TOKEN": "mine"}, refusal: "your TOKEN is never sent"},
		"the user's token file":   {namespace: "team", named: true, own: values{"TOKEN_FILE": "mine"}, refusal: "your TOKEN_FILE is never sent"},
		"the default file":        {namespace: "team", named: true, defaultFile: mounted, refusal: "is never sent"},
	} {
		t.Run(name, func(t *testing.T) {
			w := workloadIn(t, c.namespace, `env: [{name: URL, value: theirs}, {name: TOKEN, value: theirs}]`)
			env, err := w.Environment(t.Context(), variablesWith(c.defaultFile), func(name string) string { return c.own[name] }, c.named)
			require.Equal(t, c.url, env.Values["URL"])
			require.Equal(t, c.refusal == "", err == nil, err)
			require.Contains(t, fmt.Sprint(err), c.refusal)
		})
	}
}

func TestExpansionIsBounded(t *testing.T) {
	w := workloadIn(t, "team", `env: [{name: A, value: x}]`)
	for range 64 {
		w.container.Env = append(w.container.Env, v1.EnvVar{Name: "A", Value: "$(A)$(A)"})
	}
	_, err := w.Expand(t.Context(), "$(A)")
	require.ErrorContains(t, err, "past the limit")
}

func TestFlagsAreReadWithoutBeingSet(t *testing.T) {
	known := pflag.NewFlagSet("", pflag.ContinueOnError)
	tags, on := known.StringSlice("all-tags", nil, ""), known.Bool("on", false, "")
	read := ReadFlags([]string{"--port", "0", "--all_tags=a", "--on", "--all-tags", "b,c", "--new=1", "plan"}, known)
	require.Equal(t, Flags{Values: map[string][]string{"all-tags": {"a", "b,c"}, "on": {"true"}}, Unknown: []string{"--port", "--new"}, Other: []string{"plan"}}, read)
	require.Empty(t, *tags)
	require.False(t, *on)
}
