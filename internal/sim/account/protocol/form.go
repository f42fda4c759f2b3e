package protocol

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"reflect"
	"strconv"
	"strings"

	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/traits"
)

// field is a node of a form whose keys, such as Tags.member.1.Key, are read as paths.
type field struct {
	value    string
	children map[string]*field
}

func formTree(form url.Values) *field {
	root := &field{}
	for key := range form {
		node := root
		for name := range strings.SplitSeq(key, ".") {
			if node.children == nil {
				node.children = map[string]*field{}
			}
			if node.children[name] == nil {
				node.children[name] = &field{}
			}
			node = node.children[name]
		}
		node.value = form.Get(key)
	}
	return root
}

// items are a field's children 1, 2, 3 and so on.
func (f *field) items() []*field {
	var items []*field
	for f != nil && f.children[strconv.Itoa(len(items)+1)] != nil {
		items = append(items, f.children[strconv.Itoa(len(items)+1)])
	}
	return items
}

// schemaSpy learns an input's schema by watching the empty input serialize itself.
type schemaSpy struct {
	xmlWriter
	schema *smithy.Schema
}

func (s *schemaSpy) WriteStruct(schema *smithy.Schema) {
	s.schema = schema
	s.xmlWriter.WriteStruct(schema)
}

func (p query) decode(form url.Values, input smithy.Serializable) error {
	var spy schemaSpy
	input.Serialize(&spy)
	return p.fill(reflect.ValueOf(input).Elem(), spy.schema, formTree(form))
}

// fill sets an SDK value from a form, since most of the SDK's inputs can only write themselves.
func (p query) fill(v reflect.Value, schema *smithy.Schema, from *field) error {
	if v.Kind() == reflect.Pointer {
		v.Set(reflect.New(v.Type().Elem()))
		v = v.Elem()
	}
	switch schema.Type() {
	case smithy.ShapeTypeStructure:
		return p.fillStruct(v, schema, from)
	case smithy.ShapeTypeList:
		return p.fillList(v, schema.ListMember(), from)
	case smithy.ShapeTypeMap:
		return p.fillMap(v, schema, from)
	case smithy.ShapeTypeString, smithy.ShapeTypeEnum:
		v.SetString(from.value)
		return nil
	case smithy.ShapeTypeBlob, smithy.ShapeTypeTimestamp:
		return json.Unmarshal([]byte(strconv.Quote(from.value)), v.Addr().Interface())
	default:
		return json.Unmarshal([]byte(from.value), v.Addr().Interface())
	}
}

func (p query) fillStruct(v reflect.Value, schema *smithy.Schema, from *field) error {
	for name, member := range schema.Members() {
		if child := from.children[p.formName(member)]; child != nil {
			if err := p.fill(v.FieldByName(capitalize(name)), member, child); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	return nil
}

func (p query) fillList(v reflect.Value, member *smithy.Schema, from *field) error {
	if !p.ec2 {
		from = from.children[xmlName(member)]
	}
	items := from.items()
	v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
	for n, item := range items {
		if err := p.fill(v.Index(n), member, item); err != nil {
			return err
		}
	}
	return nil
}

func (p query) fillMap(v reflect.Value, schema *smithy.Schema, from *field) error {
	v.Set(reflect.MakeMap(v.Type()))
	for _, entry := range from.children["entry"].items() {
		key, value := entry.children[xmlName(schema.MapKey())], entry.children[xmlName(schema.MapValue())]
		if key == nil || value == nil {
			return errors.New("an entry lacks its key or value")
		}
		element := reflect.New(v.Type().Elem()).Elem()
		if err := p.fill(element, schema.MapValue(), value); err != nil {
			return err
		}
		v.SetMapIndex(reflect.ValueOf(key.value), element)
	}
	return nil
}

func (p query) formName(member *smithy.Schema) string {
	if !p.ec2 {
		return xmlName(member)
	}
	if trait, ok := smithy.SchemaDirectTrait[*traits.EC2QueryName](member); ok {
		return trait.Name
	}
	return capitalize(xmlName(member))
}

func capitalize(name string) string {
	first := min(1, len(name))
	return strings.ToUpper(name[:first]) + name[first:]
}
