package rollout

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// preStop is how long a container goes on running once its pod is told to stop.
type preStop struct {
	container string
	least     time.Duration
	// mayBeLonger is set if the hook does more than sleep.
	mayBeLonger bool
}

// preStopsOf returns those of the containers that answer a Service's ports.
// Where none declares such a port, it gives the pod the benefit of the doubt, and returns its longest.
func preStopsOf(pod v1.PodSpec, service *v1.Service) []preStop {
	var all, serving []preStop
	for _, container := range pod.Containers {
		all = append(all, preStopOf(container))
		if answers(container, service) {
			serving = append(serving, preStopOf(container))
		}
	}
	if len(serving) > 0 || len(all) == 0 {
		return serving
	}
	longest := all[0]
	for _, other := range all[1:] {
		if other.least > longest.least || other.least == longest.least && other.mayBeLonger {
			longest = other
		}
	}
	return []preStop{longest}
}

func answers(container v1.Container, service *v1.Service) bool {
	return slices.ContainsFunc(container.Ports, func(declared v1.ContainerPort) bool {
		byNumber, byName := intstr.FromInt32(declared.ContainerPort), intstr.FromString(declared.Name)
		return slices.ContainsFunc(service.Spec.Ports, func(port v1.ServicePort) bool {
			return port.TargetPort == byNumber || port.TargetPort == byName
		})
	})
}

func preStopOf(container v1.Container) preStop {
	found := preStop{container: container.Name}
	if container.Lifecycle == nil || container.Lifecycle.PreStop == nil {
		return found
	}
	switch hook := container.Lifecycle.PreStop; {
	case hook.Sleep != nil:
		found.least = time.Duration(hook.Sleep.Seconds) * time.Second
	case hook.Exec != nil:
		found.least, found.mayBeLonger = sleepIn(hook.Exec.Command)
	default:
		found.mayBeLonger = true
	}
	return found
}

var leadingSleep = regexp.MustCompile(`(?s)^(?:\S*/)?sleep +([\d.]+)([smh]?) *(?:$|(?:;|&&|\n)(.*))`)

// sleepIn reads a command, or a shell's script, that begins by sleeping. After any other, the server may be gone already.
func sleepIn(command []string) (length time.Duration, doesMore bool) {
	if len(command) == 3 && strings.HasSuffix(path.Base(command[0]), "sh") && command[1] == "-c" {
		command = command[2:]
	}
	match := leadingSleep.FindStringSubmatch(strings.TrimSpace(strings.Join(command, " ")))
	if match == nil {
		return 0, true
	}
	length, err := time.ParseDuration(match[1] + cmp.Or(match[2], "s"))
	return length, err != nil || strings.TrimSpace(match[3]) != ""
}
