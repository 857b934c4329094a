package process

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// paceGarbageCollection collects early while little is live, which is cheap and keeps a small cluster's
// process small. With a large heap the same pace would take a third of the CPU time, so Go's own applies.
func paceGarbageCollection(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	wait.UntilWithContext(ctx, func(context.Context) {
		metrics.Read(live)
		debug.SetGCPercent(gcPercent(live[0].Value.Uint64()))
	}, 10*time.Second)
}

// gcPercent rises evenly between a small heap and a large one. No fixed GOGC suits both.
func gcPercent(liveBytes uint64) int {
	const smallMiB, largeMiB, earliest, usual = 15, 40, 15, 100
	live := int(min(max(liveBytes>>20, smallMiB), largeMiB))
	return earliest + (usual-earliest)*(live-smallMiB)/(largeMiB-smallMiB)
}
