package protocol

import (
	"encoding/json"
	"fmt"
	"reflect"
	"time"

	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"
	ddbtypes "github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
)

// decodeJSON fills an SDK value as encoding/json does, except for DynamoDB items and times in epoch seconds.
func decodeJSON(data []byte, into any) (err error) {
	switch target := into.(type) {
	case *map[string]ddbtypes.AttributeValue:
		*target, err = attributevalue.UnmarshalMapJSON(data)
		return err
	case **time.Time:
		var seconds float64
		err = json.Unmarshal(data, &seconds)
		*target = new(time.UnixMilli(int64(seconds * 1000)))
		return err
	}
	switch v := reflect.ValueOf(into).Elem(); {
	case v.Kind() == reflect.Struct:
		return decodeObject(data, v)
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Struct:
		return decodeObjects(data, v)
	}
	return json.Unmarshal(data, into)
}

func decodeObject(data []byte, v reflect.Value) error {
	var members map[string]json.RawMessage
	if err := json.Unmarshal(data, &members); err != nil {
		return err
	}
	for name, member := range members {
		if f := v.FieldByName(capitalize(name)); f.IsValid() {
			if err := decodeJSON(member, f.Addr().Interface()); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	return nil
}

func decodeObjects(data []byte, v reflect.Value) error {
	var objects []json.RawMessage
	if err := json.Unmarshal(data, &objects); err != nil {
		return err
	}
	v.Set(reflect.MakeSlice(v.Type(), len(objects), len(objects)))
	for n, object := range objects {
		if err := decodeObject(object, v.Index(n)); err != nil {
			return err
		}
	}
	return nil
}
