package account

import (
	"math"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/noderoll/noderoll/internal/sim/wildcard"
)

// maxFilterValues is the most that one request may give in all its filters.
const maxFilterValues = 200

// ec2Filter makes one test of a request's filters, over tags and the named fields of a resource.
func ec2Filter[T any](filters []ec2types.Filter, tags func(T) []ec2types.Tag,
	fields map[string]func(T) string) (func(T) bool, error) {
	var tests []func(T) bool
	values := 0
	for _, filter := range filters {
		if values += len(filter.Values); values > maxFilterValues {
			return nil, refusal("FilterLimitExceeded",
				"The maximum number of filter values specified on a single call is %d", maxFilterValues)
		}
		name, wanted := aws.ToString(filter.Name), anyOf(filter.Values)
		if field, ok := fields[name]; ok {
			tests = append(tests, func(resource T) bool { return wanted(field(resource)) })
			continue
		}
		matches := tagMatcher(name, wanted)
		if matches == nil {
			return nil, unsupported("the filter " + name)
		}
		tests = append(tests, func(resource T) bool {
			return slices.ContainsFunc(tags(resource), func(tag ec2types.Tag) bool {
				return matches(*tag.Key, *tag.Value)
			})
		})
	}
	return func(resource T) bool {
		return !slices.ContainsFunc(tests, func(passes func(T) bool) bool { return !passes(resource) })
	}, nil
}

func anyOf(values []string) func(string) bool {
	exact := sets.New(values...)
	patterns := slices.DeleteFunc(slices.Clone(values), func(value string) bool {
		return !strings.ContainsAny(value, "*?")
	})
	return func(text string) bool {
		return exact.Has(text) || slices.ContainsFunc(patterns, func(pattern string) bool {
			return wildcard.Match(pattern, text)
		})
	}
}

// tagMatcher reads the filters tag-key, tag-value and tag:<key>, and returns nil for any other.
func tagMatcher(filter string, wanted func(string) bool) func(key, value string) bool {
	named, ok := strings.CutPrefix(filter, "tag:")
	switch {
	case ok:
		return func(key, value string) bool { return key == named && wanted(value) }
	case filter == "tag-key":
		return func(key, _ string) bool { return wanted(key) }
	case filter == "tag-value":
		return func(_, value string) bool { return wanted(value) }
	}
	return nil
}

// ec2Paging has no page size unless one is asked for, which a request for particular ids may not do.
func ec2Paging(ids []string, token *string, size *int32) (paging, error) {
	switch {
	case size == nil:
		return paging{token, nil, math.MaxInt32, math.MaxInt32}, nil
	case len(ids) > 0:
		return paging{}, refusal("InvalidParameterCombination",
			"A list of ids cannot be used with the parameter maxResults")
	case *size < 5:
		return paging{}, invalid("Value ( %d ) for parameter maxResults is invalid. Expecting a value of at least 5.",
			*size)
	}
	return paging{token, size, 1000, 1000}, nil
}
