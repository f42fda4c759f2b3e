package cloud

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/noderoll/noderoll/internal/fleet"
)

// configurations are some launch configurations at one moment. None is remembered, since a name can be used again.
type configurations struct {
	byName map[string]types.LaunchConfiguration
	// unread concerns only the groups that have a launch configuration.
	unread error
}

// readConfigurations makes one call for up to 50 names.
func (c *Client) readConfigurations(ctx context.Context, names []string) configurations {
	byName := map[string]types.LaunchConfiguration{}
	for chunk := range slices.Chunk(slices.Compact(slices.Sorted(slices.Values(names))), namesPerCall) {
		input := &autoscaling.DescribeLaunchConfigurationsInput{LaunchConfigurationNames: chunk}
		for pages := autoscaling.NewDescribeLaunchConfigurationsPaginator(c.scaling, input); pages.HasMorePages(); {
			page, err := pages.NextPage(ctx)
			if err != nil {
				return configurations{unread: fmt.Errorf("read launch configurations: %w", err)}
			}
			for _, configuration := range page.LaunchConfigurations {
				byName[aws.ToString(configuration.LaunchConfigurationName)] = configuration
			}
		}
	}
	return configurations{byName: byName}
}

// resolve adds the image to a source that is a launch configuration.
func (c configurations) resolve(source fleet.Source) (current fleet.Source, created time.Time, err error) {
	configuration, exists := c.byName[source.Configuration]
	switch {
	case c.unread != nil:
		return source, created, c.unread
	case !exists:
		return source, created, errors.New("no such launch configuration")
	}
	source.Image = aws.ToString(configuration.ImageId)
	return source, aws.ToTime(configuration.CreatedTime), nil
}
