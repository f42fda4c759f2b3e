package cloud

import (
	"testing"
	"time"

	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/sim/account"
)

func TestADrainingInstanceOfAClassicBalancerIsKnownButNotHealthy(t *testing.T) {
	f := newFixture(t)
	f.add("workers", 2, nil)
	name := f.ELB.CreateBalancer(account.Balancer{Name: "ingress", Classic: true, DeregistrationDelay: time.Minute})
	var ids []string
	for instance := range f.AutoScaling.Instances("workers") {
		ids = append(ids, instance.ID)
		f.must(f.ELB.SetServing(instance.ID, true))
		f.must(f.ELB.RegisterTarget(name, instance.ID))
	}
	f.must(f.ELB.DeregisterTarget(name, ids[0]))
	targets, err := f.Targets(t.Context(), []fleet.Balancer{{Name: name, Classic: true}})
	f.must(err)
	if got := targets[0]; !got.Knows(ids[0]) || got.Healthy[ids[0]] || !got.Healthy[ids[1]] {
		t.Errorf("with %s draining, got %v", ids[0], got.Healthy)
	}
}
