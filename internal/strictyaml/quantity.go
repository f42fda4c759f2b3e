package strictyaml

import (
	"fmt"
	"regexp"

	"k8s.io/apimachinery/pkg/api/resource"
)

// Kubernetes works out every digit of a quantity, which takes hours for one such as 1e-999999999.
const longestQuantity = 64

var vastExponent = regexp.MustCompile(`[eE][-+]?\d{4}`)

// ParseQuantity reads a Kubernetes quantity that a user wrote.
func ParseQuantity(text string) (resource.Quantity, error) {
	if len(text) <= longestQuantity && !vastExponent.MatchString(text) {
		if quantity, err := resource.ParseQuantity(text); err == nil {
			return quantity, nil
		}
	}
	return resource.Quantity{}, fmt.Errorf("%s is not a usable quantity; write it like 500m or 2Gi", quote(text))
}
