package account

import (
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
)

// LaunchConfigurations are Auto Scaling's launch configurations.
type LaunchConfigurations struct {
	env    *Environment
	byName catalog[astypes.LaunchConfiguration]
}

// Create adds a launch configuration.
func (s *LaunchConfigurations) Create(name, imageID, instanceType string) {
	s.byName.put(name, astypes.LaunchConfiguration{
		LaunchConfigurationName: &name, ImageId: &imageID, InstanceType: &instanceType, CreatedTime: new(s.env.now()),
	})
}

func (s *LaunchConfigurations) describeLaunchConfigurations(
	in *autoscaling.DescribeLaunchConfigurationsInput,
) (out *autoscaling.DescribeLaunchConfigurationsOutput, err error) {
	if len(in.LaunchConfigurationNames) > maxNames {
		return nil, tooMany("launchConfigurationNames", maxNames)
	}
	out = &autoscaling.DescribeLaunchConfigurationsOutput{}
	out.LaunchConfigurations, out.NextToken, err = page(s.env, s.byName.pick(in.LaunchConfigurationNames),
		paging{in.NextToken, in.MaxRecords, 50, 100}, itself)
	return out, err
}
