package nodefirewall

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/util/retry"

	"github.com/mooring-ccm/mooring/controllers"
)

// markAnnotation holds the guard's key, for as long as a guard may exist. It is on the installation's lease, which
// is the one object that each installation has to itself and may write under any roles.
const markAnnotation = "mooring-ccm.github.io/node-port-guard"

const keyBytes = 8

// mark tells the next leader that there is a guard to look for, and which.
type mark struct {
	// leases is nil without leader election.
	leases coordinationv1.LeaseInterface
	lease  string

	loaded bool
	// key is the guard's, and stored is what the lease has.
	key, stored string
}

func newMark(env controllers.Environment) mark {
	random := make([]byte, keyBytes)
	_, _ = rand.Read(random) // It never fails.
	m := mark{key: hex.EncodeToString(random)}
	if election := env.Upstream.Generic.LeaderElection; election.LeaderElect {
		m.leases, m.lease = env.Client.CoordinationV1().Leases(election.ResourceNamespace), election.ResourceName
	}
	return m
}

func (m *mark) hasLease() bool { return m.leases != nil }

// load reads the lease once.
func (m *mark) load(ctx context.Context) error {
	if m.loaded || !m.hasLease() {
		return nil
	}
	lease, err := m.leases.Get(ctx, m.lease, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return fmt.Errorf("The lease %s, which names the guard of the nodePorts, cannot be read: %w", m.lease, err)
	}
	m.loaded, m.stored = true, lease.Annotations[markAnnotation]
	if decoded, err := hex.DecodeString(m.stored); err == nil && len(decoded) == keyBytes {
		m.key = hex.EncodeToString(decoded)
	}
	return nil
}

// store writes the key to the lease, or removes it.
func (m *mark) store(ctx context.Context, present bool) error {
	var value string
	if present {
		value = m.key
	}
	if value == m.stored || !m.hasLease() {
		return nil
	}
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		lease, err := m.leases.Get(ctx, m.lease, metav1.GetOptions{})
		if err != nil {
			return err
		}
		delete(lease.Annotations, markAnnotation)
		if present {
			metav1.SetMetaDataAnnotation(&lease.ObjectMeta, markAnnotation, value)
		}
		_, err = m.leases.Update(ctx, lease, metav1.UpdateOptions{})
		return err
	})
	if err != nil {
		return fmt.Errorf("The annotation %s of the lease %s cannot be written: %w", markAnnotation, m.lease, err)
	}
	m.stored = value
	return nil
}
