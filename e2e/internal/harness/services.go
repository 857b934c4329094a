package harness

import (
	"fmt"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
)

// The conditions that the binary keeps on a Service.
const (
	Guarded  = "NodePortsGuarded"
	Claimed  = "LoadBalancerClaimed"
	InSync   = "LoadBalancerInSync"
	Recorded = "LoadBalancerRecorded"
)

// ServiceOption changes a Service before it is created or updated.
type ServiceOption func(*corev1.Service)

// Ports replaces the Service's ports with TCP ones. A port that it has already keeps its nodePort.
func Ports(numbers ...int32) ServiceOption {
	return func(service *corev1.Service) {
		nodePorts := map[int32]int32{}
		for _, port := range service.Spec.Ports {
			nodePorts[port.Port] = port.NodePort
		}
		service.Spec.Ports = nil
		for _, number := range numbers {
			service.Spec.Ports = append(service.Spec.Ports,
				corev1.ServicePort{Name: "tcp-" + strconv.Itoa(int(number)), Port: number, NodePort: nodePorts[number]})
		}
	}
}

// Annotated sets one of Linode's Service annotations, named without its prefix.
func Annotated(key, value string) ServiceOption {
	return func(service *corev1.Service) {
		metav1.SetMetaDataAnnotation(&service.ObjectMeta, "service.beta.kubernetes.io/linode-loadbalancer-"+key, value)
	}
}

// InNamespace puts a new Service in a namespace, which is made if need be.
func InNamespace(namespace string) ServiceOption {
	return func(service *corev1.Service) { service.Namespace = namespace }
}

// AddService creates a Service of the type LoadBalancer, by default with port 80 and in the default namespace.
func (e *Env) AddService(name string, options ...ServiceOption) *corev1.Service {
	e.t.Helper()
	service := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: metav1.NamespaceDefault},
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer},
	}
	Ports(80)(service)
	for _, option := range options {
		option(service)
	}
	e.AddNamespace(service.Namespace)
	service, err := e.Kube.CoreV1().Services(service.Namespace).Create(e.Ctx, service, metav1.CreateOptions{})
	e.Must(err)
	return service
}

// Service reads the Service afresh.
func (e *Env) Service(service *corev1.Service) *corev1.Service {
	e.t.Helper()
	service, err := e.Kube.CoreV1().Services(service.Namespace).Get(e.Ctx, service.Name, metav1.GetOptions{})
	e.Must(err)
	return service
}

// UpdateService applies the options to the Service's latest version.
func (e *Env) UpdateService(service *corev1.Service, options ...ServiceOption) (updated *corev1.Service) {
	e.t.Helper()
	e.Must(retry.RetryOnConflict(untilNoConflict(), func() (err error) {
		latest := e.Service(service)
		for _, option := range options {
			option(latest)
		}
		updated, err = e.Kube.CoreV1().Services(latest.Namespace).Update(e.Ctx, latest, metav1.UpdateOptions{})
		return err
	}))
	return updated
}

// DeleteService asks for the deletion, which a finalizer may hold up.
func (e *Env) DeleteService(service *corev1.Service) {
	e.t.Helper()
	e.Must(e.Kube.CoreV1().Services(service.Namespace).Delete(e.Ctx, service.Name, metav1.DeleteOptions{}))
}

// WaitServiceGone waits until no finalizer holds the Service.
func (e *Env) WaitServiceGone(service *corev1.Service) {
	e.t.Helper()
	e.Until("Service "+service.Name+" is gone", func() bool {
		_, err := e.Kube.CoreV1().Services(service.Namespace).Get(e.Ctx, service.Name, metav1.GetOptions{})
		return apierrors.IsNotFound(err)
	})
}

// WaitIngress waits for the Service's status to have an address, and returns the first.
func (e *Env) WaitIngress(service *corev1.Service) corev1.LoadBalancerIngress {
	e.t.Helper()
	e.Until("Service "+service.Name+" has an address", func() bool {
		service = e.Service(service)
		return len(service.Status.LoadBalancer.Ingress) > 0
	})
	return service.Status.LoadBalancer.Ingress[0]
}

// WaitCondition waits for a condition with this status whose message holds every part.
func (e *Env) WaitCondition(service *corev1.Service, conditionType string, status bool, parts ...string) metav1.Condition {
	e.t.Helper()
	var found *metav1.Condition
	e.Eventually(func() error {
		found = meta.FindStatusCondition(e.Service(service).Status.Conditions, conditionType)
		if found == nil || (found.Status == metav1.ConditionTrue) != status || !containsAll(found.Message, parts) {
			return fmt.Errorf("Service %s should have %s=%t holding %q, but has %v", service.Name, conditionType, status, parts, found)
		}
		return nil
	})
	return *found
}

// AddNamespace makes a namespace unless it is there.
func (e *Env) AddNamespace(name string) {
	e.t.Helper()
	_, err := e.Kube.CoreV1().Namespaces().Create(e.Ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	if !apierrors.IsAlreadyExists(err) {
		e.Must(err)
	}
}

// PutTLSSecret creates or replaces a TLS Secret. The key must then never show in a log, Event or metric.
func (e *Env) PutTLSSecret(namespace, name string, certificate, key []byte) {
	e.t.Helper()
	e.AddNamespace(namespace)
	e.Secret(middleLine(key))
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Type:       corev1.SecretTypeTLS,
		Data:       map[string][]byte{corev1.TLSCertKey: certificate, corev1.TLSPrivateKeyKey: key},
	}
	secrets := e.Kube.CoreV1().Secrets(namespace)
	_, err := secrets.Create(e.Ctx, secret, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		_, err = secrets.Update(e.Ctx, secret, metav1.UpdateOptions{})
	}
	e.Must(err)
}

// middleLine is a piece of a PEM block that survives having its line ends escaped.
func middleLine(pem []byte) string {
	lines := strings.Split(string(pem), "\n")
	return lines[len(lines)/2]
}
