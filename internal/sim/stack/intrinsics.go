package stack

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// maxDepth is far beyond any real nesting, and so tells a cycle.
const maxDepth = 100

var variablePattern = regexp.MustCompile(`\$\{[^}]*\}`)

func (t *template) resolveInto(value, into any) error {
	resolved, err := t.resolve(value)
	if err != nil {
		return err
	}
	return convert(resolved, into)
}

// resolve evaluates every intrinsic function in a value. AWS::NoValue is nil, which lists and maps leave out.
func (t *template) resolve(value any) (any, error) {
	t.depth++
	defer func() { t.depth-- }()
	if t.depth > maxDepth {
		return nil, errors.New("names or conditions refer to each other in a cycle")
	}
	switch value := value.(type) {
	case []any:
		list := []any{}
		for _, item := range value {
			if resolved, err := t.resolve(item); err != nil {
				return nil, err
			} else if resolved != nil {
				list = append(list, resolved)
			}
		}
		return list, nil
	case map[string]any:
		return t.resolveObject(value)
	}
	return value, nil
}

func (t *template) resolveObject(value map[string]any) (any, error) {
	object := map[string]any{}
	for _, key := range sortedKeys(value) {
		_, named := value[key].(string)
		if len(value) == 1 && (key == "Ref" || key == "Condition" && named || strings.HasPrefix(key, "Fn::")) {
			return t.call(key, value[key])
		}
		if resolved, err := t.resolve(value[key]); err != nil {
			return nil, err
		} else if resolved != nil {
			object[key] = resolved
		}
	}
	return object, nil
}

func (t *template) call(function string, argument any) (any, error) {
	var first, second scalar
	var list []scalar
	switch function {
	case "Ref":
		return t.ref(fmt.Sprint(argument))
	case "Condition":
		return t.condition(fmt.Sprint(argument))
	case "Fn::If":
		return t.choose(argument)
	case "Fn::Sub":
		return t.substitute(argument)
	case "Fn::And", "Fn::Or", "Fn::Not":
		return t.logic(function, argument)
	case "Fn::GetAtt":
		var path oneOrMany[string]
		if err := t.resolveInto(argument, &path); err != nil {
			return nil, err
		}
		return t.attribute(strings.Join(path, "."))
	case "Fn::Equals":
		err := t.pair(function, argument, &first, &second)
		return first == second, err
	case "Fn::Contains":
		err := t.pair(function, argument, &list, &first)
		return slices.Contains(list, first), err
	case "Fn::Split":
		err := t.pair(function, argument, &first, &second)
		return strings.Split(string(second), string(first)), err
	case "Fn::Join":
		var parts []string
		err := t.pair(function, argument, &first, &parts)
		return strings.Join(parts, string(first)), err
	case "Fn::Select":
		var index number
		if err := t.pair(function, argument, &index, &list); err != nil || index < 0 || int(index) >= len(list) {
			return nil, cmp.Or(err, fmt.Errorf("Fn::Select has no item %d", index))
		}
		return string(list[index]), nil
	}
	return nil, unsupported(function)
}

func (t *template) pair(function string, argument, first, second any) error {
	arguments, _ := argument.([]any)
	if len(arguments) != 2 {
		return fmt.Errorf("%s takes two arguments", function)
	}
	return cmp.Or(t.resolveInto(arguments[0], first), t.resolveInto(arguments[1], second))
}

func (t *template) condition(name string) (holds bool, err error) {
	definition, ok := t.Conditions[name]
	if !ok {
		return false, fmt.Errorf("there is no condition %s", name)
	}
	err = t.resolveInto(definition, &holds)
	return holds, err
}

func (t *template) logic(function string, argument any) (bool, error) {
	var operands []bool
	if err := t.resolveInto(argument, &operands); err != nil {
		return false, err
	}
	switch function {
	case "Fn::And":
		return !slices.Contains(operands, false), nil
	case "Fn::Or":
		return slices.Contains(operands, true), nil
	}
	return !slices.Contains(operands, true), nil
}

// choose resolves only the branch taken, since the other may refer to a resource that is not deployed.
func (t *template) choose(argument any) (any, error) {
	arguments, _ := argument.([]any)
	if len(arguments) != 3 {
		return nil, errors.New("Fn::If takes a condition and two values")
	}
	holds, err := t.condition(fmt.Sprint(arguments[0]))
	if err != nil {
		return nil, err
	}
	if holds {
		return t.resolve(arguments[1])
	}
	return t.resolve(arguments[2])
}

func (t *template) substitute(argument any) (string, error) {
	var variables map[string]scalar
	text, plain := argument.(string)
	if !plain {
		if err := t.pair("Fn::Sub", argument, &text, &variables); err != nil {
			return "", err
		}
	}
	var failure error
	text = variablePattern.ReplaceAllStringFunc(text, func(variable string) string {
		name := variable[2 : len(variable)-1]
		if literal, escaped := strings.CutPrefix(name, "!"); escaped {
			return "${" + literal + "}"
		}
		value, given := variables[name]
		if !given {
			function := "Ref"
			if strings.Contains(name, ".") {
				function = "Fn::GetAtt"
			}
			failure = cmp.Or(failure, t.resolveInto(map[string]any{function: name}, &value))
		}
		return string(value)
	})
	return text, failure
}

func (t *template) ref(id string) (any, error) {
	if value, ok := t.values[id]; ok {
		return value, nil
	}
	name, arn, err := t.identify(id)
	if namings[t.Resources[id].Type].refIsARN {
		return arn, err
	}
	return name, err
}

func (t *template) attribute(path string) (string, error) {
	id, attribute, _ := strings.Cut(path, ".")
	r, err := t.resource(id)
	if err != nil {
		return "", err
	}
	name, arn, err := t.identify(id)
	switch n, known := namings[r.Type]; {
	case known && (attribute == "Arn" || attribute == "TopicArn" || attribute == "PolicyArn"):
		return arn, err
	case known && attribute == n.property:
		return name, err
	}
	return "", unsupported("the attribute " + path)
}
