package account

import (
	"cmp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
)

// ARN names a resource of this account.
func (e *Environment) ARN(service, resource string) string {
	return "arn:aws:" + service + ":" + e.region + ":" + e.id + ":" + resource
}

// qualify returns a reference that is an ARN as it is, and makes one of a bare name.
func (e *Environment) qualify(reference, service, resource string) string {
	if strings.HasPrefix(reference, "arn:") {
		return reference
	}
	return e.ARN(service, resource)
}

func (e *Environment) groupARN(id, name string) string {
	return e.ARN("autoscaling", "autoScalingGroup:"+id+":autoScalingGroupName/"+name)
}

func (e *Environment) alarmARN(name string) string { return e.ARN("cloudwatch", "alarm:"+name) }

func (e *Environment) busARN(reference *string) string {
	name := cmp.Or(aws.ToString(reference), "default")
	return e.qualify(name, "events", "event-bus/"+name)
}

func (e *Environment) functionARN(reference *string) string {
	return e.qualify(aws.ToString(reference), "lambda", "function:"+aws.ToString(reference))
}

func (e *Environment) parameterARN(reference string) string {
	name, _, _ := strings.Cut(reference, ":")
	if strings.HasPrefix(name, publicPrefix) {
		return "arn:aws:ssm:" + e.region + "::parameter" + name
	}
	return e.qualify(reference, "ssm", "parameter/"+strings.TrimPrefix(name, "/"))
}

// secretARN ends in six characters, as real ones do, so that a policy which forgets them fails here too.
func (e *Environment) secretARN(reference string) string {
	return e.qualify(reference, "secretsmanager", "secret:"+reference+"-a1b2c3")
}

func (e *Environment) tableARN(reference *string) string {
	return e.qualify(aws.ToString(reference), "dynamodb", "table/"+aws.ToString(reference))
}
