package account

import (
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/aws/aws-sdk-go-v2/service/sfn"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/aws/aws-sdk-go-v2/service/sts"
)

// Permission is one question for IAM.
type Permission struct {
	Action string
	// Resource is an ARN, or "*" for an action that cannot be limited to resources.
	Resource string
	// Keys are the condition keys, such as aws:ResourceTag/team and aws:TagKeys.
	Keys map[string][]string
}

// permissions works out what IAM must allow for a call. Whether IAM does is for Endpoint.Before to say.
type permissions struct {
	env         *Environment
	autoScaling *AutoScaling
	ec2         *EC2
	templates   *LaunchTemplates
}

func (p *permissions) neededFor(call *Call) []Permission {
	var needed []Permission
	switch in := call.Input.(type) {
	case *sts.GetCallerIdentityInput:
		return nil
	case *autoscaling.CreateOrUpdateTagsInput:
		return p.onTags(call.Action, in.Tags)
	case *autoscaling.DeleteTagsInput:
		return p.onTags(call.Action, in.Tags)
	case *autoscaling.CreateAutoScalingGroupInput:
		return []Permission{withRequestTags(p.onGroup(call.Action, in.AutoScalingGroupName), in.Tags)}
	case *autoscaling.LaunchInstancesInput:
		return []Permission{
			p.onGroup(call.Action, in.AutoScalingGroupName),
			{Action: "ec2:CreateFleet", Resource: "*", Keys: map[string][]string{"aws:ViaAWSService": {"true"}}},
			{Action: "ec2:DescribeLaunchTemplateVersions", Resource: "*"},
		}
	case *ec2.CreateLaunchTemplateVersionInput:
		return p.onTemplate(call.Action, in.LaunchTemplateId, in.LaunchTemplateName)
	case *ec2.ModifyLaunchTemplateInput:
		return p.onTemplate(call.Action, in.LaunchTemplateId, in.LaunchTemplateName)
	case *eventbridge.PutEventsInput:
		for _, entry := range in.Entries {
			needed = append(needed, Permission{call.Action, p.env.busARN(entry.EventBusName), map[string][]string{
				"events:source":      {aws.ToString(entry.Source)},
				"events:detail-type": {aws.ToString(entry.DetailType)},
			}})
		}
		return needed
	case *cloudwatch.DescribeAlarmsInput:
		for _, name := range in.AlarmNames {
			needed = append(needed, Permission{Action: call.Action, Resource: p.env.alarmARN(name)})
		}
		if needed != nil {
			return needed
		}
	case *ec2.DescribeLaunchTemplateVersionsInput:
		for _, name := range p.templates.aliasesResolvedBy(in) {
			needed = append(needed, Permission{Action: "ssm:GetParameters", Resource: p.env.parameterARN(name)})
		}
	}
	if call.Group != "" {
		return []Permission{p.onGroup(call.Action, &call.Group)}
	}
	return append([]Permission{{Action: call.Action, Resource: p.resource(call)}}, needed...)
}

func (p *permissions) resource(call *Call) string {
	switch in := call.Input.(type) {
	case *dynamodb.GetItemInput:
		return p.env.tableARN(in.TableName)
	case *dynamodb.PutItemInput:
		return p.env.tableARN(in.TableName)
	case *dynamodb.DeleteItemInput:
		return p.env.tableARN(in.TableName)
	case *dynamodb.QueryInput:
		return p.env.tableARN(in.TableName)
	case *ssm.GetParameterInput:
		return p.env.parameterARN(aws.ToString(in.Name))
	case *ssm.PutParameterInput:
		return p.env.parameterARN(aws.ToString(in.Name))
	case *secretsmanager.GetSecretValueInput:
		return p.env.secretARN(aws.ToString(in.SecretId))
	case *eks.DescribeClusterInput:
		return p.env.ARN("eks", "cluster/"+aws.ToString(in.Name))
	case *cloudwatch.DescribeAlarmsInput:
		return p.env.alarmARN("*")
	case *sns.PublishInput:
		return aws.ToString(in.TopicArn)
	case *lambda.InvokeInput:
		return p.env.functionARN(in.FunctionName)
	case *sfn.StartExecutionInput:
		return aws.ToString(in.StateMachineArn)
	case *sfn.DescribeExecutionInput:
		return aws.ToString(in.ExecutionArn)
	case *sfn.StopExecutionInput:
		return aws.ToString(in.ExecutionArn)
	}
	return "*"
}

