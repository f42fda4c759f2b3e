package main

import (
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/noderoll/noderoll/internal/sim/apps"
)

// bootSeconds is one launch, median boot and DaemonSet start.
const bootSeconds = 87

// workloadBound is the least time that the fleet's slowest workload needs, however many instances there are: a first
// boot, its PDB's chain of moves, and the last pod's stop.
func workloadBound(f fleet) (seconds float64) {
	for _, app := range f.Apps {
		if app.Kind != apps.Deployment && app.Kind != apps.StatefulSet {
			continue
		}
		replicas, chain := ptr.Deref(app.Replicas, 1), 0
		allowed, _ := intstr.GetScaledValueFromIntOrPercent((*intstr.IntOrString)(app.PDBMaxUnavailable), replicas, true)
		if allowed > 0 {
			// A StatefulSet creates a pod only once the old one has gone.
			move := app.StartSeconds
			if app.Kind == apps.StatefulSet {
				move += app.StopSeconds + app.DetachSeconds
			}
			chain = (replicas - 1) / allowed * move
		}
		seconds = max(seconds, float64(bootSeconds+chain+app.StopSeconds))
	}
	return seconds
}
