package process

import (
	"context"
	"net/http"
	"sync"
	"time"

	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/mooring-ccm/mooring/cloud"
)

// fence is the lease's lock, watched so that each write can ask whether this process still leads.
// A process that was frozen runs on for seconds before the elector notices that another has the lease.
type fence struct {
	resourcelock.Interface
	// validity is shorter than the lease, which leaves a write time to land before another process can lead.
	validity time.Duration

	mu       sync.Mutex
	deadline time.Time
	// contested is set if the last holder did not release the lease.
	contested bool
}

func (f *fence) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	lease, raw, err := f.Interface.Get(ctx)
	if err == nil && lease.HolderIdentity != f.Identity() {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.deadline, f.contested = time.Time{}, lease.HolderIdentity != ""
	}
	return lease, raw, err
}

func (f *fence) Create(ctx context.Context, lease resourcelock.LeaderElectionRecord) error {
	return f.renew(ctx, lease, f.Interface.Create)
}

func (f *fence) Update(ctx context.Context, lease resourcelock.LeaderElectionRecord) error {
	return f.renew(ctx, lease, f.Interface.Update)
}

type leaseWrite func(context.Context, resourcelock.LeaderElectionRecord) error

func (f *fence) renew(ctx context.Context, lease resourcelock.LeaderElectionRecord, write leaseWrite) error {
	// Counted from before the write, since a standby may see it at once.
	deadline := time.Now().Add(f.validity)
	if lease.HolderIdentity != f.Identity() {
		// client-go would release a lease that another holds by now.
		// Left to expire, it also tells the next leader to read again.
		if err := f.leading(); err != nil {
			return err
		}
		deadline = time.Time{}
	}
	err := write(ctx, lease)
	if err == nil {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.deadline = deadline
	}
	return err
}

func (f *fence) leading() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	// Both clocks, since the monotonic one stands still while a machine is suspended.
	if now := time.Now(); now.Before(f.deadline) && now.Round(0).Before(f.deadline) {
		return nil
	}
	return cloud.Problem{
		Reason: "LeaseNotRenewed",
		Cause:  "This process has not renewed its lease in time, so it writes nothing",
		Fix:    "nothing, if another replica leads; otherwise check that it can reach the Kubernetes API server",
	}
}

func (f *fence) wasContested() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.contested
}

// guard wraps a Kubernetes client's transport.
func (f *fence) guard(next http.RoundTripper) http.RoundTripper { return fencedTransport{next, f} }

type fencedTransport struct {
	next  http.RoundTripper
	fence *fence
}

func (t fencedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet {
		if err := t.fence.leading(); err != nil {
			return nil, err
		}
	}
	return t.next.RoundTrip(request)
}

// WrappedRoundTripper lets client-go reach the transport to cancel a request.
func (t fencedTransport) WrappedRoundTripper() http.RoundTripper { return t.next }
