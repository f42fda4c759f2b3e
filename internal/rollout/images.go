package rollout

import (
	"fmt"
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/rotation"
)

// Upgrade is a launch template version that differs from another only in its image.
type Upgrade struct {
	From  fleet.Source `json:"from"`
	Image string       `json:"image"`
	// Version is the new one, once it is known.
	Version string `json:"version,omitempty"`
	// Default is set if the group launches $Default and not $Latest.
	Default bool `json:"default,omitempty"`
}

// Unfollowable says why noderoll cannot change the group's image by publishing a version, or is empty. Moving a
// pinned number would take the right to launch instances and pass roles.
func Unfollowable(group *fleet.Group) string {
	source := group.Spec.Source
	switch {
	case source.Configuration != "":
		return "it uses a launch configuration"
	case len(group.Spec.Sources()) > 1:
		return "its overrides have templates or images of their own"
	case !slices.Contains([]string{"$Latest", "$Default", ""}, source.Version):
		return "it is pinned to version " + source.Version + "; use $Latest or $Default"
	}
	return ""
}

// Newer is the upgrade to the wanted image, or else says why there is none. images holds those that exist.
func Newer(
	group *fleet.Group, from fleet.Source, wanted string, images map[string]fleet.Image, minAge time.Duration,
	now time.Time,
) (*Upgrade, string) {
	next := images[wanted]
	current, known := images[from.Image]
	switch ripe := next.Created.Add(minAge); {
	case !next.Available:
		return nil, fmt.Sprintf("%.40q is not an available AMI", wanted)
	case known && next.Architecture != current.Architecture:
		return nil, fmt.Sprintf("%s is for %s, and the group runs %s", wanted, next.Architecture, current.Architecture)
	case known && !next.Created.After(current.Created):
		return nil, fmt.Sprintf("%s is no newer than %s", wanted, from.Image)
	case now.Before(ripe):
		return nil, fmt.Sprintf("%s is old enough at %s", wanted, ripe.UTC().Format(time.RFC3339))
	}
	return &Upgrade{From: from, Image: wanted, Default: group.Spec.Source.Version != "$Latest"}, ""
}

// Upgraded is a spec of one source, with that version and image.
func Upgraded(spec fleet.Spec, version, image string) fleet.Spec {
	spec.Source.Version, spec.Source.Image = version, image
	spec.Overrides = slices.Clone(spec.Overrides)
	for i := range spec.Overrides {
		spec.Overrides[i].Source = spec.Source
	}
	return spec
}

// RevertDue reports whether the group still launches a version that noderoll published, and that a rotation has failed
// on or an operator rejected.
func (s Sweep) RevertDue(status GroupStatus, target fleet.Spec) bool {
	u, last := status.Upgrade, s.Rotations[status.Group]
	launchesIt := status.Published(target.Source.Image) && target.Source.TemplateID == u.From.TemplateID &&
		// A sweep may have died between publishing the version and storing its number.
		(u.Version == "" || target.Source.Version == u.Version)
	asked := status.Asked.At
	if last != nil {
		asked = reason.Latest(asked, last.AskedAt)
	}
	rejected := slices.ContainsFunc(s.Status.Holds, func(hold rotation.Hold) bool {
		return hold.Rejected && hold.Stops(target.Source.Image, asked)
	})
	return launchesIt && (rejected || blamesTarget(last) && last.Target.Same(target))
}

// Published reports whether the image is the last that noderoll has put in the group's launch template.
func (g GroupStatus) Published(image string) bool {
	return g.Upgrade != nil && g.Upgrade.Image == image
}
