package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/cloud"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/rotation"
)

func (e *exam) checkGroups(ctx context.Context, names []string) {
	groups, err := e.find(ctx, names)
	if !e.answered("groups", "autoscaling", err) {
		return
	}
	if len(groups)+len(names) == 0 {
		e.add(api.CheckWarned, "groups", "no group of "+e.ClusterName+" is enrolled, so the stack has nothing to do",
			"enrol one that has the tag "+fleet.ClusterTagPrefix+e.ClusterName, "noderoll enroll GROUP")
	}
	for _, e.group = range slices.Compact(slices.Sorted(slices.Values(names))) {
		if !slices.ContainsFunc(groups, func(g fleet.Group) bool { return g.Name == e.group }) {
			e.fail("tags", "there is no such group, or it is being deleted", "check its name",
				e.aws("autoscaling", "describe-auto-scaling-groups", "--query", "AutoScalingGroups[].AutoScalingGroupName"))
		}
	}
	for i := range groups {
		g := &groups[i]
		e.group = g.Name
		if e.checkTags(g) {
			e.checkRefusals(ctx, g)
			e.checkNodes(g)
			e.checkPolicy(ctx, g)
			e.checkHook(ctx, g)
			e.checkTarget(ctx, g)
			e.checkRefresh(ctx, g)
		}
	}
}

// find reads the groups named, or else those that are enrolled and that no other cluster's tag accounts for.
func (e *exam) find(ctx context.Context, names []string) (groups []fleet.Group, err error) {
	if len(names) > 0 {
		groups, err = within(ctx, names, e.Cloud.GroupsNamed)
	} else {
		groups, err = within(ctx, map[string]string{fleet.PolicyTag: ""}, e.Cloud.GroupsTagged)
		groups = slices.DeleteFunc(groups, func(g fleet.Group) bool { return e.isForeign(&g) })
	}
	if errors.Is(err, cloud.ErrNoGroup) {
		return nil, nil
	}
	return groups, err
}

func (e *exam) isForeign(g *fleet.Group) bool {
	return len(g.Clusters()) > 0 && !slices.Contains(g.Clusters(), e.ClusterName)
}

// checkTags reports whether the group could be this stack's, so that the other checks mean something.
func (e *exam) checkTags(g *fleet.Group) bool {
	const check = "tags"
	clusterTag := fleet.ClusterTagPrefix + e.ClusterName
	_, enrolled := g.Tags[fleet.PolicyTag]
	switch {
	case e.isForeign(g):
		e.fail(check, rotation.TagRefusal(g, e.ClusterName).Message, "name that cluster's stack with --stack", "")
		return false
	case len(g.Clusters()) == 0:
		e.fail(check, "it lacks the tag "+clusterTag+", so no stack finds it", "if its nodes are this cluster's, tag it",
			e.aws("autoscaling", "create-or-update-tags", "--tags", fmt.Sprintf(
				`[{"ResourceType":"auto-scaling-group","ResourceId":%q,"Key":%q,"Value":"owned","PropagateAtLaunch":false}]`,
				g.Name, clusterTag)))
	case !enrolled:
		e.fail(check, "it lacks the tag "+fleet.PolicyTag, "enrol it, after which its outdated nodes are replaced unasked",
			enroll(g))
	default:
		e.pass(check, "enrolled in "+e.ClusterName)
	}
	return true
}

func enroll(g *fleet.Group) string { return command("noderoll", []string{"enroll", g.Name}) }

func (e *exam) checkRefusals(ctx context.Context, g *fleet.Group) {
	const check = "refusals"
	if refusal := rotation.Refusal(g); refusal.Exists() {
		fix, command := e.refusalFix(g, refusal.Code)
		e.fail(check, refusal.Message, fix, command)
		return
	}
	if e.silent["dynamodb"] {
		return
	}
	last, err := within(ctx, g.Name, e.Rotation)
	if !e.answered(check, "dynamodb", err) {
		return
	}
	if refusal := rotation.ClaimRefusal(g, last); refusal.Exists() {
		e.fail(check, refusal.Message, "only if that rotation is gone for good", e.untag(g, fleet.ClaimTag))
		return
	}
	e.pass(check, "nothing rules a rotation out")
}

