package harness

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// PublicPortsKey is the annotation that names the ports of a restricted Service that anyone may reach.
const PublicPortsKey = "mooring-ccm.github.io/public-ports"

// PublicPorts sets that annotation, as to "53/udp".
func PublicPorts(ports string) ServiceOption {
	return func(service *corev1.Service) {
		metav1.SetMetaDataAnnotation(&service.ObjectMeta, PublicPortsKey, ports)
	}
}
