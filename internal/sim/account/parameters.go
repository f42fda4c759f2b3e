package account

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	ssmtypes "github.com/aws/aws-sdk-go-v2/service/ssm/types"
)

// publicPrefix marks the parameters that AWS owns.
const publicPrefix = "/aws/service/"

// PutParameter adds a version of a parameter. That raises an event unless the parameter is a public one.
func (a *Account) PutParameter(name, value string) {
	versions, operation := a.parameters[name], "Update"
	if len(versions) == 0 {
		operation = "Create"
	}
	a.parameters[name] = append(versions, ssmtypes.Parameter{
		Name: &name, ARN: new(a.parameterARN(name)), Type: ssmtypes.ParameterTypeString, DataType: new("text"),
		Value: &value, Version: int64(len(versions) + 1), LastModifiedDate: new(a.now()),
	})
	if !strings.HasPrefix(name, publicPrefix) {
		a.emit("aws.ssm", "Parameter Store Change", a.parameterARN(name), detail{"operation": operation, "name": name, "type": "String"})
	}
}

func (a *Account) parameterARN(reference string) string {
	name, _, _ := strings.Cut(reference, ":")
	if strings.HasPrefix(name, publicPrefix) {
		return "arn:aws:ssm:" + a.region + "::parameter" + name
	}
	return a.qualify(reference, "ssm", "parameter/"+strings.TrimPrefix(name, "/"))
}

// parameter finds name or name:version, where the name may be an ARN of this account.
func (a *Account) parameter(reference string) (ssmtypes.Parameter, error) {
	name, selector, pinned := strings.Cut(strings.TrimPrefix(reference, a.ARN("ssm", "parameter")), ":")
	versions := a.parameters[name]
	if len(versions) == 0 {
		return ssmtypes.Parameter{}, refusal("ParameterNotFound", "Parameter %s not found.", name)
	}
	if !pinned {
		return versions[len(versions)-1], nil
	}
	number, err := strconv.Atoi(selector)
	if err != nil || number < 1 || number > len(versions) {
		return ssmtypes.Parameter{}, refusal("ParameterVersionNotFound", "Version %s of parameter %s not found.", selector, name)
	}
	return versions[number-1], nil
}

func (a *Account) getParameter(in *ssm.GetParameterInput) (*ssm.GetParameterOutput, error) {
	parameter, err := a.parameter(aws.ToString(in.Name))
	return &ssm.GetParameterOutput{Parameter: &parameter}, err
}

// parameterStorage is how a parameter that was put through the API is kept.
type parameterStorage struct {
	advanced bool
	key      *string
}

var nestedParameter = regexp.MustCompile(`\{\{.*\}\}`)

func (a *Account) putParameter(in *ssm.PutParameterInput) (*ssm.PutParameterOutput, error) {
	name, value := aws.ToString(in.Name), aws.ToString(in.Value)
	advanced := in.Tier == ssmtypes.ParameterTierAdvanced
	switch {
	case len(a.parameters[name]) > 0 && !aws.ToBool(in.Overwrite):
		return nil, refusal("ParameterAlreadyExists", "The parameter already exists.")
	case a.parameterStorage[name].advanced && !advanced:
		return nil, invalid("An advanced parameter cannot be made a standard one.")
	case len(value) > 8<<10 || len(value) > 4<<10 && !advanced:
		return nil, invalid("The value is too long for the parameter's tier.")
	case nestedParameter.MatchString(value):
		return nil, invalid("A parameter's value cannot nest another parameter.")
	}
	a.PutParameter(name, value)
	a.parameterStorage[name] = parameterStorage{advanced, in.KeyId}
	return &ssm.PutParameterOutput{Version: int64(len(a.parameters[name]))}, nil
}

func (a *Account) describeParameters(in *ssm.DescribeParametersInput) (out *ssm.DescribeParametersOutput, err error) {
	names := slices.Sorted(maps.Keys(a.parameters))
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
	out.Parameters, out.NextToken, err = page(a, names, paging{in.NextToken, in.MaxResults, 10, 50},
		func(name string) (ssmtypes.ParameterMetadata, bool) {
			latest, storage := a.parameters[name][len(a.parameters[name])-1], a.parameterStorage[name]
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

// PutSecret sets a secret's value and returns its ARN.
func (a *Account) PutSecret(name, value string) string {
	arn := a.secretARN(name)
	a.secrets[arn] = value
	return arn
}

// secretARN ends in six characters, as real ones do, so that a policy which forgets them fails here too.
func (a *Account) secretARN(reference string) string {
	return a.qualify(reference, "secretsmanager", "secret:"+reference+"-a1b2c3")
}

func (a *Account) getSecret(in *secretsmanager.GetSecretValueInput) (*secretsmanager.GetSecretValueOutput, error) {
	arn := a.secretARN(aws.ToString(in.SecretId))
	value, ok := a.secrets[arn]
	if !ok {
		return nil, refusal("ResourceNotFoundException", "Secrets Manager can't find the specified secret.")
	}
	return &secretsmanager.GetSecretValueOutput{ARN: &arn, SecretString: &value}, nil
}
