package doctor_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/noderoll/noderoll"
	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/replacement"
	"github.com/noderoll/noderoll/internal/sim"
	"github.com/noderoll/noderoll/internal/sim/account"
	"github.com/noderoll/noderoll/internal/sim/apps"
	"github.com/noderoll/noderoll/internal/sim/clock"
	"github.com/noderoll/noderoll/internal/sim/kubernetes"
	"github.com/noderoll/noderoll/internal/sim/scenario"
	"github.com/noderoll/noderoll/internal/wiring"
)

const (
	group      = scenario.DefaultGroup
	plain      = "nodes: 3"
	kubeconfig = "nodes: 3\naccess: kubeconfig"
	withPlugin = `{apiVersion: v1, kind: Config, current-context: it, contexts: [{name: it, context: {cluster: it, user: it}}],
  clusters: [{name: it, cluster: {server: "https://cluster.invalid"}}],
  users: [{name: it, user: {exec: {apiVersion: client.authentication.k8s.io/v1beta1, command: no-such-plugin}}}]}`
)

// fixture is a simulated stack whose trigger function a test can cut off.
type fixture struct {
	*sim.World
	t *testing.T
	// cluster, if set, answers in the cluster's place. silent is an AWS service that drops every packet.
	cluster http.RoundTripper
	silent  string
	groups  []string
}

func newFixture(t *testing.T, text string) *fixture {
	t.Helper()
	return deployed(t, text, nil)
}

// deployed is newFixture with another template.
func deployed(t *testing.T, text string, template []byte) *fixture {
	t.Helper()
	p := &fixture{t: t}
	s, err := scenario.Parse(t.Name(), []byte(text))
	p.must(err)
	p.World, err = sim.New(s, sim.Options{Seed: 1, Template: template})
	p.must(err)
	for _, name := range p.Account.AutoScaling.GroupNames() {
		p.putHook(name, fleet.HookTransition)
	}
	return p
}

func (p *fixture) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func (p *fixture) putHook(group, transition string) {
	p.must(p.Account.Do(&autoscaling.PutLifecycleHookInput{
		AutoScalingGroupName: &group, LifecycleHookName: new(fleet.HookName), LifecycleTransition: &transition,
	}))
}

type transport func(*http.Request) (*http.Response, error)

func (t transport) RoundTrip(r *http.Request) (*http.Response, error) { return t(r) }

func failing(err error) transport {
	return func(*http.Request) (*http.Response, error) { return nil, err }
}

// examine sends a doctor request to the trigger handler, under the role that the template gives it.
func (p *fixture) examine() []api.Check {
	p.t.Helper()
	var response api.Response
	before := len(p.Calls)
	p.must(p.As(p.t.Context(), "trigger", "", func(ctx context.Context, host wiring.Host) error {
		network, tune := host.AWS.HTTPClient, host.TuneCluster
		host.AWS.HTTPClient = &http.Client{Transport: transport(func(r *http.Request) (*http.Response, error) {
			if strings.HasPrefix(r.URL.Host, p.silent+".") || p.silent == "dynamodb" && strings.Contains(r.URL.Host, ".ddb.") {
				return nil, os.ErrDeadlineExceeded
			}
			return network.Do(r)
		})}
		host.TuneCluster = func(config *rest.Config) {
			if tune(config); p.cluster != nil {
				config.Transport = p.cluster
			}
		}
		handler, err := wiring.Handler("trigger", host)
		p.must(err)
		request, err := json.Marshal(api.Request{Action: api.Doctor, Groups: p.groups})
		p.must(err)
		answer, err := handler.Invoke(ctx, request)
		p.must(err)
		return json.Unmarshal(answer, &response)
	}))
	for _, call := range p.Calls[before:] {
		if call.Writes && call.Action != "InvokeFunction" {
			p.t.Errorf("doctor wrote: %+v", call)
		}
	}
	if len(p.Hooks) > 0 {
		p.t.Errorf("doctor ran hooks: %+v", p.Hooks)
	}
	return response.Checks
}

