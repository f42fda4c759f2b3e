package account_test

import (
	"errors"
	"io"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/ssm"

	"github.com/noderoll/noderoll/internal/sim/account"
)

func tag(key, value string) []astypes.Tag {
	return []astypes.Tag{{ResourceId: workers, ResourceType: new("auto-scaling-group"), Key: &key, Value: &value, PropagateAtLaunch: new(false)}}
}

func TestBeforeSeesWhatIAMWould(t *testing.T) {
	w := newWorld(t)
	arn := *w.describe().AutoScalingGroupARN
	var call *account.Call
	w.Before = func(c *account.Call) error { call = c; return nil }
	keys := map[string][]string{"aws:ResourceTag/team": {"a<b> & c"}, "autoscaling:ResourceTag/team": {"a<b> & c"}}

	w.ok(w.terminate(false, w.first[0]))
	equal(t, call.Permissions, []account.Permission{{Action: "autoscaling:TerminateInstanceInAutoScalingGroup", Resource: arn, Keys: keys}})
	equal(t, []string{call.AccessKeyID, call.Group}, []string{caller, *workers})
	equal(t, call.Writes && call.RequestBytes > 0 && call.ResponseBytes > 0, true)

	must(w.scaling.CreateOrUpdateTags(w.ctx, &autoscaling.CreateOrUpdateTagsInput{Tags: tag("k", "v")}))
	keys["aws:TagKeys"], keys["aws:RequestTag/k"] = []string{"k"}, []string{"v"}
	equal(t, call.Permissions, []account.Permission{{Action: "autoscaling:CreateOrUpdateTags", Resource: arn, Keys: keys}})

	w.describe()
	equal(t, call.Permissions, []account.Permission{{Action: "autoscaling:DescribeAutoScalingGroups", Resource: "*"}})
	equal(t, call.Writes, false)

	call = nil
	must(autoscaling.NewFromConfig(w.Config(account.Outsider)).DescribeAutoScalingGroups(w.ctx, nil))
	equal(t, call, nil)
}

func TestEachProtocolSpellsARefusalItsOwnWay(t *testing.T) {
	w := newWorld(t)
	w.Before = func(c *account.Call) error { return account.AccessDenied(c.Permissions[0]) }
	w.refused(w.enter(false, w.first[0]), "AccessDenied", "autoscaling:EnterStandby")
	w.refused(errorOf(ec2.NewFromConfig(w.config).DescribeInstances(w.ctx, nil)), "UnauthorizedOperation", "ec2:DescribeInstances")
	w.refused(errorOf(ssm.NewFromConfig(w.config).GetParameter(w.ctx, &ssm.GetParameterInput{Name: new("/a/b")})), "AccessDeniedException", ":parameter/a/b")
	w.refused(errorOf(eks.NewFromConfig(w.config).DescribeCluster(w.ctx, &eks.DescribeClusterInput{Name: new("prod")})), "AccessDeniedException", ":cluster/prod")
	w.refused(errorOf(cloudwatch.NewFromConfig(w.config).DescribeAlarms(w.ctx, nil)), "AccessDeniedException", "cloudwatch:DescribeAlarms")
	w.refused(errorOf(w.scaling.DescribePolicies(w.ctx, nil)), "NotSimulated", "autoscaling:DescribePolicies")
	w.refused(errorOf(elbv2.NewFromConfig(w.config).DescribeLoadBalancers(w.ctx, nil)), "NotSimulated", "2015-12-01")
	equal(t, w.size().Standby, 0)
}

func TestTheSDKRetriesPassingFaults(t *testing.T) {
	w := newWorld(t)
	faults := []error{account.Throttling(), account.Unavailable(), nil}
	w.Before = func(*account.Call) (err error) {
		err, faults = faults[0], faults[1:]
		return err
	}
	w.ok(w.enter(true, w.first[0]))
	equal(t, []int{len(faults), w.size().Desired}, []int{0, 2})
}

