package kube

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/noderoll/noderoll/internal/cluster"
)

// decodedNodes are the nodes of the last list, by the digest of their bytes. Every step lists all nodes, and few of
// them change in between.
type decodedNodes map[[sha256.Size]byte]*cluster.Node

// Nodes lists every node. It always reads them all, and decodes only those whose bytes are new.
func (c *Client) Nodes(ctx context.Context) ([]*cluster.Node, error) {
	before := *cmp.Or(c.nodes.Load(), &decodedNodes{})
	now := make(decodedNodes, len(before))
	var nodes []*cluster.Node
	var malformed error
	list := c.resource(corev1.SchemeGroupVersion, "nodes")
	err := pages(ctx, "nodes", metav1.ListOptions{}, list, func(page *nodeList) {
		for i := range page.Items {
			nodes = append(nodes, toNode(&page.Items[i]))
		}
		for _, encoded := range page.encoded {
			digest := sha256.Sum256(encoded)
			node := before[digest]
			if node == nil {
				var object corev1.Node
				malformed = cmp.Or(malformed, object.Unmarshal(encoded))
				node = toNode(&object)
			}
			// The caller gets a copy, since a patch updates a node in place.
			now[digest], nodes = node, append(nodes, new(*node))
		}
	})
	if malformed != nil {
		return nil, fmt.Errorf("list nodes: %w", malformed)
	}
	c.nodes.Store(&now)
	return nodes, err
}

// nodeList has its Items if the answer was JSON. The nodes of a protobuf answer are left encoded.
type nodeList struct {
	corev1.NodeList
	encoded [][]byte
}

// Unmarshal is what client-go's protobuf decoder calls.
func (l *nodeList) Unmarshal(data []byte) error {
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
	return l.NodeList.Unmarshal(rest)
}
