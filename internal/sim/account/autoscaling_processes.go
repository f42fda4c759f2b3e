package account

import (
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
)

var processes = []string{
	"Launch", "Terminate", "AddToLoadBalancer", "AlarmNotification", "AZRebalance", "HealthCheck", "InstanceRefresh",
	"ReplaceUnhealthy", "ScheduledActions",
}

// Suspend suspends a process of a group, such as Launch.
func (s *AutoScaling) Suspend(group, process string) error {
	_, err := s.suspendProcesses(&autoscaling.SuspendProcessesInput{
		AutoScalingGroupName: &group, ScalingProcesses: []string{process},
	})
	return err
}

// Resume resumes a process of a group.
func (s *AutoScaling) Resume(group, process string) error {
	_, err := s.resumeProcesses(&autoscaling.ResumeProcessesInput{
		AutoScalingGroupName: &group, ScalingProcesses: []string{process},
	})
	return err
}

// namedProcesses checks a call's list of processes, in which none means all.
func (s *AutoScaling) namedProcesses(groupName *string, names []string) (*group, []string, error) {
	for _, name := range names {
		if !slices.Contains(processes, name) {
			return nil, nil, invalid("Invalid scaling process: %s", name)
		}
	}
	if len(names) == 0 {
		names = processes
	}
	g, err := s.changeableGroup(groupName)
	return g, names, err
}

func (s *AutoScaling) suspendProcesses(
	in *autoscaling.SuspendProcessesInput,
) (*autoscaling.SuspendProcessesOutput, error) {
	g, names, err := s.namedProcesses(in.AutoScalingGroupName, in.ScalingProcesses)
	if err != nil {
		return nil, err
	}
	g.suspend(names, "User suspended")
	return &autoscaling.SuspendProcessesOutput{}, nil
}

func (g *group) suspend(names []string, reason string) {
	reason += " at " + g.env.now().Format(time.RFC3339)
	for _, name := range names {
		if !g.suspended(name) {
			g.SuspendedProcesses = append(slices.Clip(g.SuspendedProcesses), astypes.SuspendedProcess{
				ProcessName: &name, SuspensionReason: &reason,
			})
		}
	}
	g.changed()
}

func (s *AutoScaling) resumeProcesses(
	in *autoscaling.ResumeProcessesInput,
) (*autoscaling.ResumeProcessesOutput, error) {
	g, names, err := s.namedProcesses(in.AutoScalingGroupName, in.ScalingProcesses)
	if err != nil {
		return nil, err
	}
	g.SuspendedProcesses = slices.DeleteFunc(slices.Clone(g.SuspendedProcesses), func(p astypes.SuspendedProcess) bool {
		return slices.Contains(names, *p.ProcessName)
	})
	g.changed()
	return &autoscaling.ResumeProcessesOutput{}, nil
}
