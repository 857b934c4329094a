package process

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

type storedLease struct {
	resourcelock.Interface
	holder string
}

func (*storedLease) Identity() string { return "us" }

func (l *storedLease) Get(context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	return &resourcelock.LeaderElectionRecord{HolderIdentity: l.holder}, nil, nil
}

func (l *storedLease) Update(_ context.Context, lease resourcelock.LeaderElectionRecord) error {
	l.holder = lease.HolderIdentity
	return nil
}

func TestFenceAllowsWritesAndAReleaseOnlyWithinTheDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lease := &storedLease{}
		f := &fence{Interface: lease, validity: 10 * time.Second}
		write := func(holder string) error {
			_, _, err := f.Get(t.Context())
			require.NoError(t, err)
			return f.Update(t.Context(), resourcelock.LeaderElectionRecord{HolderIdentity: holder})
		}
		require.Error(t, f.leading())
		require.NoError(t, write("us"))
		assert.False(t, f.wasContested())
		time.Sleep(9 * time.Second)
		require.NoError(t, f.leading())
		time.Sleep(time.Second)
		require.Error(t, f.leading())

		lease.holder = "successor"
		require.Error(t, write(""))
		assert.Equal(t, "successor", lease.holder)

		require.NoError(t, write("us"))
		assert.True(t, f.wasContested())
		require.NoError(t, write(""))
		assert.Error(t, f.leading())
	})
}
