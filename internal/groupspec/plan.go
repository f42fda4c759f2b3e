package groupspec

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"

	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/rotation"
)

// Plan is the difference between a group and what is wanted of it.
type Plan struct {
	Group  string `json:"group"`
	Create bool   `json:"create"`
	// Changes is empty if there is nothing to do.
	Changes []Change `json:"changes"`
	// Warnings describe side effects, and differences that applying leaves as they are.
	Warnings []string `json:"warnings,omitempty"`

	// Policy is the name of the one that the group is to be enrolled with, if it is.
	Policy string `json:"-"`
	// Cluster is the one that the group belongs to.
	Cluster string `json:"-"`

	calls calls
	// duringRotation lets the plan change a group that is claimed.
	duringRotation bool
	// compare makes the plan from the account's state, so that Apply can make it again.
	compare func(*Plan, found) error
}

// Change is one setting that differs. Its fields are safe to print. From is empty for something new, and To for
// something removed.
type Change struct {
	Field string `json:"field"`
	From  string `json:"from,omitempty"`
	To    string `json:"to,omitempty"`
}

// RefusalError says why a group is not enrolled. Nothing has been changed.
type RefusalError struct{ error }

func refuse(format string, args ...any) error { return RefusalError{fmt.Errorf(format, args...)} }

// PlanGroup compares a group with its file. It changes nothing.
func PlanGroup(ctx context.Context, client *autoscaling.Client, g Group) (Plan, error) {
	return makePlan(ctx, client, g.Name, func(p *Plan, have found) error {
		if clusters := have.summary().Clusters(); len(clusters) > 0 && !have.hasTag(fleet.ClusterTagPrefix+g.Cluster) {
			return fmt.Errorf("group %q belongs to cluster %q, not %q; check name and cluster in the file",
				g.Name, clusters[0], g.Cluster)
		}
		p.Cluster = g.Cluster
		p.compareSettings(g, have)
		p.compareTags(g, have)
		p.compareHook(g.Enroll, have)
		if g.Enroll {
			p.Policy = cmp.Or(g.Policy, defaultPolicy)
			p.warnIfNeverRotated(have, g.Tags)
		}
		if have.group == nil {
			p.createInstead(have)
		}
		return nil
	})
}

// PlanEnrollment compares only noderoll's tag and lifecycle hook, on a group that must exist. It changes nothing.
// An empty policyName keeps the name that the group has, or else means default.
func PlanEnrollment(ctx context.Context, client *autoscaling.Client, group, policyName string) (Plan, error) {
	err := cmp.Or(validateName("GROUP", group), ValidatePolicyName("--policy-name", cmp.Or(policyName, defaultPolicy)))
	if err != nil {
		return Plan{}, err
	}
	return makePlan(ctx, client, group, func(p *Plan, have found) error {
		group := have.summary()
		switch refusal := rotation.Refusal(&group); {
		case have.group == nil:
			return refuse("there is no group named %q, or it is being deleted; check its case, the region and the account",
				p.Group)
		case len(group.Clusters()) == 0:
			return refuse("group %q has no %s<name> tag, so no stack would find it; add that tag first",
				p.Group, fleet.ClusterTagPrefix)
		// A rotation suspends processes itself.
		case refusal.Exists() && !have.hasTag(fleet.ClaimTag):
			return refuse("the stack would refuse to rotate group %q: %s", p.Group, refusal.Message)
		}
		p.Cluster = strings.Join(group.Clusters(), " and ")
		p.Policy = cmp.Or(policyName, have.tag(fleet.PolicyTag), defaultPolicy)
		p.compareTag(fleet.PolicyTag, p.Policy, have)
		p.compareHook(true, have)
		// Without its policy tag a rotation may neither go on nor undo anything, so that tag can be put back at any time.
		p.duringRotation = !have.hasTag(fleet.PolicyTag)
		return nil
	})
}

func makePlan(
	ctx context.Context, client *autoscaling.Client, name string, compare func(*Plan, found) error,
) (Plan, error) {
	have, err := find(ctx, client, name)
	if err != nil {
		return Plan{}, err
	}
	p := Plan{Group: name, Changes: []Change{}, compare: compare}
	if err := compare(&p, have); err != nil {
		return Plan{}, err
	}
	if len(p.Changes) > 0 && have.group != nil {
		if err := p.refusal(have); err != nil {
			return Plan{}, err
		}
	}
	return p, nil
}

// refusal says why an existing group must not be changed now, if there is a reason.
func (p *Plan) refusal(have found) error {
	count := len(have.tags)
	for _, tag := range p.calls.setTags {
		if !have.hasTag(*tag.Key) {
			count++
		}
	}
	for key := range have.tags {
		if strings.HasPrefix(key, "aws:") { // these do not count towards the limit
			count--
		}
	}
	switch {
	case have.hasTag(fleet.ClaimTag) && !p.duringRotation:
		return fmt.Errorf("group %q is being rotated (%s is %q); wait for that rotation to end, or abort it",
			p.Group, fleet.ClaimTag, have.tag(fleet.ClaimTag))
	case have.group.Operator != nil && aws.ToString(have.group.Operator.Principal) != "":
		return fmt.Errorf("group %q is operated by %q; change it through that service",
			p.Group, *have.group.Operator.Principal)
	case have.hasTag("eks:nodegroup-name"):
		return fmt.Errorf("group %q belongs to an EKS managed node group; change it through EKS", p.Group)
	case count > maxTags:
		return fmt.Errorf("group %q would have %d tags before any is removed, and the limit is %d; remove some first",
			p.Group, count, maxTags)
	}
	return nil
}

// warnIfNeverRotated warns whoever declares a group that something rules a rotation out.
func (p *Plan) warnIfNeverRotated(have found, newTags map[string]string) {
	group := have.summary()
	maps.Copy(group.Tags, newTags)
	if refusal := rotation.Refusal(&group); refusal.Exists() {
		p.warn("noderoll will refuse to rotate this group: %s", refusal.Message)
	}
}

// String shows the difference, a line for each change and warning.
func (p Plan) String() string {
	var b strings.Builder
	switch {
	case p.Create:
		fmt.Fprintf(&b, "Create group %q:\n", p.Group)
	case len(p.Changes) > 0:
		fmt.Fprintf(&b, "Update group %q:\n", p.Group)
	default:
		fmt.Fprintf(&b, "Group %q: nothing to change.\n", p.Group)
	}
	for _, c := range p.Changes {
		switch {
		case c.From == "":
			fmt.Fprintf(&b, "  + %s: %s\n", c.Field, c.To)
		case c.To == "":
			fmt.Fprintf(&b, "  - %s: %s\n", c.Field, c.From)
		default:
			fmt.Fprintf(&b, "  ~ %s: %s -> %s\n", c.Field, c.From, c.To)
		}
	}
	for _, warning := range p.Warnings {
		fmt.Fprintf(&b, "Warning: %s\n", warning)
	}
	return b.String()
}
