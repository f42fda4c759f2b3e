package kube

import (
	"google.golang.org/protobuf/encoding/protowire"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// encodedList is a list of any kind. It has its Items if the answer was JSON. Those of a protobuf answer are left
// encoded.
type encodedList[T any] struct {
	metav1.List
	Items   []T `json:"items"`
	encoded [][]byte
}

// Unmarshal is what client-go's protobuf decoder calls.
func (l *encodedList[T]) Unmarshal(data []byte) error {
	const itemsField = 2
	var rest []byte
	for len(data) > 0 {
		field, kind, length := protowire.ConsumeField(data)
		if length < 0 {
			return protowire.ParseError(length)
		}
		if field == itemsField && kind == protowire.BytesType {
			item, _ := protowire.ConsumeBytes(data[protowire.SizeTag(field):])
			l.encoded = append(l.encoded, item)
		} else {
			rest = append(rest, data[:length]...)
		}
		data = data[length:]
	}
	return l.List.Unmarshal(rest)
}
