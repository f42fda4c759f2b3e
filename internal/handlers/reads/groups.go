package reads

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/cloud"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/reading"
)

// Groups starts a reading with those of the groups that exist.
func (r *Reader) Groups(ctx context.Context, names []string) (*reading.Reading, error) {
	found, err := r.Cloud.Groups(ctx, names)
	read := &reading.Reading{Groups: map[string]*reading.Group{}}
	for name, asg := range found {
		read.Groups[name] = &reading.Group{Group: asg}
	}
	return read, err
}

// Targets adds what the groups' instances run, and what each would launch now. The groups share most of the calls.
// The result says, by name, why any group could not be read.
func (r *Reader) Targets(ctx context.Context, groups ...*reading.Group) map[string]error {
	slices.SortFunc(groups, func(a, b *reading.Group) int { return strings.Compare(a.Name, b.Name) })
	var bare []*fleet.Group
	for _, asg := range groups {
		bare = append(bare, &asg.Group)
	}
	var templates *cloud.Templates
	own, shared := make([]error, len(groups)), r.Cloud.AddFacts(ctx, bare...)
	if shared == nil {
		templates, shared = r.Cloud.Templates(ctx, bare...)
	}
	if shared == nil {
		shared = r.Each(ctx, len(groups), func(ctx context.Context, i int) error {
			groups[i].Target, own[i] = templates.Target(ctx, bare[i])
			return nil
		})
	}
	failures := map[string]error{}
	for i, asg := range groups {
		failures[asg.Name] = cmp.Or(shared, own[i])
	}
	return failures
}

// Target is Targets, for one group.
func (r *Reader) Target(ctx context.Context, asg *reading.Group) error {
	return r.Targets(ctx, asg)[asg.Name]
}

// Selected names the request's groups: those given by name, those with all the given tags, or else the enrolled ones.
func (r *Reader) Selected(ctx context.Context, request api.Request) ([]string, error) {
	var groups []fleet.Group
	var err error
	switch {
	case len(request.Groups) > 0:
		groups, err = r.Cloud.GroupsNamed(ctx, request.Groups)
	case len(request.Tags) > 0:
		groups, err = r.Cloud.GroupsTagged(ctx, request.Tags)
	default:
		groups, err = r.enrolled(ctx)
	}
	// A name that was not found stays in, to be refused by name.
	names := slices.Clone(request.Groups)
	for i := range groups {
		names = append(names, groups[i].Name)
	}
	return slices.Compact(slices.Sorted(slices.Values(names))), err
}

// enrolled finds the groups that have opted in: those of this cluster, if a stack names one.
func (r *Reader) enrolled(ctx context.Context) ([]fleet.Group, error) {
	tags := map[string]string{fleet.PolicyTag: ""}
	if r.ClusterName != "" {
		tags[fleet.ClusterTagPrefix+r.ClusterName] = ""
	}
	return r.Cloud.GroupsTagged(ctx, tags)
}

// EnrolledOrNone is enrolled, with no error if no group has opted in.
func (r *Reader) EnrolledOrNone(ctx context.Context) ([]fleet.Group, error) {
	groups, err := r.enrolled(ctx)
	if errors.Is(err, cloud.ErrNoGroup) {
		return nil, nil
	}
	return groups, err
}
