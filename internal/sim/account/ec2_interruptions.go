package account

import "time"

// Lose shuts a machine down behind its group's back. The group notices at a health check, which Standby is spared.
func (s *EC2) Lose(id string) error { return s.withInstance(id, (*instance).lose) }

func (i *instance) lose() {
	if !i.Alive() {
		return
	}
	i.Ending = Ending{Reason: Lost}
	i.shutDown()
	i.env.clock.After(i.env.Timings.HealthCheck, i.suspect)
}

// Interrupt gives the two-minute Spot warning and then loses the machine.
func (s *EC2) Interrupt(id string) error {
	return s.withInstance(id, func(i *instance) {
		s.eventBridge.emit("aws.ec2", "EC2 Spot Instance Interruption Warning", s.env.ARN("ec2", "instance/"+id),
			detail{"instance-id": id, "instance-action": "terminate"})
		s.env.clock.After(2*time.Minute, i.lose)
	})
}

// RecommendRebalance warns that a Spot instance is at risk.
func (s *EC2) RecommendRebalance(id string) error {
	return s.withInstance(id, func(i *instance) {
		s.eventBridge.emit("aws.ec2", "EC2 Instance Rebalance Recommendation", s.env.ARN("ec2", "instance/"+id),
			detail{"instance-id": id})
		i.group.scaler.replaceAtRisk(i)
	})
}
