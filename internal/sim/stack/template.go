package stack

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	functionType      = "AWS::Serverless::Function"
	stateMachineType  = "AWS::Serverless::StateMachine"
	tableType         = "AWS::DynamoDB::Table"
	topicType         = "AWS::SNS::Topic"
	roleType          = "AWS::IAM::Role"
	managedPolicyType = "AWS::IAM::ManagedPolicy"
)

// naming says how one type of resource is named and what Ref gives for it.
type naming struct {
	property, service, prefix string
	refIsARN                  bool
}

var namings = map[string]naming{
	functionType:          {"FunctionName", "lambda", "function:", false},
	stateMachineType:      {"Name", "states", "stateMachine:", true},
	tableType:             {"TableName", "dynamodb", "table/", false},
	topicType:             {"TopicName", "sns", "", true},
	roleType:              {"RoleName", "iam", "role/", false},
	managedPolicyType:     {"ManagedPolicyName", "iam", "policy/", true},
	"AWS::SQS::Queue":     {"QueueName", "sqs", "", false},
	"AWS::Logs::LogGroup": {"LogGroupName", "logs", "log-group:", false},
}

type template struct {
	Parameters map[string]parameter
	Rules      map[string]parameterRule
	Conditions map[string]any
	Globals    map[string]any
	Resources  map[string]resource

	options Options
	values  map[string]any // of parameters and pseudo parameters
	depth   int
}

type parameter struct {
	Type           string
	Default        *scalar
	AllowedValues  []scalar
	AllowedPattern string
}

// parameterRule is one of the Rules that CloudFormation checks before it touches any resource.
type parameterRule struct {
	RuleCondition any
	Assertions    []struct {
		Assert            any
		AssertDescription string
	}
}

type resource struct {
	Type, Condition string
	Properties      map[string]any
	omitted         bool
}

func parseTemplate(source []byte, options Options) (*template, error) {
	var root yaml.Node
	if err := yaml.Unmarshal(source, &root); err != nil {
		return nil, err
	}
	tree, err := longForm(&root)
	if err != nil {
		return nil, err
	}
	t := &template{options: options}
	if err := convert(tree, t); err != nil {
		return nil, err
	}
	if len(t.Resources) == 0 {
		return nil, errors.New("it has no Resources")
	}
	if err := t.bindParameters(); err != nil {
		return nil, err
	}
	if err := t.checkRules(); err != nil {
		return nil, err
	}
	for _, id := range sortedKeys(t.Resources) {
		if r := t.Resources[id]; r.Condition != "" {
			holds, err := t.condition(r.Condition)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", id, err)
			}
			r.omitted = !holds
			t.Resources[id] = r
		}
	}
	return t, nil
}

func (t *template) bindParameters() error {
	t.values = map[string]any{
		"AWS::StackName": t.options.Name, "AWS::Region": t.options.Region, "AWS::AccountId": t.options.AccountID,
		"AWS::Partition": "aws", "AWS::URLSuffix": "amazonaws.com", "AWS::NoValue": nil,
	}
	for _, name := range sortedKeys(t.options.Parameters) {
		if _, ok := t.Parameters[name]; !ok {
			return fmt.Errorf("it has no parameter %s", name)
		}
	}
	for _, name := range sortedKeys(t.Parameters) {
		p := t.Parameters[name]
		value, given := t.options.Parameters[name]
		if !given {
			if p.Default == nil {
				return fmt.Errorf("parameter %s needs a value", name)
			}
			value = string(*p.Default)
		}
		var err error
		if t.values[name], err = p.bind(value); err != nil {
			return fmt.Errorf("parameter %s: %w", name, err)
		}
	}
	return nil
}

