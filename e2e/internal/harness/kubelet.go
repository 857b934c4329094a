package harness

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// StartAsPod is Start, with the token and the region coming only as a kubelet would
// bring them: from the pod's variables and Secret volumes, which lie under a directory of their own.
func (in *Install) StartAsPod(args ...string) *CCM {
	e := in.env
	e.t.Helper()
	in.SyncVolumes()
	vars := maps.Clone(e.Vars)
	for _, name := range []string{"LINODE_API_TOKEN", "LINODE_API_TOKEN_FILE", "LINODE_REGION"} {
		delete(vars, name)
	}
	started := *in
	started.Pod = *in.Pod.DeepCopy()
	started.Pod.Containers[0].Args = in.resolvePod(vars, in.volumeRoot)
	return started.start(slices.Concat(e.Args, args), vars)
}

// resolvePod adds the container's variables to vars, with their paths under root, and returns its expanded arguments.
func (in *Install) resolvePod(vars map[string]string, root string) (args []string) {
	in.env.t.Helper()
	container := in.Pod.Containers[0]
	for _, variable := range container.Env {
		switch {
		case variable.ValueFrom != nil && variable.ValueFrom.FieldRef != nil && variable.ValueFrom.FieldRef.FieldPath == "status.podIP":
			vars[variable.Name] = "127.0.0.1"
		case variable.ValueFrom != nil && in.lacksOptional(variable.ValueFrom.SecretKeyRef):
		case variable.ValueFrom != nil:
			vars[variable.Name] = in.secretKey(variable.ValueFrom.SecretKeyRef.Name, variable.ValueFrom.SecretKeyRef.Key)
		case filepath.IsAbs(variable.Value):
			vars[variable.Name] = filepath.Join(root, variable.Value)
		default:
			vars[variable.Name] = expand(variable.Value, vars)
		}
	}
	for _, arg := range container.Args {
		args = append(args, expand(arg, vars))
	}
	return args
}

// SyncVolumes writes the pod's Secret volumes afresh, each file in one step.
func (in *Install) SyncVolumes() {
	e := in.env
	e.t.Helper()
	if in.volumeRoot == "" {
		in.volumeRoot = in.kubeconfig + "-volumes"
	}
	for _, mount := range in.Pod.Containers[0].VolumeMounts {
		for _, volume := range in.Pod.Volumes {
			if volume.Name != mount.Name || volume.Secret == nil {
				continue
			}
			for _, item := range volume.Secret.Items {
				path := filepath.Join(in.volumeRoot, mount.MountPath, item.Path)
				e.Must(os.MkdirAll(filepath.Dir(path), 0o700))
				e.Must(os.WriteFile(path+".new", []byte(in.secretKey(volume.Secret.SecretName, item.Key)), 0o600))
				e.Must(os.Rename(path+".new", path))
			}
		}
	}
}

func (in *Install) secretKey(name, key string) string {
	e := in.env
	e.t.Helper()
	secret, err := e.Kube.CoreV1().Secrets(in.Workload.GetNamespace()).Get(e.Ctx, name, metav1.GetOptions{})
	e.Must(err)
	value, found := secret.Data[key]
	if !found {
		e.t.Fatalf("Secret %s has no key %s", name, key)
	}
	return string(value)
}

func (in *Install) lacksOptional(ref *corev1.SecretKeySelector) bool {
	if ref.Optional == nil || !*ref.Optional {
		return false
	}
	secret, err := in.env.Kube.CoreV1().Secrets(in.Workload.GetNamespace()).Get(in.env.Ctx, ref.Name, metav1.GetOptions{})
	return err != nil || secret.Data[ref.Key] == nil
}

var reference = regexp.MustCompile(`\$\$|\$\([^)]*\)`)

// expand follows the kubelet: $$ is a dollar, and $(NAME) is that variable if there is one.
func expand(text string, vars map[string]string) string {
	return reference.ReplaceAllStringFunc(text, func(match string) string {
		if match == "$$" {
			return "$"
		}
		if value, found := vars[strings.Trim(match, "$()")]; found {
			return value
		}
		return match
	})
}