// shippedRole has the rules of both roles that noderoll rbac prints.
func shippedRole(t *testing.T) *rbacv1.ClusterRole {
	var role, startFirst rbacv1.ClusterRole
	err := errors.Join(yaml.Unmarshal(noderoll.RBAC, &role), yaml.Unmarshal(noderoll.StartFirstRBAC, &startFirst))
	if err != nil {
		t.Fatal(err)
	}
	role.Rules = append(role.Rules, startFirst.Rules...)
	return &role
}

// otherCluster puts in the cluster's place one that grants the role and has these instances as nodes.
func (p *fixture) otherCluster(role *rbacv1.ClusterRole, instances ...string) *kubernetes.Cluster {
	config := kubernetes.Config{Clock: clock.New(sim.Epoch), Role: role}
	for _, id := range instances {
		config.Nodes = append(config.Nodes, kubernetes.Machine{Node: apps.Node{InstanceID: id, Zone: "us-east-1a"}})
	}
	cluster, err := kubernetes.New(config)
	p.must(err)
	p.cluster = cluster
	return cluster
}

func (p *fixture) instances() (ids []string) {
	for instance := range p.Account.AutoScaling.Instances(group) {
		ids = append(ids, instance.ID)
	}
	return ids
}

func (p *fixture) clusterAnswers(status int) {
	p.otherCluster(nil).Before = func(kubernetes.Request) int { return status }
}

func (p *fixture) eks(mode ekstypes.AuthenticationMode, network ekstypes.VpcConfigResponse) {
	network.VpcId, network.SubnetIds, network.ClusterSecurityGroupId = new("vpc-1"), []string{"subnet-1", "subnet-2"}, new("sg-1")
	p.Account.EKS.PutCluster(account.Cluster{Name: sim.ClusterName, Endpoint: "https://cluster.invalid", AuthenticationMode: mode, Network: &network})
}

func (p *fixture) cutOff(network ekstypes.VpcConfigResponse) {
	p.eks("", network)
	p.cluster = failing(os.ErrDeadlineExceeded)
}

// refuse has AWS answer one action with an error.
func (p *fixture) refuse(action string, answer *account.Error) {
	newFixture := p.Account.Before
	p.Account.Before = func(call *account.Call) error {
		if err := newFixture(call); err != nil || call.Action != action {
			return err
		}
		return answer
	}
}

func (p *fixture) template() string {
	settings, _ := p.Account.AutoScaling.Settings(group)
	return *settings.LaunchTemplate.LaunchTemplateName
}

func (p *fixture) launchFrom(alias string) {
	_, err := p.Account.LaunchTemplates.AddVersion(p.template(), account.TemplateData{ImageID: "resolve:ssm:" + alias})
	p.must(err)
}

func (p *fixture) failures() []api.Check {
	p.t.Helper()
	return slices.DeleteFunc(p.examine(), func(c api.Check) bool { return c.Verdict == api.CheckPassed })
}

func TestASoundStackPassesEveryCheck(t *testing.T) {
	const all = "state executions cluster endpoint access rbac tags refusals nodes policy hook target refresh " +
		"events functions"
	for text, want := range map[string]string{
		plain: all, kubeconfig: all,
		"groups: [{nodes: 3, launch: parameter}]":     all,
		"groups: [{nodes: 3, launch: configuration}]": all,
	} {
		var passed []string
		for _, check := range newFixture(t, text).examine() {
			if passed = append(passed, check.Name); check.Verdict != api.CheckPassed {
				t.Errorf("%s: %+v", text, check)
			}
		}
		if got := strings.Join(passed, " "); got != want {
			t.Errorf("%s: the checks were %s", text, got)
		}
	}
}

