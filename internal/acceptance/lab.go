package acceptance

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/smithy-go"

	"github.com/noderoll/noderoll/internal/cloud"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/hook"
	"github.com/noderoll/noderoll/internal/shell"
)

const (
	poll = 5 * time.Second
	// quiet is how long a thing must not happen for the answer to be no.
	quiet = 3 * time.Minute
	// longest bounds the wait for a thing that is sure to happen.
	longest = 15 * time.Minute
)

// lab is one run, and what it has made.
type lab struct {
	Options
	region string
	// name is the launch template's, and begins each group's.
	name    string
	scaling *autoscaling.Client
	ec2     *ec2.Client
	// product makes each call that noderoll makes, so that its reading of the answers is tried too.
	product *cloud.Client
	hooks   hook.Caller
	// groups holds each from before it is asked for, since a call whose answer is lost may still have worked.
	groups []*group
}

// createTemplate, like createGroup, does not give up on its call when ctx ends: the call could then arrive after
// the clean-up.
func (l *lab) createTemplate(ctx context.Context) error {
	_, err := l.ec2.CreateLaunchTemplate(context.WithoutCancel(ctx), &ec2.CreateLaunchTemplateInput{
		LaunchTemplateName: &l.name,
		LaunchTemplateData: &ec2types.RequestLaunchTemplateData{
			ImageId: &l.Image, InstanceType: ec2types.InstanceType(l.InstanceType),
			MetadataOptions: &ec2types.LaunchTemplateInstanceMetadataOptionsRequest{
				HttpTokens: ec2types.LaunchTemplateHttpTokensStateRequired,
			},
		},
	})
	if err != nil {
		return fmt.Errorf("create the launch template: %w", err)
	}
	return nil
}

// createGroup makes a group that desires one instance, and waits until that is in service.
func (l *lab) createGroup(ctx context.Context, maxSize int32) (*group, error) {
	g := &group{lab: l, name: fmt.Sprintf("%s-%d", l.name, len(l.groups)+1)}
	l.groups = append(l.groups, g)
	_, err := l.scaling.CreateAutoScalingGroup(context.WithoutCancel(ctx), &autoscaling.CreateAutoScalingGroupInput{
		AutoScalingGroupName: &g.name, MinSize: new(int32(0)), DesiredCapacity: new(int32(1)), MaxSize: &maxSize,
		VPCZoneIdentifier: &l.Subnet,
		LaunchTemplate:    &astypes.LaunchTemplateSpecification{LaunchTemplateName: &l.name, Version: new("$Latest")},
	})
	if err != nil {
		return nil, fmt.Errorf("create %s: %w", g.name, err)
	}
	if err := g.await(ctx, "an instance in service", func() bool { return len(g.in(fleet.InService)) > 0 }); err != nil {
		// The cause is a courtesy; the failure stands without it.
		if cause, _ := l.product.LaunchError(ctx, g.name, time.Time{}); cause != "" {
			err = fmt.Errorf("%w: %q", err, cause)
		}
		return nil, err
	}
	g.first = g.in(fleet.InService)[0]
	return g, nil
}

// cleanUp deletes everything, and says how to finish the job by hand if it cannot.
func (l *lab) cleanUp(ctx context.Context) error {
	fmt.Fprintln(l.Out, "\nCleaning up. This takes a few minutes; please let it finish.")
	var left []error
	leave := func(err error, command string) {
		left = append(left, fmt.Errorf("%w\n  finish with: aws %s --region %s", err, command, shell.Word(l.region)))
	}
	// Instances cost money until they are gone, so no error ends the asking early.
	var waited time.Duration
	for _, g := range l.groups {
		err := g.pressDeletion(ctx)
		for ; err != nil && waited < longest; waited += poll {
			l.Sleep(ctx, poll)
			err = g.pressDeletion(ctx)
		}
		if err != nil {
			leave(err, "autoscaling delete-auto-scaling-group --force-delete --auto-scaling-group-name "+g.name)
		}
	}
	_, err := l.ec2.DeleteLaunchTemplate(ctx, &ec2.DeleteLaunchTemplateInput{LaunchTemplateName: &l.name})
	answer, ok := errors.AsType[smithy.APIError](err)
	if err != nil && (!ok || answer.ErrorCode() != "InvalidLaunchTemplateName.NotFoundException") {
		leave(fmt.Errorf("delete the launch template: %w", err), "ec2 delete-launch-template --launch-template-name "+l.name)
	}
	if len(left) == 0 {
		fmt.Fprintln(l.Out, "Nothing is left.")
	}
	return errors.Join(left...)
}
