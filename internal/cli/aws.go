package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/spf13/cobra"
)

// loadAWS reads the settings of the one place that the command line selects.
func loadAWS(cmd *cobra.Command) (aws.Config, error) {
	p, err := placeOf(cmd)
	if err != nil {
		return aws.Config{}, err
	}
	return p.loadAWS(cmd.Context())
}

// loadAWS takes whatever the place leaves open from the standard AWS settings: the environment, then the profile.
func (p place) loadAWS(ctx context.Context) (aws.Config, error) {
	settings, err := config.LoadDefaultConfig(ctx, config.WithRegion(p.region), config.WithSharedConfigProfile(p.profile))
	if err != nil {
		return aws.Config{}, badInput("read the AWS settings: %w", err)
	}
	if settings.Region == "" {
		return aws.Config{}, badInput(
			"no AWS region is set; give --region, set AWS_REGION, or choose a profile that has one with --profile")
	}
	return settings, nil
}

// awsFlagsOf select the same account and Region in a suggested command. The place has been validated by loadAWS.
func awsFlagsOf(cmd *cobra.Command) string {
	p, _ := placeOf(cmd)
	return p.awsFlags()
}

// caller is whom the AWS credentials belong to.
type caller struct{ account, arn string }

func identify(ctx context.Context, settings aws.Config) (caller, error) {
	identity, err := sts.NewFromConfig(settings).GetCallerIdentity(ctx, &sts.GetCallerIdentityInput{})
	if err != nil {
		return caller{}, fmt.Errorf("check the AWS credentials: %w", err)
	}
	return caller{account: aws.ToString(identity.Account), arn: aws.ToString(identity.Arn)}, nil
}

// inSamePlace gives the place's flags to a noderoll or aws command that the stack has suggested.
func inSamePlace(cmd *cobra.Command, suggested string) string {
	p, _ := placeOf(cmd)
	if strings.Contains(suggested, " --region ") {
		p.region = ""
	}
	if rest, ok := strings.CutPrefix(suggested, "aws "); ok {
		return "aws" + p.awsFlags() + " " + rest
	}
	switch {
	case strings.HasPrefix(suggested, "noderoll enroll "):
		return suggested + p.flags()
	case strings.HasPrefix(suggested, "noderoll ") && !strings.HasPrefix(suggested, "noderoll rbac"):
		// The stack has named itself wherever the command takes a stack.
		return suggested + p.awsFlags()
	}
	return suggested
}
