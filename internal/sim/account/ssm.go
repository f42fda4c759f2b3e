package account

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	ssmtypes "github.com/aws/aws-sdk-go-v2/service/ssm/types"
)

// SSM is Parameter Store.
type SSM struct {
	env         *Environment
	eventBridge *EventBridge
	parameters  map[string][]ssmtypes.Parameter // every version, oldest first
	storage     map[string]parameterStorage
}

// publicPrefix marks the parameters that AWS owns.
const publicPrefix = "/aws/service/"

// PutParameter adds a version of a parameter. That raises an event unless the parameter is a public one.
func (s *SSM) PutParameter(name, value string) {
	versions, operation := s.parameters[name], "Update"
	if len(versions) == 0 {
		operation = "Create"
	}
	s.parameters[name] = append(versions, ssmtypes.Parameter{
		Name: &name, ARN: new(s.env.parameterARN(name)), Type: ssmtypes.ParameterTypeString, DataType: new("text"),
		Value: &value, Version: int64(len(versions) + 1), LastModifiedDate: new(s.env.now()),
	})
	if !strings.HasPrefix(name, publicPrefix) {
		s.eventBridge.emit("aws.ssm", "Parameter Store Change", s.env.parameterARN(name), detail{
			"operation": operation, "name": name, "type": "String",
		})
	}
}

// parameter finds name or name:version, where the name may be an ARN of this account.
func (s *SSM) parameter(reference string) (ssmtypes.Parameter, error) {
	name, selector, pinned := strings.Cut(strings.TrimPrefix(reference, s.env.ARN("ssm", "parameter")), ":")
	versions := s.parameters[name]
	if len(versions) == 0 {
		return ssmtypes.Parameter{}, refusal("ParameterNotFound", "Parameter %s not found.", name)
	}
	if !pinned {
		return versions[len(versions)-1], nil
	}
	number, err := strconv.Atoi(selector)
	if err != nil || number < 1 || number > len(versions) {
		return ssmtypes.Parameter{}, refusal("ParameterVersionNotFound", "Version %s of parameter %s not found.",
			selector, name)
	}
	return versions[number-1], nil
}

func (s *SSM) getParameter(in *ssm.GetParameterInput) (*ssm.GetParameterOutput, error) {
	parameter, err := s.parameter(aws.ToString(in.Name))
	return &ssm.GetParameterOutput{Parameter: &parameter}, err
}

// parameterStorage is how a parameter that was put through the API is kept.
type parameterStorage struct {
	advanced bool
	key      *string
}

var nestedParameter = regexp.MustCompile(`\{\{.*\}\}`)

func (s *SSM) putParameter(in *ssm.PutParameterInput) (*ssm.PutParameterOutput, error) {
	name, value := aws.ToString(in.Name), aws.ToString(in.Value)
	advanced := in.Tier == ssmtypes.ParameterTierAdvanced
	switch {
	case len(s.parameters[name]) > 0 && !aws.ToBool(in.Overwrite):
		return nil, refusal("ParameterAlreadyExists", "The parameter already exists.")
	case s.storage[name].advanced && !advanced:
		return nil, invalid("An advanced parameter cannot be made a standard one.")
	case len(value) > 8<<10 || len(value) > 4<<10 && !advanced:
		return nil, invalid("The value is too long for the parameter's tier.")
	case nestedParameter.MatchString(value):
		return nil, invalid("A parameter's value cannot nest another parameter.")
	}
	s.PutParameter(name, value)
	s.storage[name] = parameterStorage{advanced, in.KeyId}
	return &ssm.PutParameterOutput{Version: int64(len(s.parameters[name]))}, nil
}

func (s *SSM) describeParameters(in *ssm.DescribeParametersInput) (out *ssm.DescribeParametersOutput, err error) {
	names := slices.Sorted(maps.Keys(s.parameters))
	for _, filter := range in.ParameterFilters {
		kind := aws.ToString(filter.Key) + " " + aws.ToString(filter.Option)
		if len(filter.Values) != 1 || kind != "Name Equals" && kind != "Path Recursive" {
			return nil, unsupported("the parameter filter " + kind)
		}
		names = slices.DeleteFunc(names, func(name string) bool {
			if kind == "Name Equals" {
				return name != filter.Values[0]
			}
			return !strings.HasPrefix(name, filter.Values[0]+"/")
		})
	}
	out = &ssm.DescribeParametersOutput{}
	out.Parameters, out.NextToken, err = page(s.env, names, paging{in.NextToken, in.MaxResults, 10, 50},
		func(name string) (ssmtypes.ParameterMetadata, bool) {
			latest, storage := s.parameters[name][len(s.parameters[name])-1], s.storage[name]
			described := ssmtypes.ParameterMetadata{
				Name: &name, Version: latest.Version, LastModifiedDate: latest.LastModifiedDate,
				Tier: ssmtypes.ParameterTierStandard, KeyId: storage.key,
			}
			if storage.advanced {
				described.Tier = ssmtypes.ParameterTierAdvanced
			}
			return described, true
		})
	return out, err
}
