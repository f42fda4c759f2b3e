package saved

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	strictjson "sigs.k8s.io/json"

	"github.com/noderoll/noderoll/internal/strictyaml"
)

// Resources is a resource list whose quantities are checked before Kubernetes parses them.
type Resources corev1.ResourceList

// UnmarshalJSON reads each quantity, quoted or not.
func (r *Resources) UnmarshalJSON(data []byte) error {
	var texts map[corev1.ResourceName]json.RawMessage
	repeated, err := strictjson.UnmarshalStrict(data, &texts)
	if err = cmp.Or(err, cmp.Or(repeated...)); err != nil {
		return err
	}
	*r = make(Resources, len(texts))
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		if (*r)[name], err = strictyaml.ParseQuantity(strings.Trim(string(texts[name]), `" `)); err != nil {
			return fmt.Errorf("resource %.40q: %w", name, err)
		}
	}
	return nil
}
