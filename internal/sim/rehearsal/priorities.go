package rehearsal

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"

	"github.com/noderoll/noderoll/internal/saved"
	"github.com/noderoll/noderoll/internal/sim/apps"
)

// priorityClasses has, by name, a class for each priority that a pod has. A snapshot has only their values.
type priorityClasses map[string]*schedulingv1.PriorityClass

func (classes priorityClasses) of(t *saved.Template) string {
	for _, system := range apps.SystemPriorityClasses() {
		if system.Value == t.Priority {
			return system.Name
		}
	}
	class := &schedulingv1.PriorityClass{Value: t.Priority, PreemptionPolicy: new(corev1.PreemptLowerPriority)}
	if t.NeverPreempts {
		class.PreemptionPolicy = new(corev1.PreemptNever)
	}
	class.Name = fmt.Sprintf("priority-%d-%t", t.Priority, t.NeverPreempts)
	classes[class.Name] = class
	return class.Name
}

func (classes priorityClasses) objects() (objects []apps.Object) {
	for _, name := range slices.Sorted(maps.Keys(classes)) {
		objects = append(objects, apps.Object{API: classes[name]})
	}
	return objects
}
