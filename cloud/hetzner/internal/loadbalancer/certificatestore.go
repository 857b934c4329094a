package loadbalancer

import (
	"context"
	"crypto/sha256"
	"encoding/pem"
	"slices"
	"sync"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"

	"github.com/mooring-ccm/mooring/cloud/cloudapi"
	"github.com/mooring-ccm/mooring/cloud/hetzner/internal/api"
	"github.com/mooring-ccm/mooring/internal/recent"
	"github.com/mooring-ccm/mooring/internal/times"
)

// stagingLabel has Hetzner ask Let's Encrypt's staging service.
const stagingLabel = "HC-Use-Staging-CA"

// certificate is one of the project's, without its text.
type certificate struct {
	schema.Certificate
	// leaf is the digest of the first certificate in it.
	leaf [sha256.Size]byte
}

func (c certificate) issuance() string {
	if c.Status == nil || c.Status.Issuance == "" {
		return "completed"
	}
	return c.Status.Issuance
}

func (c certificate) usable() bool { return c.issuance() == "completed" }

// byController is true of one that this controller or Hetzner's has made.
func (c certificate) byController() bool { return c.Labels[uidLabel] != "" }

// certificateStore is the one list of the project's certificates.
type certificateStore struct {
	list *cloudapi.Shared[[]certificate]
	// failedSince holds when a managed one was first seen failed since its last attempt.
	failedSince *recent.Map[int64, time.Time]

	mu        sync.Mutex
	writtenAt time.Time
}

func newCertificateStore(client *api.Client) *certificateStore {
	failedSince := recent.NewMap[int64, time.Time](time.Hour)
	return &certificateStore{failedSince: failedSince, list: cloudapi.NewShared(client.Token, func(ctx context.Context) ([]certificate, error) {
		listed, err := api.List[schema.Certificate](ctx, client, "certificates", nil)
		if err != nil {
			return nil, cloudapi.Explain(err, "The project's certificates cannot be listed")
		}
		all := make([]certificate, len(listed))
		for i, c := range listed {
			if block, _ := pem.Decode([]byte(c.Certificate)); block != nil {
				all[i].leaf = sha256.Sum256(block.Bytes)
			}
			c.Certificate = ""
			all[i].Certificate = c
		}
		return all, nil
	})}
}

// since returns a list that shows every write of this process.
func (s *certificateStore) since(ctx context.Context, moment time.Time) ([]certificate, error) {
	return s.list.Since(ctx, times.Latest(moment, s.lastWrite()))
}

func (s *certificateStore) lastWrite() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.writtenAt
}

// noteWrite takes the outcome of a write, and passes it on.
func (s *certificateStore) noteWrite(err error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.writtenAt = time.Now()
	return err
}

func findCertificate(all []certificate, matches func(certificate) bool) *certificate {
	if i := slices.IndexFunc(all, matches); i >= 0 {
		return &all[i]
	}
	return nil
}
