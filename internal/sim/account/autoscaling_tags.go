package account

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
)

const (
	maxTags      = 50
	resourceType = "auto-scaling-group"
)

func (s *AutoScaling) createOrUpdateTags(
	in *autoscaling.CreateOrUpdateTagsInput,
) (*autoscaling.CreateOrUpdateTagsOutput, error) {
	if err := s.editTags(in.Tags, withTag); err != nil {
		return nil, err
	}
	s.cloudTrail.record("autoscaling", "CreateOrUpdateTags", parametersOf(in), nil)
	return &autoscaling.CreateOrUpdateTagsOutput{}, nil
}

func (s *AutoScaling) deleteTags(in *autoscaling.DeleteTagsInput) (*autoscaling.DeleteTagsOutput, error) {
	return &autoscaling.DeleteTagsOutput{}, s.editTags(in.Tags, withoutTag)
}

type tagEdit func(group string, tags []astypes.TagDescription, tag astypes.Tag) ([]astypes.TagDescription, error)

// editTags applies an edit for every tag, or for none.
func (s *AutoScaling) editTags(tags []astypes.Tag, edit tagEdit) error {
	var groups []*group
	edited := map[*group][]astypes.TagDescription{}
	for _, tag := range tags {
		if aws.ToString(tag.ResourceType) != resourceType {
			return invalid("The resource type of a tag must be %s.", resourceType)
		}
		g, err := s.changeableGroup(tag.ResourceId)
		if err != nil {
			return err
		}
		if !slices.Contains(groups, g) {
			groups, edited[g] = append(groups, g), slices.Clone(g.Tags)
		}
		if edited[g], err = edit(g.name, edited[g], tag); err != nil {
			return err
		}
	}
	for _, g := range groups {
		g.Tags = edited[g]
		g.changed()
	}
	return nil
}

func withTag(group string, tags []astypes.TagDescription, tag astypes.Tag) ([]astypes.TagDescription, error) {
	key, value := aws.ToString(tag.Key), aws.ToString(tag.Value)
	tags = slices.DeleteFunc(tags, func(old astypes.TagDescription) bool { return *old.Key == key })
	switch {
	case key == "" || strings.HasPrefix(key, "aws:"):
		return nil, invalid("The tag key '%s' is empty or reserved.", key)
	case utf8.RuneCountInString(key) > 128:
		return nil, tooMany("tags.member.key", 128)
	case utf8.RuneCountInString(value) > 256:
		return nil, tooMany("tags.member.value", 256)
	case len(tags) == maxTags:
		return nil, refusal("LimitExceeded", "A group may have at most %d tags.", maxTags)
	}
	return append(tags, astypes.TagDescription{
		Key: &key, Value: &value, PropagateAtLaunch: new(aws.ToBool(tag.PropagateAtLaunch)), ResourceId: &group,
		ResourceType: new(resourceType),
	}), nil
}

// withoutTag deletes a tag, but only with the value that the request gives, if it gives one.
func withoutTag(_ string, tags []astypes.TagDescription, tag astypes.Tag) ([]astypes.TagDescription, error) {
	return slices.DeleteFunc(tags, func(old astypes.TagDescription) bool {
		return *old.Key == aws.ToString(tag.Key) && (tag.Value == nil || *old.Value == *tag.Value)
	}), nil
}
