package account

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
)

// putPolicy knows only simple policies that change capacity by an amount.
func (a *Account) putPolicy(in *autoscaling.PutScalingPolicyInput) (*autoscaling.PutScalingPolicyOutput, error) {
	g, err := a.changeableGroup(in.AutoScalingGroupName)
	if err != nil {
		return nil, err
	}
	if aws.ToString(in.PolicyType) != "SimpleScaling" || aws.ToString(in.AdjustmentType) != "ChangeInCapacity" {
		return nil, unsupported("scaling policies other than simple ones of the type ChangeInCapacity")
	}
	if g.policies == nil {
		g.policies = map[string]int{}
	}
	g.policies[*in.PolicyName] = int(aws.ToInt32(in.ScalingAdjustment))
	return &autoscaling.PutScalingPolicyOutput{}, nil
}

func (a *Account) policy(groupName, name *string) (*group, error) {
	g, err := a.changeableGroup(groupName)
	if err != nil {
		return nil, err
	}
	if _, exists := g.policies[*name]; !exists {
		return nil, invalid("Policy '%s' not found", *name)
	}
	return g, nil
}

func (a *Account) executePolicy(in *autoscaling.ExecutePolicyInput) (*autoscaling.ExecutePolicyOutput, error) {
	g, err := a.policy(in.AutoScalingGroupName, in.PolicyName)
	if err != nil {
		return nil, err
	}
	desired := min(max(g.desired()+g.policies[*in.PolicyName], g.minSize()), g.maxSize())
	a.noteChange(g, "a user request executed policy "+*in.PolicyName, desired)
	a.resize(g, desired)
	return &autoscaling.ExecutePolicyOutput{}, nil
}

func (a *Account) deletePolicy(in *autoscaling.DeletePolicyInput) (*autoscaling.DeletePolicyOutput, error) {
	g, err := a.policy(in.AutoScalingGroupName, in.PolicyName)
	if err != nil {
		return nil, err
	}
	delete(g.policies, *in.PolicyName)
	return &autoscaling.DeletePolicyOutput{}, nil
}

// ScalingPolicies names those of a group.
func (a *Account) ScalingPolicies(group string) []string {
	if g, ok := a.groups.get(group); ok {
		return slices.Sorted(maps.Keys(g.policies))
	}
	return nil
}

// noteChange keeps a change of desired capacity for the cause of the next launch or scale-in. A change that leads to
// neither is told nowhere.
func (a *Account) noteChange(g *group, who string, desired int) {
	if desired != g.desired() && !a.Assume.CauseOmitsCapacities {
		g.changes += fmt.Sprintf("At %s %s changing the desired capacity from %d to %d.  ",
			a.now().Format(time.RFC3339), who, g.desired(), desired)
	}
}
