package account

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/aws/smithy-go"
)

type service struct {
	prefix     string // of its IAM actions
	protocol   protocol
	operations []operation
}

// services are keyed by the name that requests are signed for.
var services = map[string]service{
	"autoscaling": {"autoscaling", queryProtocol{}, []operation{
		handle((*Account).describeGroups),
		handle((*Account).describeGroupInstances),
		handle((*Account).describeActivities),
		handle((*Account).describeRefreshes),
		handle((*Account).describeConfigurations),
		handle((*Account).describeHooks),
		handle((*Account).putHook),
		handle((*Account).deleteHook),
		handle((*Account).recordHeartbeat),
		handle((*Account).completeAction),
		handle((*Account).enterStandby),
		handle((*Account).exitStandby),
		handle((*Account).terminateInstances),
		handle((*Account).setDesiredCapacity),
		handle((*Account).launchInstances),
		handle((*Account).putWarmPool),
		handle((*Account).describeWarmPool),
		handle((*Account).createGroup),
		handle((*Account).updateGroup),
		handle((*Account).deleteGroup),
		handle((*Account).suspendProcesses),
		handle((*Account).resumeProcesses),
		handle((*Account).putTags),
		handle((*Account).deleteTags),
	}},
	"ec2": {"ec2", queryProtocol{ec2: true}, []operation{
		handle((*Account).describeMachines),
		handle((*Account).describeStatus),
		handle((*Account).describeImages),
		handle((*Account).describeTemplates),
		handle((*Account).describeVersions),
		handle((*Account).createVersion),
		handle((*Account).modifyTemplate),
		handle((*Account).createTemplate),
		handle((*Account).deleteTemplate),
	}},
	"elasticloadbalancing": {"elasticloadbalancing", queryProtocol{}, []operation{
		handle((*Account).describeTargetGroups),
		handle((*Account).describeTargetHealth),
		handle((*Account).describeTargetGroupAttributes),
		handle((*Account).describeClassicBalancers),
		handle((*Account).describeClassicHealth),
		handle((*Account).describeClassicAttributes),
	}},
	"dynamodb": {"dynamodb", jsonProtocol, []operation{
		handle((*Account).getItem),
		handle((*Account).putItem),
		handle((*Account).deleteItem),
		handle((*Account).query),
	}},
	"states": {"states", jsonProtocol, []operation{
		handle((*Account).startExecution),
		handle((*Account).describeExecution),
		handle((*Account).stopExecution),
	}},
	"lambda": {"lambda", restProtocol{jsonProtocol}, []operation{handle((*Account).invoke)}},
	"eks":    {"eks", restProtocol{jsonProtocol}, []operation{handle((*Account).describeCluster)}},
	"ssm": {"ssm", jsonProtocol, []operation{
		handle((*Account).getParameter),
		handle((*Account).putParameter),
		handle((*Account).describeParameters),
	}},
	"secretsmanager": {"secretsmanager", jsonProtocol, []operation{handle((*Account).getSecret)}},
	"events":         {"events", jsonProtocol, []operation{handle((*Account).putEvents)}},
	"monitoring":     {"cloudwatch", cborProtocol, []operation{handle((*Account).describeAlarms)}},
	"sns":            {"sns", queryProtocol{}, []operation{handle((*Account).publish)}},
	"sts":            {"sts", queryProtocol{}, []operation{handle((*Account).getCallerIdentity)}},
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
	run       func(*Account, smithy.Serializable) (smithy.Serializable, error)
}

// handle makes an operation of a function over the SDK's types, and names it after the input's type.
func handle[I any, In interface {
	*I
	smithy.Serializable
}, Out smithy.Serializable](run func(*Account, In) (Out, error)) operation {
	return operation{
		name:      strings.TrimSuffix(reflect.TypeFor[I]().Name(), "Input"),
		inputType: reflect.TypeFor[In](),
		newInput:  func() smithy.Serializable { return In(new(I)) },
		run: func(a *Account, input smithy.Serializable) (smithy.Serializable, error) {
			typed, _ := input.(In)
			return run(a, typed)
		},
	}
}

func (op operation) writes() bool {
	return !strings.HasPrefix(op.name, "Describe") && !strings.HasPrefix(op.name, "Get") && op.name != "Query"
}

// Do makes any supported call as Outsider, without the wire. The input is the SDK's, such as
// &autoscaling.CreateOrUpdateTagsInput{...}.
func (a *Account) Do(input smithy.Serializable) error {
	for _, s := range services {
		for _, op := range s.operations {
			if op.inputType == reflect.TypeOf(input) {
				_, err := a.runAs(Outsider, op, input)
				return err
			}
		}
	}
	return unsupported(fmt.Sprintf("%T", input))
}