func (p *permissions) groupChangedBy(call *Call) *string {
	switch in := call.Input.(type) {
	case *autoscaling.CreateOrUpdateTagsInput:
		return firstTagged(in.Tags)
	case *autoscaling.DeleteTagsInput:
		return firstTagged(in.Tags)
	case *autoscaling.CreateAutoScalingGroupInput:
		return in.AutoScalingGroupName
	case *autoscaling.EnterStandbyInput:
		return in.AutoScalingGroupName
	case *autoscaling.ExitStandbyInput:
		return in.AutoScalingGroupName
	case *autoscaling.SetDesiredCapacityInput:
		return in.AutoScalingGroupName
	case *autoscaling.LaunchInstancesInput:
		return in.AutoScalingGroupName
	case *autoscaling.PutWarmPoolInput:
		return in.AutoScalingGroupName
	case *autoscaling.UpdateAutoScalingGroupInput:
		return in.AutoScalingGroupName
	case *autoscaling.DeleteAutoScalingGroupInput:
		return in.AutoScalingGroupName
	case *autoscaling.SuspendProcessesInput:
		return in.AutoScalingGroupName
	case *autoscaling.ResumeProcessesInput:
		return in.AutoScalingGroupName
	case *autoscaling.DeleteLifecycleHookInput:
		return in.AutoScalingGroupName
	case *autoscaling.PutLifecycleHookInput:
		return in.AutoScalingGroupName
	case *autoscaling.RecordLifecycleActionHeartbeatInput:
		return in.AutoScalingGroupName
	case *autoscaling.CompleteLifecycleActionInput:
		return in.AutoScalingGroupName
	case *autoscaling.TerminateInstanceInAutoScalingGroupInput:
		if i, ok := p.ec2.instances.get(aws.ToString(in.InstanceId)); ok {
			return &i.group.name
		}
		return in.AutoScalingGroupName
	}
	return nil
}

func firstTagged(tags []astypes.Tag) *string {
	if len(tags) == 0 {
		return nil
	}
	return tags[0].ResourceId
}

func (p *permissions) onGroup(action string, name *string) Permission {
	needed := Permission{action, p.env.groupARN("*", aws.ToString(name)), map[string][]string{}}
	if g, err := p.autoScaling.group(name); err == nil {
		needed.Resource = aws.ToString(g.AutoScalingGroupARN)
		for key, value := range g.tags() {
			needed.Keys["aws:ResourceTag/"+key] = []string{value}
			needed.Keys["autoscaling:ResourceTag/"+key] = []string{value}
		}
	}
	return needed
}

func (p *permissions) onTags(action string, tags []astypes.Tag) []Permission {
	var needed []Permission
	for _, tag := range tags {
		needed = append(needed, withRequestTags(p.onGroup(action, tag.ResourceId), tags))
	}
	return needed
}

func withRequestTags(needed Permission, tags []astypes.Tag) Permission {
	for _, tag := range tags {
		needed.Keys["aws:TagKeys"] = append(needed.Keys["aws:TagKeys"], aws.ToString(tag.Key))
		needed.Keys["aws:RequestTag/"+aws.ToString(tag.Key)] = []string{aws.ToString(tag.Value)}
	}
	return needed
}

func (p *permissions) onTemplate(action string, id, name *string) []Permission {
	keys := map[string][]string{}
	if t, err := p.templates.find(id, name); err == nil {
		id = &t.id
		for key, value := range t.tags {
			keys["aws:ResourceTag/"+key] = []string{value}
		}
	}
	return []Permission{{action, p.env.ARN("ec2", "launch-template/"+aws.ToString(id)), keys}}
}
