// Package drift says whether an instance is outdated, and why.
package drift

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/policy"
)

// Scope makes instances outdated for one rotation only.
type Scope struct {
	// ForceRefresh replaces every node created before the rotation started.
	ForceRefresh bool `json:"forceRefresh,omitempty"`
	// Instances are replaced even if they are current.
	Instances []string `json:"instances,omitempty"`
}

// Rules are what an instance is measured against.
type Rules struct {
	Target fleet.Target
	Policy policy.Policy
	Scope  Scope
	// At is when the rotation started. Ages are taken then, so that a rotation cannot chase its own replacements.
	At time.Time
}

// Reason says why the instance is outdated, or is empty. The node is nil for an instance that has none.
func (r *Rules) Reason(instance *fleet.Instance, node *cluster.Node) string {
	if instance.State.Leaving() {
		return ""
	}
	return cmp.Or(r.requested(instance, node), r.OffTarget(instance), r.tooOld(instance))
}

func (r *Rules) requested(instance *fleet.Instance, node *cluster.Node) string {
	created := instance.LaunchedAt
	if node != nil {
		created = node.Created
	}
	switch {
	case slices.Contains(r.Scope.Instances, instance.ID):
		return "chosen for replacement"
	case node != nil && node.DeleteAnnotation != "":
		return "its node has the annotation " + node.DeleteAnnotation
	case node != nil && node.Deleting:
		return "its node is being deleted"
	// Both times are kept to the second.
	case r.Scope.ForceRefresh && !created.IsZero() && created.Before(r.At.Truncate(time.Second)):
		return fmt.Sprintf("forced refresh: created %s, before %s", stamp(created), stamp(r.At))
	}
	return ""
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

func (r *Rules) tooOld(instance *fleet.Instance) string {
	limit, age := r.Policy.MaxNodeAge.Duration, r.At.Sub(instance.LaunchedAt)
	if limit == 0 || instance.LaunchedAt.IsZero() || age < limit {
		return ""
	}
	return fmt.Sprintf("%d hours old, and maxNodeAge is %s", int(age.Hours()), r.Policy.MaxNodeAge)
}

// OffTarget says how the instance differs from what the group launches now, or is empty.
func (r *Rules) OffTarget(instance *fleet.Instance) string {
	var reason string
	for _, wanted := range r.Target.SourcesFor(instance.Type) {
		difference := r.difference(instance.Source, wanted)
		if difference == "" {
			return ""
		}
		reason = cmp.Or(reason, difference)
	}
	return reason
}

// OutdatedWarm lists the instances of the group's warm pool that differ from the target.
func (r *Rules) OutdatedWarm(group *fleet.Group) []fleet.Instance {
	return lists.Where(group.Warm, func(instance fleet.Instance) bool { return r.OffTarget(&instance) != "" })
}

func (r *Rules) difference(has, wanted fleet.Source) string {
	if has.Configuration != wanted.Configuration || has.TemplateID != wanted.TemplateID {
		return fmt.Sprintf("%s → %s", has, wanted)
	}
	var changes []string
	if has.Image != "" && wanted.Image != "" && has.Image != wanted.Image {
		changes = append(changes, fmt.Sprintf("image %s → %s", has.Image, wanted.Image))
	}
	if has.Version == wanted.Version {
		return strings.Join(changes, "")
	}
	fields, known := r.Target.Differences[fleet.VersionChange{TemplateID: has.TemplateID, From: has.Version, To: wanted.Version}]
	changes = append(changes, fields...)
	onlyTags := !slices.ContainsFunc(changes, func(field string) bool { return field != "TagSpecifications" })
	// A revert under $Latest is a copy of the old version, and must not outdate the nodes that never left it.
	if known && (len(changes) == 0 || onlyTags && r.Policy.IgnoreTagChanges) {
		return ""
	}
	reason := fmt.Sprintf("%s → %s", has, wanted.Version)
	if len(changes) > 0 {
		reason += " (" + strings.Join(changes, ", ") + ")"
	}
	return reason
}
