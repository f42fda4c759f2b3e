package main

import (
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/invopop/jsonschema"

	"github.com/noderoll/noderoll/internal/policy"
)

func (s source) schema() (*jsonschema.Schema, error) {
	reflector := jsonschema.Reflector{
		Anonymous:                  true,
		ExpandedStruct:             true,
		RequiredFromJSONSchemaTags: true,
		Mapper:                     s.valueSchema,
		LookupComment:              func(t reflect.Type, field string) string { return s.comments[t.Name()+"."+field] },
	}
	root := reflector.Reflect(policy.Policy{})
	root.Title = "noderoll policy"

	hook := root.Definitions["Hook"]
	hook.OneOf = []*jsonschema.Schema{{Required: []string{"function"}}, {Required: []string{"script"}}}
	root.Definitions["ReadinessGate"].Required = []string{"matchLabels"}

	var defaultHook policy.Hook
	defaultHook.SetDefaults()
	if err := setDefaults(hook, defaultHook); err != nil {
		return nil, err
	}
	return root, setDefaults(root, policy.Default())
}

// valueSchema describes the types that are not written as their Go form suggests. Its titles name them on the page.
func (s source) valueSchema(t reflect.Type) *jsonschema.Schema {
	switch t {
	case reflect.TypeFor[policy.Amount]():
		return &jsonschema.Schema{Title: "amount", AnyOf: []*jsonschema.Schema{
			{Type: "integer", Minimum: "0"},
			{Type: "string", Pattern: `^(auto|\d+|(100|\d{1,2}) ?%)$`},
		}}
	case reflect.TypeFor[policy.Duration]():
		return &jsonschema.Schema{Title: "duration", AnyOf: []*jsonschema.Schema{
			{Type: "string", Pattern: `^(0|(\d+(\.\d+)?(d|h|m|s|ms|us|µs|ns))+)$`},
			{Type: "integer", Minimum: "0", Maximum: "0"},
		}}
	case reflect.TypeFor[map[string]string]():
		return &jsonschema.Schema{Title: "map of text", Type: "object", AdditionalProperties: &jsonschema.Schema{
			AnyOf: []*jsonschema.Schema{{Type: "string"}, {Type: "number"}, {Type: "boolean"}},
		}}
	}
	if len(s.choices[t.Name()]) == 0 {
		return nil
	}
	schema := &jsonschema.Schema{Title: "choice", Type: "string"}
	for _, c := range s.choices[t.Name()] {
		schema.OneOf = append(schema.OneOf, &jsonschema.Schema{Const: c.value, Description: c.meaning})
	}
	return schema
}

// setDefaults gives each property of an object the value that it has in defaults.
func setDefaults(object *jsonschema.Schema, defaults any) error {
	data, err := json.Marshal(defaults)
	if err != nil {
		return fmt.Errorf("encode the defaults: %w", err)
	}
	var values map[string]any
	if err := json.Unmarshal(data, &values); err != nil {
		return fmt.Errorf("decode the defaults: %w", err)
	}
	for key, property := range object.Properties.FromOldest() {
		property.Default = values[key]
	}
	return nil
}