func TestEachFaultFailsItsOwnCheckAndGivesTheFix(t *testing.T) {
	untrusted := failing(&tls.CertificateVerificationError{Err: x509.UnknownAuthorityError{}})
	for _, c := range []struct {
		name, scenario string
		harm           func(*fixture)
		check, fix     string
	}{
		{"no route to DynamoDB", plain, func(p *fixture) { p.silent = "dynamodb" }, "state", "com.amazonaws.us-east-1.dynamodb"},
		{"no route to Step Functions", plain, func(p *fixture) { p.silent = "states" }, "executions", "com.amazonaws.us-east-1.states"},
		{"no route to EKS", plain, func(p *fixture) { p.silent = "eks" }, "cluster", "com.amazonaws.us-east-1.eks"},
		{"no route to Secrets Manager", kubeconfig, func(p *fixture) { p.silent = "secretsmanager" }, "cluster", "us-east-1.secretsmanager"},
		{"no route to Auto Scaling", plain, func(p *fixture) { p.silent = "autoscaling" }, "groups", "com.amazonaws.us-east-1.autoscaling"},
		{"no route to Parameter Store", "groups: [{name: a, nodes: 1}, {name: b, nodes: 1}]", func(p *fixture) { p.silent = "ssm" }, "policy", "us-east-1.ssm"},
		{"no route to EC2", "groups: [{name: a, nodes: 1}, {name: b, nodes: 1}]", func(p *fixture) { p.silent = "ec2" }, "target", "us-east-1.ec2"},
		{"a boundary denies a call", plain, func(p *fixture) {
			p.refuse("autoscaling:DescribeLifecycleHooks", account.AccessDenied(account.Permission{}))
		}, "hook", "permissions boundary"},
		{"AWS is busy", plain, func(p *fixture) {
			p.refuse("autoscaling:DescribeInstanceRefreshes", account.Throttling())
		}, "refresh", "noderoll doctor --stack noderoll"},
		{"no such cluster", plain, func(p *fixture) {
			p.refuse("eks:DescribeCluster", &account.Error{Status: http.StatusNotFound, Code: "ResourceNotFoundException"})
		}, "cluster", "set ClusterName"},
		{"the secret is no kubeconfig", kubeconfig, func(p *fixture) { p.Account.SecretsManager.PutSecret("kubeconfig", "hunter2") }, "cluster", "put-secret-value --secret-id arn:"},
		{"the kubeconfig needs a plugin", kubeconfig, func(p *fixture) { p.Account.SecretsManager.PutSecret("kubeconfig", withPlugin) }, "cluster", "put-secret-value --secret-id arn:"},

		{"private endpoint", plain, func(p *fixture) { p.cutOff(ekstypes.VpcConfigResponse{EndpointPrivateAccess: true}) },
			"endpoint", "subnets of vpc-1, such as the nodes', and SecurityGroupIds=sg-1, or to a group that sg-1 admits"},
		{"restricted public endpoint", plain, func(p *fixture) {
			p.cutOff(ekstypes.VpcConfigResponse{EndpointPublicAccess: true, PublicAccessCidrs: []string{"192.0.2.0/24"}})
		}, "endpoint", "admits only 192.0.2.0/24"},
		{"public endpoint and no NAT", plain, func(p *fixture) {
			p.cutOff(ekstypes.VpcConfigResponse{EndpointPublicAccess: true, PublicAccessCidrs: []string{"0.0.0.0/0"}})
		}, "endpoint", "leave SubnetIds empty"},
		{"kubeconfig's server unreachable", kubeconfig, func(p *fixture) { p.cluster = failing(os.ErrDeadlineExceeded) }, "endpoint", "set SubnetIds and SecurityGroupIds"},
		{"wrong certificate authority", kubeconfig, func(p *fixture) { p.cluster = untrusted }, "endpoint", "certificate-authority-data"},
		{"intercepted traffic", plain, func(p *fixture) { p.cluster = untrusted }, "endpoint", "not intercepted"},
		{"sick API server", plain, func(p *fixture) { p.clusterAnswers(http.StatusServiceUnavailable) }, "endpoint", "check its health"},

		{"ConfigMap mode", plain, func(p *fixture) {
			p.eks(ekstypes.AuthenticationModeConfigMap, ekstypes.VpcConfigResponse{})
			p.clusterAnswers(http.StatusUnauthorized)
		}, "access", "aws eks update-cluster-config --name simulated --access-config authenticationMode=API_AND_CONFIG_MAP --region us-east-1"},
		{"no access entry", plain, func(p *fixture) { p.clusterAnswers(http.StatusUnauthorized) },
			"access", `--kubernetes-groups noderoll --region us-east-1 --principal-arn "$(aws lambda get-function-configuration --function-name noderoll-trigger`},
		{"anonymous kubeconfig", kubeconfig, func(p *fixture) { p.clusterAnswers(http.StatusForbidden) }, "access", "put-secret-value"},
		{"another cluster", kubeconfig, func(p *fixture) { p.otherCluster(nil, "i-0123456789abcdef0") }, "nodes", "the cluster that they join"},

		{"scheduled events denied", plain, func(p *fixture) {
			p.refuse("ec2:DescribeInstanceStatus", account.AccessDenied(account.Permission{}))
		}, "events", "permissions boundary"},
		{"no such group", plain, func(p *fixture) { p.groups = []string{group, "wrokers"} }, "tags", "describe-auto-scaling-groups"},
		{"no cluster tag", "groups: [{nodes: 1, withoutTags: [kubernetes.io/cluster/simulated]}]", nil,
			"tags", `--tags '[{"ResourceType":"auto-scaling-group","ResourceId":"workers","Key":"kubernetes.io/cluster/simulated","Value":"owned"`},
		{"not enrolled", "groups: [{nodes: 1, withoutTags: [noderoll.io/policy]}]", func(p *fixture) { p.groups = []string{group} }, "tags", "noderoll enroll workers"},
		{"another cluster's group", "groups: [{nodes: 1, tags: {kubernetes.io/cluster/b: owned}, withoutTags: [kubernetes.io/cluster/simulated]}]",
			func(p *fixture) { p.groups = []string{group} }, "tags", "--stack"},
		{"missing policy", "groups: [{nodes: 1, tags: {noderoll.io/policy: fast}}]", nil, "policy", "noderoll policy put fast -f fast.yaml"},
		{"invalid policy", plain, func(p *fixture) { p.Account.SSM.PutParameter(fleet.PolicyPath+"scenario", "maxSurg: 2") }, "policy", "-f scenario.yaml"},
		{"images not followed", plain + "\npolicy: {image: {parameter: /images/nodes}}", nil, "policy", "FollowImages=true"},
		{"missing alarm", plain + "\nalarms: [a]\npolicy: {alarms: [a, b]}", nil, "alarms", "create it"},
		{"no route to CloudWatch", plain + "\npolicy: {alarms: [a]}", func(p *fixture) { p.silent = "monitoring" },
			"alarms", "us-east-1.monitoring"},
		{"hook outside the pattern", plain + "\npolicy: {hooks: {beforeDrain: {function: payroll}}}", nil,
			"hooks", "HookFunctions"},
		{"missing hook", plain + "\nfunctions: {missing: [noderoll-hook-a]}" +
			"\npolicy: {hooks: {afterWait: {function: noderoll-hook-a}}}", nil, "hooks", "create it"},
		{"deleted function", plain + "\nfunctions: {missing: [noderoll-finish]}", nil, "functions", "deploy the stack again"},
		{"no hook", plain, func(p *fixture) {
			p.must(p.Account.Do(&autoscaling.DeleteLifecycleHookInput{AutoScalingGroupName: new(group), LifecycleHookName: new(fleet.HookName)}))
		}, "hook", "noderoll enroll workers"},
		{"hook on launch", plain, func(p *fixture) { p.putHook(group, "autoscaling:EC2_INSTANCE_LAUNCHING") }, "hook", "noderoll enroll workers"},
		{"image parameter outside the pattern", plain, func(p *fixture) {
			p.Account.SSM.PutParameter("/golden/ami", "ami-0123456789abcdef0")
			p.launchFrom("/golden/ami:1")
		}, "target", "such as ImageParameters=golden/ami\n"},
		{"missing image parameter", plain, func(p *fixture) { p.launchFrom("/images/gone") }, "target", "aws ssm get-parameters --names /images/gone"},
		{"deleted template", plain, func(p *fixture) {
			p.must(p.Account.Do(&ec2.DeleteLaunchTemplateInput{LaunchTemplateName: new(p.template())}))
		}, "target", "update-auto-scaling-group --auto-scaling-group-name workers --launch-template"},
		{"Launch suspended", "groups: [{nodes: 1, suspended: [AZRebalance, Launch]}]", nil, "refusals", "--scaling-processes Launch --region"},
		{"managed node group", "groups: [{nodes: 1, tags: {'eks:nodegroup-name': a}}]", nil, "refusals", `"Key":"noderoll.io/policy"`},
		{"another's claim", "groups: [{nodes: 1, tags: {noderoll.io/rotation: theirs}}]", nil, "refusals", `"Key":"noderoll.io/rotation"`},
		{"instance refresh", plain, func(p *fixture) { p.must(p.Account.AutoScaling.StartRefresh(group)) }, "refresh", "cancel-instance-refresh --auto-scaling-group-name workers"},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := newFixture(t, c.scenario)
			if c.harm != nil {
				c.harm(p)
			}
			got := p.failures()
			if len(got) != 1 || got[0].Name != c.check || got[0].Verdict != api.CheckFailed ||
				!strings.Contains(got[0].Fix+"\n"+got[0].Command, c.fix) || strings.Contains(got[0].Found, "hunter2") {
				t.Errorf("got %+v, want only %s to fail, with the fix %s", got, c.check, c.fix)
			}
		})
	}
}

