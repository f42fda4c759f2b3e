// Package acceptance tries out, in a disposable account, the points of AWS's behaviour that noderoll relies
// on and AWS does not document. No function links it.
package acceptance

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/noderoll/noderoll/internal/cloud"
	"github.com/noderoll/noderoll/internal/hook"
	"github.com/noderoll/noderoll/internal/parallel"
)

// What is launched unless the options say otherwise.
const (
	DefaultImage        = "resolve:ssm:/aws/service/ami-amazon-linux-latest/al2023-ami-minimal-kernel-default-arm64"
	DefaultInstanceType = "t4g.nano"
)

// Options say where to run, and with whom to confirm it.
type Options struct {
	// Account is the one that the credentials must belong to.
	Account                     string
	Subnet, Image, InstanceType string
	In                          io.Reader
	Out                         io.Writer
	// Sleep lets time pass, and may return early once its context has ended.
	Sleep func(context.Context, time.Duration)
}

// Run confirms the account and Region, tries every point, and deletes what it made, also after a failure or the end
// of ctx. It fails if a point could not be settled or noderoll does not cope with what was found.
func Run(ctx context.Context, config aws.Config, options Options) (err error) {
	l := &lab{
		Options: options, region: config.Region, name: "noderoll-acceptance-" + strings.ToLower(rand.Text()[:8]),
		scaling: autoscaling.NewFromConfig(config), ec2: ec2.NewFromConfig(config),
		product: cloud.New(config, parallel.Goroutines), hooks: hook.Caller{Lambda: lambda.NewFromConfig(config)},
	}
	if err := l.vet(ctx, sts.NewFromConfig(config)); err != nil {
		return fmt.Errorf("%w; nothing was changed", err)
	}
	defer func() {
		if ctx.Err() != nil {
			err = fmt.Errorf("interrupted: %w", ctx.Err())
		}
		err = errors.Join(err, l.cleanUp(context.WithoutCancel(ctx)))
	}()
	if err := l.createTemplate(ctx); err != nil {
		return err
	}
	return l.tryAll(ctx)
}

func (l *lab) vet(ctx context.Context, client *sts.Client) error {
	identity, err := client.GetCallerIdentity(ctx, &sts.GetCallerIdentityInput{})
	if err != nil {
		return fmt.Errorf("check the AWS credentials: %w", err)
	}
	if account := aws.ToString(identity.Account); account != l.Account {
		return fmt.Errorf("the credentials are for account %s, not %q", account, l.Account)
	}
	for pages := autoscaling.NewDescribeAutoScalingGroupsPaginator(l.scaling, nil); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return fmt.Errorf("read Auto Scaling groups: %w", err)
		}
		if len(page.AutoScalingGroups) > 0 {
			return fmt.Errorf("%s has the Auto Scaling group %q, so it does not look disposable; choose a Region with none",
				l.region, aws.ToString(page.AutoScalingGroups[0].AutoScalingGroupName))
		}
	}
	return l.confirm(ctx, aws.ToString(identity.Arn))
}

func (l *lab) confirm(ctx context.Context, caller string) error {
	phrase := l.Account + " " + l.region
	fmt.Fprintf(l.Out, "As %s, this will create a launch template and, one after another,\n"+
		"up to %d Auto Scaling groups of up to three %s instances in %s, all named %s*.\n"+
		"It deletes them at the end, or on Ctrl-C. Type the account and Region (%s) to go on: ",
		caller, len(points), l.InstanceType, l.Subnet, l.name, phrase)
	// A read from a terminal cannot be interrupted, so Ctrl-C leaves it behind.
	typed := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(l.In).ReadString('\n')
		typed <- strings.Join(strings.Fields(line), " ")
	}()
	select {
	case line := <-typed:
		if line == phrase {
			return nil
		}
	case <-ctx.Done():
	}
	return errors.New("not confirmed")
}

func (l *lab) tryAll(ctx context.Context) error {
	unsettled, unmet := 0, 0
	for n, p := range points {
		fmt.Fprintf(l.Out, "\n%d/%d %s\n", n+1, len(points), p.question)
		g, err := &group{lab: l}, error(nil)
		if p.max > 0 {
			g, err = l.createGroup(ctx, p.max)
		}
		if err != nil {
			// No later group would fare better.
			return err
		}
		yes, err := p.try(ctx, g)
		outcome := p.no
		if yes {
			outcome = p.yes
		}
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil:
			unsettled++
			fmt.Fprintf(l.Out, "    NOT SETTLED: %v\n", err)
		case outcome.copes:
			fmt.Fprintf(l.Out, "    Found: %s. noderoll copes: %s.\n", answer(yes), outcome.because)
		default:
			unmet++
			fmt.Fprintf(l.Out, "    Found: %s. noderoll DOES NOT COPE: %s.\n", answer(yes), outcome.because)
		}
		if g.evidence != "" {
			fmt.Fprintf(l.Out, "    AWS said: %q\n", g.evidence)
		}
		if p.max == 0 {
			continue
		}
		if err := g.delete(ctx); err != nil {
			return err
		}
	}
	if unsettled+unmet > 0 {
		return fmt.Errorf("of %d points, noderoll does not cope with %d, and %d could not be settled",
			len(points), unmet, unsettled)
	}
	fmt.Fprintf(l.Out, "\nnoderoll copes with all %d points.\n", len(points))
	return nil
}

func answer(yes bool) string {
	if yes {
		return "yes"
	}
	return "no"
}
