package account

import "slices"

// MarkUnhealthy has the group replace an instance.
func (s *AutoScaling) MarkUnhealthy(id string) error {
	return s.ec2.withInstance(id, (*instance).markUnhealthy)
}

func (i *instance) markUnhealthy() {
	i.change(func() { i.Unhealthy = true })
	i.suspect()
}

// suspect has the group replace an instance as soon as its state and the group's suspensions allow.
func (i *instance) suspect() {
	i.group.scaler.unhealthy = append(i.group.scaler.unhealthy, i)
	i.group.scaler.review()
}

func (s *scaler) replaceUnhealthy() {
	g := s.group
	if g.suspended("Terminate") || g.suspended("ReplaceUnhealthy") {
		return
	}
	s.unhealthy = slices.DeleteFunc(s.unhealthy, func(i *instance) bool {
		if i.inService() && (i.Unhealthy || !g.suspended("HealthCheck")) {
			i.change(func() { i.Unhealthy = true })
			i.terminate(Ending{Reason: FailedHealth},
				"an instance was taken out of service in response to an EC2 health check.")
		}
		return i.terminating() || !i.listed()
	})
}
