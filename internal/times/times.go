// Package times compares moments.
package times

import (
	"slices"
	"time"
)

// Latest returns the last of one or more moments.
func Latest(moments ...time.Time) time.Time { return slices.MaxFunc(moments, time.Time.Compare) }