// without takes rights such as "list pods" out of the shipped role.
func without(t *testing.T, rights ...string) *rbacv1.ClusterRole {
	var role rbacv1.ClusterRole
	for _, rule := range shippedRole(t).Rules {
		for _, verb := range rule.Verbs {
			for _, resource := range rule.Resources {
				if !slices.Contains(rights, verb+" "+resource) {
					role.Rules = append(role.Rules, rbacv1.PolicyRule{
						APIGroups: rule.APIGroups, Resources: []string{resource}, Verbs: []string{verb},
					})
				}
			}
		}
	}
	return &role
}

const applyRBAC = "noderoll rbac | kubectl apply -f -"

func TestEachMissingRightIsNamedAndFailsUnlessARotationCanDoWithout(t *testing.T) {
	p := newFixture(t, plain)
	for _, rule := range without(t).Rules {
		right := rule.Verbs[0] + " " + rule.Resources[0]
		p.otherCluster(without(t, right), p.instances()...)
		found, verdict := "noderoll may not "+right, api.CheckFailed
		if right == "patch deployments" || right == "list replicasets" {
			found, verdict = found+", so pods are evicted as before", api.CheckWarned
		}
		got := p.failures()
		if len(got) != 1 || got[0].Verdict != verdict || got[0].Command != applyRBAC ||
			strings.Split(got[0].Found, ":")[0] != found {
			t.Errorf("got %+v, want %s: %s", got, verdict, found)
		}
	}
}

