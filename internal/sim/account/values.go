package account

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

// overlay fills a struct from others whose fields have the same names. The last to set a field wins.
func overlay(into any, layers ...any) error {
	merged := map[string]json.RawMessage{}
	for _, layer := range layers {
		var fields map[string]json.RawMessage
		if err := json.Unmarshal(mustJSON(layer), &fields); err != nil {
			return fmt.Errorf("read %T: %w", layer, err)
		}
		maps.DeleteFunc(fields, func(_ string, value json.RawMessage) bool {
			return string(value) == "null" || string(value) == `""`
		})
		maps.Copy(merged, fields)
	}
	return json.Unmarshal(mustJSON(merged), into)
}

// mustJSON encodes values built in this package, which hold nothing that JSON cannot express.
func mustJSON(value any) []byte {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return encoded
}

// optional leaves an empty string out of a reply.
func optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

// among reports whether a value passes a list of wanted values, where an empty list wants all.
func among(wanted []string, value string) bool {
	return len(wanted) == 0 || slices.Contains(wanted, value)
}

func sum[T any](values []T, measure func(T) int) int {
	total := 0
	for _, value := range values {
		total += measure(value)
	}
	return total
}
