package account

import (
	"reflect"
	"slices"
	"strings"

	"github.com/aws/smithy-go"

	"github.com/noderoll/noderoll/internal/sim/account/protocol"
)

type service struct {
	prefix     string // of the service's IAM actions
	protocol   protocol.Protocol
	operations []operation
}

// services lists every simulated operation. The services are keyed by the name that requests are signed for.
func (a *Account) services() map[string]service {
	sts := securityTokenService{a.Environment}
	return map[string]service{
		"autoscaling": {"autoscaling", protocol.Query, []operation{
			handle(a.AutoScaling.describeAutoScalingGroups),
			handle(a.AutoScaling.describeAutoScalingInstances),
			handle(a.AutoScaling.describeScalingActivities),
			handle(a.AutoScaling.describeInstanceRefreshes),
			handle(a.LaunchConfigurations.describeLaunchConfigurations),
			handle(a.AutoScaling.describeLifecycleHooks),
			handle(a.AutoScaling.putLifecycleHook),
			handle(a.AutoScaling.deleteLifecycleHook),
			handle(a.AutoScaling.recordLifecycleActionHeartbeat),
			handle(a.AutoScaling.completeLifecycleAction),
			handle(a.AutoScaling.enterStandby),
			handle(a.AutoScaling.exitStandby),
			handle(a.AutoScaling.terminateInstanceInAutoScalingGroup),
			handle(a.AutoScaling.setDesiredCapacity),
			handle(a.AutoScaling.launchInstances),
			handle(a.AutoScaling.putWarmPool),
			handle(a.AutoScaling.describeWarmPool),
			handle(a.AutoScaling.createAutoScalingGroup),
			handle(a.AutoScaling.updateAutoScalingGroup),
			handle(a.AutoScaling.deleteAutoScalingGroup),
			handle(a.AutoScaling.suspendProcesses),
			handle(a.AutoScaling.resumeProcesses),
			handle(a.AutoScaling.createOrUpdateTags),
			handle(a.AutoScaling.deleteTags),
		}},
		"ec2": {"ec2", protocol.EC2Query, []operation{
			handle(a.EC2.describeInstances),
			handle(a.EC2.describeInstanceStatus),
			handle(a.Images.describeImages),
			handle(a.LaunchTemplates.describeLaunchTemplates),
			handle(a.LaunchTemplates.describeLaunchTemplateVersions),
			handle(a.LaunchTemplates.createLaunchTemplateVersion),
			handle(a.LaunchTemplates.modifyLaunchTemplate),
			handle(a.LaunchTemplates.createLaunchTemplate),
			handle(a.LaunchTemplates.deleteLaunchTemplate),
		}},
		"elasticloadbalancing": {"elasticloadbalancing", protocol.Query, []operation{
			handle(a.ELB.describeTargetGroups),
			handle(a.ELB.describeTargetHealth),
			handle(a.ELB.describeTargetGroupAttributes),
			handle(a.ELB.describeLoadBalancers),
			handle(a.ELB.describeInstanceHealth),
			handle(a.ELB.describeLoadBalancerAttributes),
		}},
		"dynamodb": {"dynamodb", protocol.JSON, []operation{
			handle(a.DynamoDB.getItem),
			handle(a.DynamoDB.putItem),
			handle(a.DynamoDB.deleteItem),
			handle(a.DynamoDB.query),
		}},
		"states": {"states", protocol.JSON, []operation{
			handle(a.StepFunctions.startExecution),
			handle(a.StepFunctions.describeExecution),
			handle(a.StepFunctions.stopExecution),
		}},
		"lambda": {"lambda", protocol.RESTJSON, []operation{handle(a.Lambda.invoke)}},
		"eks":    {"eks", protocol.RESTJSON, []operation{handle(a.EKS.describeCluster)}},
		"ssm": {"ssm", protocol.JSON, []operation{
			handle(a.SSM.getParameter),
			handle(a.SSM.putParameter),
			handle(a.SSM.describeParameters),
		}},
		"secretsmanager": {"secretsmanager", protocol.JSON, []operation{handle(a.SecretsManager.getSecretValue)}},
		"events":         {"events", protocol.JSON, []operation{handle(a.EventBridge.putEvents)}},
		"monitoring":     {"cloudwatch", protocol.RPCv2CBOR, []operation{handle(a.CloudWatch.describeAlarms)}},
		"sns":            {"sns", protocol.Query, []operation{handle(a.SNS.publish)}},
		"sts":            {"sts", protocol.Query, []operation{handle(sts.getCallerIdentity)}},
	}
}

func (s service) operation(name string) (operation, bool) {
	position := slices.IndexFunc(s.operations, func(op operation) bool { return op.name == name })
	if position < 0 {
		return operation{}, false
	}
	return s.operations[position], true
}

func (s service) action(operation string) string {
	if operation == "Invoke" {
		operation = "InvokeFunction"
	}
	return s.prefix + ":" + operation
}

type operation struct {
	name      string
	inputType reflect.Type
	newInput  func() smithy.Serializable
	run       func(smithy.Serializable) (smithy.Serializable, error)
}

// handle makes an operation of a function over the SDK's types, named after the input's type.
func handle[I any, In interface {
	*I
	smithy.Serializable
}, Out smithy.Serializable](run func(In) (Out, error)) operation {
	return operation{
		name:      strings.TrimSuffix(reflect.TypeFor[I]().Name(), "Input"),
		inputType: reflect.TypeFor[In](),
		newInput:  func() smithy.Serializable { return In(new(I)) },
		run: func(input smithy.Serializable) (smithy.Serializable, error) {
			typed, _ := input.(In)
			return run(typed)
		},
	}
}

func (op operation) writes() bool {
	return !strings.HasPrefix(op.name, "Describe") && !strings.HasPrefix(op.name, "Get") && op.name != "Query"
}