func TestALostReplyMakesTheSDKSendAChangeTwice(t *testing.T) {
	w := newWorld(t)
	w.After = func(*account.Call) error {
		w.After = nil
		return io.ErrUnexpectedEOF
	}
	w.refused(w.enter(true, w.first[0]), validation, "is not in InService")
	w.expect(2, "EnteringStandby InService InService")
}

func TestServesEveryServiceOnOneEndpoint(t *testing.T) {
	w := newWorld(t)
	var dropOnce sync.Once
	w.Before = func(*account.Call) (err error) {
		dropOnce.Do(func() { err = errors.New("dropped") })
		return err
	}
	server := httptest.NewServer(w.Account)
	defer server.Close()
	config := w.config
	config.BaseEndpoint, config.HTTPClient = &server.URL, server.Client()
	equal(t, len(must(autoscaling.NewFromConfig(config).DescribeAutoScalingGroups(w.ctx, nil)).AutoScalingGroups), 1)
	equal(t, len(must(ec2.NewFromConfig(config).DescribeInstances(w.ctx, nil)).Reservations), 3)
}

func TestReadsTrailWritesByTheLag(t *testing.T) {
	w := newWorld(t)
	w.Faults.Lag = 10 * time.Second
	w.ok(w.terminate(true, w.first[0]))
	w.wait(9)
	w.expect(3, "InService InService InService")
	equal(t, len(w.activities()), 0)
	w.wait(1)
	w.expect(2, "Terminating InService InService")
	w.wait(29)
	w.expect(2, "Terminating InService InService")

	w.ok(w.AutoScaling.SetDesired(*workers, 3))
	w.wait(10)
	w.expect(3, "InService InService")
	w.refused(errorOf(ec2.NewFromConfig(w.config).DescribeInstances(w.ctx, &ec2.DescribeInstancesInput{InstanceIds: []string{w.newest().ID}})), "InvalidInstanceID.NotFound", "")
}

func TestPagesSkipNothingWhenAnInstanceLeavesBetweenThem(t *testing.T) {
	w := newWorld(t)
	w.Faults.PageSize = 2
	pages := autoscaling.NewDescribeAutoScalingInstancesPaginator(w.scaling, nil)
	first := must(pages.NextPage(w.ctx)).AutoScalingInstances
	equal(t, []string{*first[0].InstanceId, *first[1].InstanceId, *first[0].HealthStatus}, []string{w.first[0], w.first[1], "HEALTHY"})
	w.ok(w.terminate(true, w.first[0]))
	w.settle()
	equal(t, *must(pages.NextPage(w.ctx)).AutoScalingInstances[0].InstanceId, w.first[2])
	equal(t, pages.HasMorePages(), false)

	w.refused(errorOf(w.scaling.DescribeAutoScalingGroups(w.ctx, &autoscaling.DescribeAutoScalingGroupsInput{NextToken: new("x")})), "InvalidNextToken", "")
	w.refused(errorOf(w.scaling.DescribeAutoScalingGroups(w.ctx, &autoscaling.DescribeAutoScalingGroupsInput{MaxRecords: aws.Int32(101)})), validation, "100")
	w.refused(errorOf(w.scaling.DescribeAutoScalingInstances(w.ctx, &autoscaling.DescribeAutoScalingInstancesInput{InstanceIds: make([]string, 51)})), validation, "50")
}

func TestTagsKeepTheirTextAndLimits(t *testing.T) {
	w := newWorld(t)
	equal(t, *w.describe().Tags[0].Value, "a<b> & c")
	tooLong := append(tag("fine", ""), tag("k", strings.Repeat("x", 257))...)
	w.refused(errorOf(w.scaling.CreateOrUpdateTags(w.ctx, &autoscaling.CreateOrUpdateTagsInput{Tags: tooLong})), validation, "256")
	must(w.scaling.DeleteTags(w.ctx, &autoscaling.DeleteTagsInput{Tags: tag("team", "a<b> & c")}))
	equal(t, len(w.describe().Tags), 0)
}