func (e *exam) refusalFix(g *fleet.Group, code reason.Code) (fix, command string) {
	if code == rotation.ProcessSuspended {
		resume := []string{"autoscaling", "resume-processes", "--auto-scaling-group-name", g.Name, "--scaling-processes"}
		return "resume it, unless it was suspended for a reason that still holds",
			e.aws(append(resume, rotation.SuspendedButNeeded(g)...)...)
	}
	return "leave the group out of noderoll", e.aws("autoscaling", "delete-lifecycle-hook",
		"--auto-scaling-group-name", g.Name, "--lifecycle-hook-name", fleet.HookName) + "; " + e.untag(g, fleet.PolicyTag)
}

func (e *exam) untag(g *fleet.Group, key string) string {
	return e.aws("autoscaling", "delete-tags", "--tags",
		fmt.Sprintf(`[{"ResourceType":"auto-scaling-group","ResourceId":%q,"Key":%q}]`, g.Name, key))
}

func (e *exam) checkNodes(g *fleet.Group) {
	serving, joined := 0, 0
	for _, instance := range g.Instances {
		if instance.State == fleet.InService {
			if serving++; e.nodes[instance.ID] {
				joined++
			}
		}
	}
	found := fmt.Sprintf("%d of %d instances in service are nodes of the cluster", joined, serving)
	switch {
	case e.nodes == nil:
	case joined == 0 && serving > 0:
		e.fail("nodes", found,
			"set ClusterName or KubeconfigSecretArn to the cluster that they join, and check that its nodes have provider IDs",
			"kubectl get nodes -o custom-columns=NAME:.metadata.name,ID:.spec.providerID")
	default:
		e.pass("nodes", found)
	}
}

func (e *exam) checkHook(ctx context.Context, g *fleet.Group) {
	const check = "hook"
	if e.silent["autoscaling"] {
		return
	}
	switch present, err := within(ctx, g.Name, e.Cloud.HasHook); {
	case !e.answered(check, "autoscaling", err):
	case present:
		e.pass(check, "terminations wait for a drain")
	default:
		e.fail(check, "it has no termination hook called "+fleet.HookName+", so a scale-in kills pods without a drain",
			"add the hook", enroll(g))
	}
}

func (e *exam) checkTarget(ctx context.Context, g *fleet.Group) {
	const check = "target"
	if e.silent["ec2"] {
		return
	}
	// Without members, no older template version is read.
	bare := &fleet.Group{Name: g.Name, Spec: g.Spec}
	target, err := within(ctx, bare, e.Cloud.Target)
	if err == nil {
		e.pass(check, target.String())
		return
	}
	if !cloud.Rejected(err) && !errors.Is(err, cloud.ErrNoTemplate) {
		e.answered(check, "ec2", err)
		return
	}
	// If the templates can be read with their aliases left alone, then an alias is at fault.
	switch aliases, unread := within(ctx, bare, e.Cloud.ImageAliases); {
	case len(aliases) > 0 && cloud.Denied(err):
		e.fail(check, err.Error(),
			fmt.Sprintf("set the stack's ImageParameters to a pattern that covers %s, such as ImageParameters=%s",
				strings.Join(aliases, ", "), strings.TrimPrefix(aliases[0], "/")), "")
	case len(aliases) > 0:
		e.fail(check, err.Error(), "make the parameter hold an AMI ID, with the data type aws:ec2:image",
			e.aws(append([]string{"ssm", "get-parameters", "--names"}, aliases...)...))
	case errors.Is(err, cloud.ErrNoTemplate), unread != nil && strings.Contains(unread.Error(), "NotFound"):
		e.fail(check, err.Error(), "point the group at a launch template version that exists",
			e.aws("autoscaling", "update-auto-scaling-group",
				"--auto-scaling-group-name", g.Name, "--launch-template", "LaunchTemplateName=NAME,Version=NUMBER"))
	default:
		e.answered(check, "ec2", err)
	}
}

func (e *exam) checkRefresh(ctx context.Context, g *fleet.Group) {
	const check = "refresh"
	if e.silent["autoscaling"] {
		return
	}
	switch refresh, err := within(ctx, g.Name, e.Cloud.ActiveRefresh); {
	case !e.answered(check, "autoscaling", err):
	case refresh == nil:
		e.pass(check, "no instance refresh is under way")
	default:
		e.fail(check,
			fmt.Sprintf("the instance refresh %s is %s, and no rotation starts beside one", refresh.ID, refresh.Status),
			"cancel it, and turn off what started it, such as Terraform's instance_refresh block",
			e.aws("autoscaling", "cancel-instance-refresh", "--auto-scaling-group-name", g.Name))
	}
}
