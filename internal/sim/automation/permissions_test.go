package automation

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/noderoll/noderoll"
	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/sim"
	"github.com/noderoll/noderoll/internal/sim/kubernetes"
	"github.com/noderoll/noderoll/internal/sim/stack"
)

var template = noderoll.Template

// tour runs scenarios that between them need every permission. Each fails the test if it is denied anything.
func tour(t *testing.T) []*run {
	followed := build(t, following("$Default", "", "{}")).wait(31 * time.Minute)

	busy := build(t, `
automation: {}
alarms: [errors]
policy: {alarms: [errors], hooks: {beforeDrain: {script: "true"}}}
groups:
- {name: a, nodes: 2, max: 2, launch: parameter, loadBalancer: {kind: classic, deregistrationDelay: 10s}}
- {name: b, nodes: 1, loadBalancer: {kind: controller, deregistrationDelay: 10s}}
events: [{at: 0s, group: b, failLaunches: {for: 12m}}]`+web+"- {name: db, kind: StatefulSet, volume: zonal, node: 0}\n"+
		"- {name: single, kind: Deployment, node: 1}")
	for _, action := range []api.Action{api.Plan, api.Snapshot, api.Doctor, api.Inventory} {
		_, err := busy.Send(t.Context(), api.Request{Action: action})
		busy.must(err)
	}
	// A node that changes just before noderoll's first patch has to be read again.
	admit, raced := busy.Cluster.Before, false
	busy.Cluster.Before = func(request kubernetes.Request) int {
		if request.Verb == "patch" && !raced {
			raced = true
			busy.must(busy.Outside("a", func() error {
				busy.Cluster.SetLabel(busy.Cluster.InstanceOf(request.Name), "changed", "meanwhile")
				return nil
			}))
		}
		return admit(request)
	}

	runs := []*run{
		followed, busy,
		build(t, "automation: {}\ngroups: [{nodes: 1, warmPool: true, loadBalancer: {deregistrationDelay: 1s}}]"),
		build(t, "automation: {}\naccess: kubeconfig\ngroups: [{nodes: 1, max: 1, launch: configuration, newImage: {neverJoins: true}}]\npolicy: {readyTimeout: 2m}"),
		build(t, "automation: {}\ngroups: [{change: nothing, lifecycleHook: {}}]\nevents: [{at: 1m, interrupt: {node: 0}}, {at: 1m, terminate: {node: 1}}]"+web+stuck),
	}
	for _, r := range runs {
		r.settle()
	}
	return runs
}

// grantedAction finds the actions that the template allows its roles. The queue's and the trust policy's are AWS's to use.
var grantedAction = regexp.MustCompile(`(?m)(?:Action"?: |^ +- |^ +)"?((?:autoscaling|cloudwatch|dynamodb|ec2|eks|elasticloadbalancing|events|lambda|secretsmanager|sns|ssm|states):[A-Z]\w+)`)

func TestEveryGrantIsUsedAndNoneCanBeRemoved(t *testing.T) {
	runs := tour(t)
	t.Run("template", func(t *testing.T) {
		grants := grantedAction.FindAllSubmatchIndex(template, -1)
		for _, grant := range grants {
			from, to := grant[2], grant[3]
			without := slices.Concat(template[:from], []byte("none:Removed"), template[to:])
			if !slices.ContainsFunc(runs, func(r *run) bool { return r.wouldBeDenied(without, string(template[from:to])) }) {
				t.Errorf("line %d: nothing needs %s", 1+bytes.Count(template[:from], []byte("\n")), template[from:to])
			}
		}
		// This way of counting sees a grant however it is written, wildcards included.
		for _, r := range runs {
			for _, unused := range r.UnusedGrants() {
				if !slices.ContainsFunc(runs, func(other *run) bool { return other.uses(unused) }) {
					t.Errorf("unused: %s", unused)
				}
			}
		}
		equal(t, "enough grants were found", len(grants) > 40, true)
	})
	t.Run("rbac", func(t *testing.T) {
		_, unused := runs[0].Cluster.Grants()
		for _, r := range runs {
			used, _ := r.Cluster.Grants()
			unused = slices.DeleteFunc(unused, func(grant string) bool { return slices.Contains(used, grant) })
			for _, call := range r.Calls {
				if call.API == "kubernetes" && call.Status == 403 {
					t.Errorf("forbidden: %+v", call)
				}
			}
		}
		equal(t, "unused", fmt.Sprint(unused), "[]")
	})
}

// wouldBeDenied reports whether the run made a call of the action that another template would not allow.
func (r *run) wouldBeDenied(other []byte, action string) bool {
	asked := slices.DeleteFunc(slices.Clone(r.Permissions), func(p sim.Permission) bool { return p.Action != action })
	if len(asked) == 0 {
		return false
	}
	roles := r.roles(other)
	return slices.ContainsFunc(asked, func(p sim.Permission) bool { return !roles[p.RoleARN].Allows(p.Action, p.Resource, p.Keys) })
}

func (r *run) roles(template []byte) map[string]*stack.Role {
	deployed, err := r.Deployed(template)
	r.must(err)
	roles := map[string]*stack.Role{}
	for _, f := range deployed.Functions {
		roles[f.Role.ARN] = f.Role
	}
	for _, m := range deployed.StateMachines {
		roles[m.Role.ARN] = m.Role
	}
	return roles
}

// uses reports whether the run's stack has the grant, and has used it.
func (r *run) uses(grant string) bool {
	fresh, err := r.Deployed(template)
	r.must(err)
	return slices.Contains(fresh.Unused(), grant) && !slices.Contains(r.UnusedGrants(), grant)
}

func TestDrainFailsWithoutAPermissionThatItNeeds(t *testing.T) {
	without := func(manifest []byte, old, replacement string) []byte {
		return bytes.Replace(manifest, []byte(old), []byte(replacement), 1)
	}
	for name, options := range map[string]sim.Options{
		"completing": {Template: without(template, "autoscaling:CompleteLifecycleAction", "none:Removed")},
		"evicting":   {RBAC: without(noderoll.RBAC, "pods/eviction", "pods/none")},
	} {
		r := buildWith(t, hooked("", "30m", "", ""), options).wait(3 * time.Minute)
		equal(t, "completions without the right of "+name, len(r.calls(complete)), 0)
	}
	equal(t, "completions with every right", len(build(t, hooked("", "30m", "", "")).wait(3*time.Minute).calls(complete)), 1)
}

func TestWritesReachOnlyEnrolledGroupsOfThisCluster(t *testing.T) {
	r := build(t, "automation: {followImages: true}\nnodes: 1")
	const group = "arn:aws:autoscaling:us-east-1:123456789012:autoScalingGroup:id:autoScalingGroupName/other"
	for arn, role := range r.roles(template) {
		for _, grant := range grantedAction.FindAllSubmatch(template, -1) {
			action := string(grant[1])
			for _, tag := range []string{"noderoll.io/policy", "kubernetes.io/cluster/" + sim.ClusterName} {
				if !strings.Contains(action, ":Describe") && role.Allows(action, group, map[string][]string{"aws:ResourceTag/" + tag: {"x"}}) {
					t.Errorf("%s may call %s on a group that has only the tag %s", arn, action, tag)
				}
			}
		}
	}
}