func TestEC2DescribesInstancesByFilter(t *testing.T) {
	w := newWorld(t)
	filtered := func(name string, values ...string) (*ec2.DescribeInstancesOutput, error) {
		return ec2.NewFromConfig(w.config).DescribeInstances(w.ctx, &ec2.DescribeInstancesInput{Filters: []ec2types.Filter{{Name: &name, Values: values}}})
	}
	i := must(filtered("instance-id", w.first[1], "i-unknown")).Reservations[0].Instances[0]
	equal(t, []string{*i.InstanceId, *i.ImageId, string(i.State.Name), *i.Placement.AvailabilityZone}, []string{w.first[1], "ami-old", "running", "us-east-1b"})
	equal(t, *i.LaunchTime, epoch.Add(-time.Hour))
	equal(t, len(must(filtered("tag:aws:autoscaling:groupName", "other")).Reservations), 0)
	w.refused(errorOf(filtered("instance-id", make([]string, 201)...)), "FilterLimitExceeded", "200")

	w.ok(w.terminate(true, w.first[0]))
	w.settle()
	equal(t, must(filtered("tag:aws:autoscaling:groupName", *workers)).Reservations[0].Instances[0].State.Name, "terminated")
	w.wait(3601)
	equal(t, len(must(filtered("tag:aws:autoscaling:groupName", "work*")).Reservations), 2)
}

func TestTemplateVersionsInheritAndResolveAliases(t *testing.T) {
	w := newWorld(t, func(_ *world, s *account.GroupSpec) { s.Version = "" })
	w.CloudTrail.Logging = true
	client, name := ec2.NewFromConfig(w.config), new("nodes")
	w.SSM.PutParameter("/images/node", "ami-new")
	create := &ec2.CreateLaunchTemplateVersionInput{
		LaunchTemplateName: name, SourceVersion: new("1"), ClientToken: new("once"),
		LaunchTemplateData: &ec2types.RequestLaunchTemplateData{
			ImageId: new("resolve:ssm:/images/node"), SecurityGroupIds: []string{"sg-1"},
			TagSpecifications: []ec2types.LaunchTemplateTagSpecificationRequest{{ResourceType: "instance", Tags: []ec2types.Tag{{Key: new("k"), Value: new("v")}}}},
		},
	}
	for range 2 {
		equal(t, *must(client.CreateLaunchTemplateVersion(w.ctx, create)).LaunchTemplateVersion.VersionNumber, 2)
	}
	var needed []account.Permission
	w.Before = func(c *account.Call) error { needed = c.Permissions; return nil }
	version := func(which string, resolve bool) *ec2types.ResponseLaunchTemplateData {
		in := &ec2.DescribeLaunchTemplateVersionsInput{LaunchTemplateName: name, Versions: []string{which}, ResolveAlias: &resolve}
		return must(client.DescribeLaunchTemplateVersions(w.ctx, in)).LaunchTemplateVersions[0].LaunchTemplateData
	}
	data := version("$Latest", true)
	equal(t, []string{*data.ImageId, *data.UserData, data.SecurityGroupIds[0], *data.TagSpecifications[0].Tags[0].Value}, []string{"ami-new", "am9pbg==", "sg-1", "v"})
	equal(t, needed[1], account.Permission{Action: "ssm:GetParameters", Resource: w.ARN("ssm", "parameter/images/node")})
	equal(t, *version("2", false).ImageId, "resolve:ssm:/images/node")
	equal(t, *version("$Default", false).ImageId, "ami-old")

	must(client.ModifyLaunchTemplate(w.ctx, &ec2.ModifyLaunchTemplateInput{LaunchTemplateName: name, DefaultVersion: new("2")}))
	equal(t, *must(client.DescribeLaunchTemplates(w.ctx, nil)).LaunchTemplates[0].DefaultVersionNumber, 2)
	w.park()
	equal(t, w.newest().ImageID, "ami-new")
	equal(t, []string{w.events[0].Source, w.events[1].DetailType, w.events[2].Source}, []string{"aws.ssm", "AWS API Call via CloudTrail", "aws.ec2"})

	images := must(client.DescribeImages(w.ctx, &ec2.DescribeImagesInput{Owners: []string{"self"}, Filters: []ec2types.Filter{{Name: new("name"), Values: []string{"*new"}}}})).Images
	equal(t, *images[0].ImageId, "ami-new")
}
