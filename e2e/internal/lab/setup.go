//go:build linux

package lab

import (
	"fmt"
	"time"
)

// Setup is how a scenario's cluster differs from one that follows the start guide.
type Setup struct {
	// Overlay gives each kubelet a --node-ip in a network that the cloud does not know.
	Overlay bool
	// Late is how long the cloud takes to apply a change, once the scenario has called BeLate.
	Late time.Duration
	// HoldEvictions and DrainDelay are the controller's settings. A zero delay leaves the default.
	HoldEvictions bool
	DrainDelay    time.Duration
}

func (s Setup) chartValues() string {
	values := fmt.Sprintf("drain:\n  holdEvictions: %t\n", s.HoldEvictions)
	if s.DrainDelay != 0 {
		values += fmt.Sprintf("  delay: %s\n", s.DrainDelay)
	}
	return values
}

// flags are for a program that has no chart.
func (s Setup) flags() (flags []string) {
	if s.HoldEvictions {
		flags = append(flags, "--hold-evictions")
	}
	if s.DrainDelay != 0 {
		flags = append(flags, "--drain-delay="+s.DrainDelay.String())
	}
	return flags
}

// BeLate makes every later change to a load balancer take effect as late as the Setup says.
func (l *Lab) BeLate() { l.Provider.delayChanges(l.Setup.Late) }
