package strictyaml

import (
	"encoding"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/api/resource"
)

// decode reads d into v, which is addressable.
func (d Document) decode(v reflect.Value) error {
	if tag := d.node.ShortTag(); !strings.HasPrefix(tag, "!!") || tag == "!!binary" {
		return d.errorf("the YAML tag %s is not supported; write the value itself, or quote it", quote(tag))
	}
	if d.empty() {
		return nil
	}
	if v.Kind() == reflect.Pointer {
		// The file is read into a copy, since a default may share its target with other values.
		target := reflect.New(v.Type().Elem())
		if !v.IsNil() {
			target.Elem().Set(v.Elem())
		}
		v.Set(target)
		return d.decode(target.Elem())
	}
	target := v.Addr().Interface()
	if deferred, ok := target.(*Document); ok {
		*deferred = d
		return nil
	}
	if quantity, ok := target.(*resource.Quantity); ok && d.node.Kind == yaml.ScalarNode {
		var err error
		*quantity, err = ParseQuantity(strings.TrimSpace(d.node.Value))
		return d.Locate(err)
	}
	text, readsText := target.(encoding.TextUnmarshaler)
	if readsText && d.node.Kind == yaml.ScalarNode {
		return d.Locate(text.UnmarshalText([]byte(d.node.Value)))
	}
	if _, readsJSON := target.(json.Unmarshaler); readsJSON || v.Kind() == reflect.Interface {
		return d.decodeAsJSON(target)
	}
	switch {
	case readsText:
		return d.mismatch("a single value")
	case v.Kind() == reflect.Struct:
		return d.decodeStruct(v)
	case v.Kind() == reflect.Map:
		return d.decodeMap(v)
	case v.Kind() == reflect.Slice:
		return d.decodeSlice(v)
	}
	return d.decodeScalar(v)
}

func (d Document) decodeAsJSON(target any) error {
	value, err := d.generic()
	if err != nil {
		return err
	}
	data, err := json.Marshal(value)
	if err != nil {
		return d.Locate(err)
	}
	return d.Locate(json.Unmarshal(data, target))
}

func (d Document) decodeStruct(v reflect.Value) error {
	entries, err := d.entries()
	if err != nil {
		return err
	}
	target := v.Addr().Interface()
	if defaulter, ok := target.(Defaulter); ok && v.IsZero() {
		defaulter.SetDefaults()
	}
	keys, fields := fieldsOf(v)
	given := map[string]bool{}
	for _, e := range entries {
		field, known := fields[e.key]
		if !known {
			return &Error{d.file, e.line, e.value.path, fmt.Errorf("unknown key; %s", suggest(e.key, keys))}
		}
		if err := e.value.decode(field); err != nil {
			return err
		}
		given[e.key] = !e.value.empty()
	}
	if finisher, ok := target.(Finisher); ok {
		finisher.Finish(given)
	}
	if validator, ok := target.(Validator); ok {
		return d.Locate(validator.Validate())
	}
	return nil
}

// fieldsOf lists a struct's keys in order, with the fields of embedded structs among them as encoding/json has it.
func fieldsOf(v reflect.Value) (keys []string, fields map[string]reflect.Value) {
	fields = map[string]reflect.Value{}
	for field, value := range v.Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch {
		case field.Anonymous && key == "" && value.Kind() == reflect.Struct:
			innerKeys, inner := fieldsOf(value)
			for _, key := range innerKeys {
				if _, shadowed := fields[key]; !shadowed {
					keys, fields[key] = append(keys, key), inner[key]
				}
			}
		case field.IsExported() && key != "-":
			if key == "" {
				key = field.Name
			}
			keys, fields[key] = append(keys, key), value
		}
	}
	return keys, fields
}

// decodeMap adds the file's entries to a copy of those that v has.
func (d Document) decodeMap(v reflect.Value) error {
	entries, err := d.entries()
	if err != nil || len(entries) == 0 {
		return err
	}
	result := reflect.MakeMap(v.Type())
	for key, value := range v.Seq2() {
		result.SetMapIndex(key, value)
	}
	for _, e := range entries {
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		keyNode := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: e.key, Line: e.line}
		if err := d.at(keyNode, e.value.path).decode(key); err != nil {
			return err
		}
		if err := e.value.decode(value); err != nil {
			return err
		}
		result.SetMapIndex(key, value)
	}
	v.Set(result)
	return nil
}

// decodeSlice replaces v. An empty list gives nil, which is what it becomes after a trip through omitempty.
func (d Document) decodeSlice(v reflect.Value) error {
	if d.node.Kind != yaml.SequenceNode {
		return d.mismatch(`a list, as [a, b] or with "- " before each item`)
	}
	v.SetZero()
	for _, item := range d.items() {
		if item.empty() {
			return item.errorf("the item is empty; fill it in or remove it")
		}
		value := reflect.New(v.Type().Elem()).Elem()
		if err := item.decode(value); err != nil {
			return err
		}
		v.Set(reflect.Append(v, value))
	}
	return nil
}

var (
	booleans    = map[string]bool{"true": true, "yes": true, "on": true, "false": false, "no": false, "off": false}
	wholeNumber = regexp.MustCompile(`^([-+]?\d+)(?:\.0)?$`)
)

// decodeScalar goes by the type that is wanted and the text as written, so quotes make no difference.
func (d Document) decodeScalar(v reflect.Value) error {
	word := strings.TrimSpace(d.node.Value)
	switch {
	case v.Kind() == reflect.String:
		if d.node.Kind != yaml.ScalarNode {
			return d.mismatch(`text, in quotes if it starts with [ or { or contains ": "`)
		}
		v.SetString(d.node.Value)
	case v.Kind() == reflect.Bool:
		value, ok := booleans[strings.ToLower(word)]
		if !ok {
			return d.mismatch("true or false")
		}
		v.SetBool(value)
	case v.CanFloat():
		value, err := strconv.ParseFloat(word, v.Type().Bits())
		if err != nil || math.IsNaN(value) || math.IsInf(value, 0) {
			return d.mismatch("a number, such as 1.5")
		}
		v.SetFloat(value)
	default:
		return d.decodeInteger(word, v)
	}
	return nil
}

func (d Document) decodeInteger(word string, v reflect.Value) error {
	match := wholeNumber.FindStringSubmatch(word)
	if match == nil {
		return d.mismatch("a whole number, such as 3")
	}
	bits := v.Type().Bits()
	if v.CanUint() {
		value, err := strconv.ParseUint(strings.TrimPrefix(match[1], "+"), 10, bits)
		if err != nil {
			return d.mismatch(fmt.Sprintf("a number from 0 to %d", uint64(math.MaxUint64)>>(64-bits)))
		}
		v.SetUint(value)
		return nil
	}
	value, err := strconv.ParseInt(match[1], 10, bits)
	if err != nil {
		return d.mismatch(fmt.Sprintf("a number no further from 0 than %d", int64(math.MaxInt64)>>(64-bits)))
	}
	v.SetInt(value)
	return nil
}