func (t *template) checkRules() error {
	for _, name := range sortedKeys(t.Rules) {
		rule, applies := t.Rules[name], true
		if err := t.resolveInto(rule.RuleCondition, &applies); err != nil {
			return fmt.Errorf("rule %s: %w", name, err)
		}
		for _, assertion := range rule.Assertions {
			var holds bool
			if err := t.resolveInto(assertion.Assert, &holds); err != nil || applies && !holds {
				return fmt.Errorf("rule %s: %w", name, cmp.Or(err, errors.New(assertion.AssertDescription)))
			}
		}
	}
	return nil
}

func (p parameter) bind(value string) (any, error) {
	isList := p.Type == "CommaDelimitedList" || strings.HasPrefix(p.Type, "List<")
	parts := []string{value}
	if isList {
		parts = strings.Split(value, ",")
	}
	pattern, err := regexp.Compile("^(?:" + cmp.Or(p.AllowedPattern, "(?s).*") + ")$")
	if err != nil {
		return nil, fmt.Errorf("AllowedPattern: %w", err)
	}
	var list []any
	for _, part := range parts {
		if isList {
			part = strings.TrimSpace(part)
		}
		if !pattern.MatchString(part) || len(p.AllowedValues) > 0 && !slices.Contains(p.AllowedValues, scalar(part)) {
			return nil, fmt.Errorf("%q is not allowed", part)
		}
		list = append(list, part)
	}
	if isList {
		return list, nil
	}
	return value, nil
}

// deployed lists the resources of one type whose conditions hold.
func (t *template) deployed(resourceType string) []string {
	return slices.DeleteFunc(sortedKeys(t.Resources), func(id string) bool {
		return t.Resources[id].Type != resourceType || t.Resources[id].omitted
	})
}

// resource finds a resource, including the role that SAM makes for one that names none.
func (t *template) resource(id string) (resource, error) {
	r, ok := t.Resources[id]
	if ownerID, implicit := strings.CutSuffix(id, "Role"); !ok && implicit {
		owner := t.Resources[ownerID]
		ok = (owner.Type == functionType || owner.Type == stateMachineType) && owner.Properties["Role"] == nil
		r = resource{Type: roleType, omitted: owner.omitted}
	}
	switch {
	case !ok:
		return r, fmt.Errorf("%s is neither a parameter nor a resource", id)
	case r.omitted:
		return r, fmt.Errorf("%s is referred to, but its condition is false", id)
	}
	return r, nil
}

// identify gives a resource's name, made up as CloudFormation would if it has none, and its ARN.
func (t *template) identify(id string) (name, arn string, err error) {
	r, err := t.resource(id)
	if err != nil {
		return "", "", err
	}
	n := namings[r.Type]
	if err := t.resolveInto(r.Properties[n.property], &name); err != nil {
		return "", "", err
	}
	name = cmp.Or(name, t.options.Name+"-"+id+"-A1B2C3D4E5F6")
	region := t.options.Region
	if n.service == "iam" {
		region = ""
	}
	return name, "arn:aws:" + n.service + ":" + region + ":" + t.options.AccountID + ":" + n.prefix + name, nil
}

// read resolves a resource's properties, over its Globals, into a struct.
func (t *template) read(id string, into any) (name, arn string, err error) {
	r := t.Resources[id]
	var layers []any
	if err := t.resolveInto([]any{t.Globals[strings.TrimPrefix(r.Type, "AWS::Serverless::")], r.Properties}, &layers); err != nil {
		return "", "", err
	}
	var properties any
	for _, layer := range layers {
		properties = merge(properties, layer)
	}
	if err := convert(properties, into); err != nil {
		return "", "", err
	}
	return t.identify(id)
}

// merge follows SAM's rule for Globals: maps merge, lists add up, and anything else is replaced.
func merge(global, own any) any {
	switch own := own.(type) {
	case map[string]any:
		merged := map[string]any{}
		inherited, _ := global.(map[string]any)
		maps.Copy(merged, inherited)
		for key, value := range own {
			merged[key] = merge(inherited[key], value)
		}
		return merged
	case []any:
		inherited, _ := global.([]any)
		return slices.Concat(inherited, own)
	}
	return own
}
