package kube

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// memo keeps what was made of listed objects, by the digest of their bytes. Every pass lists the same objects again,
// and few of them change in between. A nil memo keeps nothing.
type memo[V any] struct {
	mutex          sync.Mutex
	earlier, since map[[sha256.Size]byte]V
}

// age forgets the objects that have not been listed since the call before.
func (m *memo[V]) age() {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.earlier, m.since = m.since, make(map[[sha256.Size]byte]V, len(m.since))
}

func (m *memo[V]) get(encoded []byte, decode func() (V, error)) (value V, err error) {
	if m == nil {
		return decode()
	}
	digest := sha256.Sum256(encoded)
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.since == nil {
		m.since = map[[sha256.Size]byte]V{}
	}
	value, known := m.since[digest]
	if known {
		return value, nil
	}
	if value, known = m.earlier[digest]; !known {
		value, err = decode()
	}
	if err == nil {
		m.since[digest] = value
	}
	return value, err
}

// object is a pointer to an API type, such as *corev1.Pod.
type object[T any] interface {
	*T
	Unmarshal(data []byte) error
}

// listWithMemo reads every object, and decodes and converts only those whose bytes are new to the memo.
func listWithMemo[T any, P object[T], V any](
	ctx context.Context, what string, options metav1.ListOptions, from resource,
	m *memo[V], convert func(P) V, visit func(V),
) error {
	var malformed error
	err := pages(ctx, what, options, from, func(page *encodedList[T]) {
		for i := range page.Items {
			visit(convert(&page.Items[i]))
		}
		for _, encoded := range page.encoded {
			value, err := m.get(encoded, func() (V, error) {
				item := P(new(T))
				err := item.Unmarshal(encoded)
				return convert(item), err
			})
			malformed = cmp.Or(malformed, err)
			visit(value)
		}
	})
	if malformed != nil {
		return fmt.Errorf("list %s: %w", what, malformed)
	}
	return err
}
