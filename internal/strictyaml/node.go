package strictyaml

import (
	"encoding/json"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Aliases can make a small file stand for a vast or endless one. These limits apply once the aliases are expanded.
const (
	maxValues = 1 << 20
	maxDepth  = 100
	// bytesPerValue is how much text counts as one more value.
	bytesPerValue = 64
)

// entry is a key of a mapping and its value.
type entry struct {
	key   string
	line  int
	value Document
}

// at is a place inside d. It follows an alias.
func (d Document) at(node *yaml.Node, path string) Document {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	return Document{file: d.file, path: path, node: node}
}

func (d Document) empty() bool {
	return d.node.Kind == yaml.ScalarNode && d.node.ShortTag() == "!!null"
}

func (d Document) checkExpansion(budget *int, depth int) error {
	d = d.at(d.node, "")
	*budget -= 1 + len(d.node.Value)/bytesPerValue
	if *budget < 0 || depth > maxDepth {
		return &Error{File: d.file, Line: d.node.Line, Err: fmt.Errorf(
			"expands to more than %d values or %d levels; look for aliases that repeat each other", maxValues, maxDepth)}
	}
	for _, child := range d.node.Content {
		if err := d.at(child, "").checkExpansion(budget, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func (d Document) items() []Document {
	items := make([]Document, len(d.node.Content))
	for i, node := range d.node.Content {
		items[i] = d.at(node, Index(d.path, i))
	}
	return items
}

// entries lists a mapping's own keys, then those that it merges in with << and does not have itself.
func (d Document) entries() ([]entry, error) {
	if d.node.Kind != yaml.MappingNode {
		return nil, d.mismatch(`keys with values, each written as "key: value"`)
	}
	var entries []entry
	var merged []*yaml.Node
	lines := map[string]int{}
	for i := 0; i < len(d.node.Content); i += 2 {
		key, line := d.at(d.node.Content[i], d.path), d.node.Content[i].Line
		if key.node.Kind != yaml.ScalarNode {
			return nil, key.errorf("a key must be text; quote a value that starts with {{")
		}
		name := key.node.Value
		value := d.at(d.node.Content[i+1], Key(d.path, name))
		if first, repeated := lines[name]; repeated {
			return nil, &Error{d.file, line, value.path, fmt.Errorf("is already set on line %d; keep one of the two", first)}
		}
		lines[name] = line
		switch {
		case key.node.ShortTag() != "!!merge":
			entries = append(entries, entry{name, line, value})
		case value.node.Kind == yaml.SequenceNode:
			merged = value.node.Content
		default:
			merged = []*yaml.Node{value.node}
		}
	}
	for _, source := range merged {
		inherited, err := d.at(source, d.path).entries()
		if err != nil {
			return nil, err
		}
		for _, e := range inherited {
			if _, overridden := lines[e.key]; !overridden {
				lines[e.key] = e.line
				entries = append(entries, e)
			}
		}
	}
	return entries, nil
}

// lineOf finds the line of a field, or of its nearest parent that the file has. d itself is on line.
func (d Document) lineOf(field string, line int) int {
	if d.node == nil || field == d.path {
		return line
	}
	children, _ := d.entries() // what is not a sound mapping has no keys to search
	if d.node.Kind == yaml.SequenceNode {
		for _, item := range d.items() {
			children = append(children, entry{line: item.node.Line, value: item})
		}
	}
	for _, child := range children {
		rest, inside := strings.CutPrefix(field, child.value.path)
		if inside && (rest == "" || rest[0] == '.' || rest[0] == '[') {
			return child.value.lineOf(field, child.line)
		}
	}
	return line
}

func (d Document) mismatch(want string) error {
	var found string
	switch d.node.Kind {
	case yaml.MappingNode:
		found = "keys with values"
	case yaml.SequenceNode:
		found = "a list"
	default:
		found = quote(d.node.Value)
	}
	return d.errorf("found %s; write %s", found, want)
}

// generic is the value as encoding/json holds one. Numbers keep their spelling.
func (d Document) generic() (any, error) {
	switch d.node.Kind {
	case yaml.MappingNode:
		entries, err := d.entries()
		if err != nil {
			return nil, err
		}
		object := make(map[string]any, len(entries))
		for _, e := range entries {
			object[e.key], err = e.value.generic()
			if err != nil {
				return nil, err
			}
		}
		return object, nil
	case yaml.SequenceNode:
		array := make([]any, len(d.node.Content))
		for i, item := range d.items() {
			var err error
			array[i], err = item.generic()
			if err != nil {
				return nil, err
			}
		}
		return array, nil
	default:
		return d.genericScalar(), nil
	}
}

func (d Document) genericScalar() any {
	switch tag := d.node.ShortTag(); {
	case tag == "!!null":
		return nil
	case tag == "!!bool":
		return strings.EqualFold(d.node.Value, "true")
	case (tag == "!!int" || tag == "!!float") && json.Valid([]byte(d.node.Value)):
		return json.Number(d.node.Value)
	}
	return d.node.Value
}