func TestTheRoleOfAnEarlierVersionGetsOneWarningAndEveryOtherCheck(t *testing.T) {
	p := newFixture(t, plain)
	sound := p.examine()
	p.otherCluster(without(t, "list replicasets", "patch deployments"), p.instances()...)
	if got := p.examine(); len(got) != len(sound) {
		t.Errorf("got %d checks, want %d: %+v", len(got), len(sound), got)
	}
	got := p.failures()
	if len(got) != 1 || got[0].Verdict != api.CheckWarned || got[0].Command != applyRBAC ||
		!strings.HasPrefix(got[0].Found, "noderoll may not list replicasets, patch deployments, so pods are evicted") {
		t.Errorf("got %+v", got)
	}
}

func TestAnEssentialRightFailsTheCheckBesideADispensableOne(t *testing.T) {
	p := newFixture(t, plain)
	p.otherCluster(without(t, "list replicasets", "list statefulsets"))
	got := p.failures()
	if len(got) != 1 || got[0].Verdict != api.CheckFailed ||
		got[0].Found != "noderoll may not list replicasets, list statefulsets" {
		t.Errorf("got %+v", got)
	}
}

func TestAStackWithNothingEnrolledIsOnlyWarnedOf(t *testing.T) {
	got := newFixture(t, `groups:
- {name: idle, nodes: 1, withoutTags: [noderoll.io/policy]}
- {name: theirs, nodes: 1, tags: {kubernetes.io/cluster/b: owned}, withoutTags: [kubernetes.io/cluster/simulated]}`).failures()
	if len(got) != 1 || got[0].Verdict != api.CheckWarned || got[0].Name != "groups" {
		t.Errorf("got %+v", got)
	}
}

func TestARotationOfOurOwnIsNoFault(t *testing.T) {
	p := newFixture(t, plain)
	_, err := p.Rotate(t.Context(), group)
	p.must(err)
	if !p.RunUntil(t.Context(), func() bool { return p.Rotation(group).Count(replacement.Waiting) > 0 }) {
		t.Fatal("no node was parked")
	}
	if got := p.failures(); len(got) > 0 {
		t.Errorf("got %+v", got)
	}
}
