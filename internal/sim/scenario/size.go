package scenario

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/noderoll/noderoll/internal/sim/apps"
	"github.com/noderoll/noderoll/internal/strictyaml"
)

// The limits of a node's size, which keep the scheduler's arithmetic within an int64.
const (
	maxQuantity = 1e14
	maxNodePods = 1000
	maxDevices  = 1_000_000
)

// Size is what a node offers to pods. A part that is left out is not changed.
type Size struct {
	CPU    apps.Quantity `json:"cpu"`
	Memory apps.Quantity `json:"memory"`
	Pods   *int          `json:"pods"`
	// Resources are extended resources, such as nvidia.com/gpu.
	Resources map[corev1.ResourceName]int `json:"resources"`
}

// Allocatable has an entry for each part that is given.
func (s *Size) Allocatable() corev1.ResourceList {
	list := corev1.ResourceList{}
	if s.CPU != "" {
		list[corev1.ResourceCPU] = resource.MustParse(string(s.CPU))
	}
	if s.Memory != "" {
		list[corev1.ResourceMemory] = resource.MustParse(string(s.Memory))
	}
	if s.Pods != nil {
		list[corev1.ResourcePods] = wholeQuantity(*s.Pods)
	}
	for name, amount := range s.Resources {
		list[name] = wholeQuantity(amount)
	}
	return list
}

func wholeQuantity(n int) resource.Quantity {
	return *resource.NewQuantity(int64(n), resource.DecimalSI)
}

func (s *Size) validateSize() error {
	problems := []error{nodeQuantity("cpu", s.CPU, "2 or 1930m"), nodeQuantity("memory", s.Memory, "16Gi")}
	if s.Pods != nil {
		problems = append(problems, within("pods", *s.Pods, 1, maxNodePods))
	}
	for _, name := range slices.Sorted(maps.Keys(s.Resources)) {
		field := strictyaml.Key("resources", string(name))
		problems = append(problems, extendedResource(field, name), within(field, s.Resources[name], 0, maxDevices))
	}
	return cmp.Or(problems...)
}

func nodeQuantity(field string, quantity apps.Quantity, example string) error {
	if quantity == "" {
		return nil
	}
	parsed, err := strictyaml.ParseQuantity(string(quantity))
	if err != nil || parsed.Sign() <= 0 || parsed.AsApproximateFloat64() > maxQuantity {
		return strictyaml.Invalid(field, "%.40q is not a size for a node; write it like %s", quantity, example)
	}
	return nil
}

func extendedResource(field string, name corev1.ResourceName) error {
	if strings.Contains(string(name), "/") && len(validation.IsQualifiedName(string(name))) == 0 {
		return nil
	}
	return strictyaml.Invalid(field, "%.80q is not an extended resource; write it like nvidia.com/gpu", name)
}
