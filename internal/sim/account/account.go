// Package account simulates one AWS account and Region behind the wire protocols that the SDK speaks.
//
// Each service is a type, in files of the service's name. Its exported methods set a scene or read the truth, and its
// methods that are named for API operations answer the calls that the Endpoint decodes. operations.go lists those.
//
// An Account is deterministic and not safe for concurrent use: its owner holds one lock around requests, method
// calls and moves of the clock. Signatures are read for the caller's name but never verified.
package account

import (
	ssmtypes "github.com/aws/aws-sdk-go-v2/service/ssm/types"

	"github.com/noderoll/noderoll/internal/sim/clock"
)

// Options are fixed when an account is made.
type Options struct {
	Clock *clock.Clock
	Seed  uint64
	// ID and Region default to 123456789012 and us-east-1.
	ID, Region string
}

// Account holds the simulated services. Their exported fields, and the Environment's, may be changed between calls.
type Account struct {
	*Environment
	*Endpoint

	AutoScaling          *AutoScaling
	LaunchConfigurations *LaunchConfigurations
	EC2                  *EC2
	Images               *Images
	LaunchTemplates      *LaunchTemplates
	ELB                  *ELB

	CloudTrail     *CloudTrail
	CloudWatch     *CloudWatch
	DynamoDB       *DynamoDB
	EKS            *EKS
	EventBridge    *EventBridge
	Lambda         *Lambda
	SecretsManager *SecretsManager
	SNS            *SNS
	SSM            *SSM
	StepFunctions  *StepFunctions
}

// New returns an empty account.
func New(options Options) *Account {
	env := newEnvironment(options)
	a := &Account{Environment: env}
	a.EventBridge = &EventBridge{env: env}
	a.CloudTrail = &CloudTrail{env: env, eventBridge: a.EventBridge}
	a.CloudWatch = &CloudWatch{env: env}
	a.DynamoDB = &DynamoDB{env: env, tables: map[string]*table{}}
	a.EKS = &EKS{env: env, clusters: map[string]Cluster{}}
	a.Lambda = &Lambda{env: env}
	a.SecretsManager = &SecretsManager{env: env, secrets: map[string]string{}}
	a.SNS = &SNS{env: env}
	a.SSM = &SSM{
		env: env, eventBridge: a.EventBridge,
		parameters: map[string][]ssmtypes.Parameter{}, storage: map[string]parameterStorage{},
	}
	a.StepFunctions = &StepFunctions{env: env}

	a.EC2 = &EC2{env: env, eventBridge: a.EventBridge}
	a.Images = &Images{env: env, eventBridge: a.EventBridge}
	a.LaunchTemplates = &LaunchTemplates{env: env, ssm: a.SSM, cloudTrail: a.CloudTrail}
	a.LaunchConfigurations = &LaunchConfigurations{env: env}
	a.ELB = &ELB{env: env, ec2: a.EC2}
	a.AutoScaling = &AutoScaling{
		env: env, ec2: a.EC2, elb: a.ELB, eventBridge: a.EventBridge, cloudTrail: a.CloudTrail,
		sources: &launchSources{
			env: env, templates: a.LaunchTemplates, configurations: a.LaunchConfigurations, images: a.Images,
		},
	}
	a.Endpoint = &Endpoint{
		env: env, services: a.services(),
		permissions: &permissions{env: env, autoScaling: a.AutoScaling, ec2: a.EC2, templates: a.LaunchTemplates},
	}
	return a
}
