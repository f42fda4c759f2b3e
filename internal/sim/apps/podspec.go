package apps

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/noderoll/noderoll/internal/strictyaml"
)

func setPodDefaults(spec *corev1.PodSpec) {
	spec.RestartPolicy = cmp.Or(spec.RestartPolicy, corev1.RestartPolicyAlways)
	spec.TerminationGracePeriodSeconds = cmp.Or(spec.TerminationGracePeriodSeconds,
		new(int64(corev1.DefaultTerminationGracePeriodSeconds)))
}

func checkPodSpec(spec *corev1.PodSpec) error {
	switch {
	case len(spec.Containers) == 0:
		return strictyaml.Invalid("containers", "is missing; a pod needs at least one")
	case spec.NodeName != "":
		return strictyaml.Invalid("nodeName", "the simulator names its own nodes; set node in the annotation %s",
			BehaviourAnnotation)
	}
	faults := []error{
		checkRange("terminationGracePeriodSeconds", int(*spec.TerminationGracePeriodSeconds), maxGraceSeconds),
		checkContainers("containers", spec.Containers), checkContainers("initContainers", spec.InitContainers),
		strictyaml.Under("affinity", checkAffinity(cmp.Or(spec.Affinity, &corev1.Affinity{}))),
	}
	for i, toleration := range spec.Tolerations {
		faults = append(faults, strictyaml.Under(strictyaml.Index("tolerations", i), cmp.Or(
			strictyaml.OneOf("operator", cmp.Or(toleration.Operator, corev1.TolerationOpEqual),
				corev1.TolerationOpEqual, corev1.TolerationOpExists, corev1.TolerationOpGt, corev1.TolerationOpLt),
			strictyaml.OneOf("effect", cmp.Or(toleration.Effect, corev1.TaintEffectNoSchedule),
				corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute),
		)))
	}
	for i, spread := range spec.TopologySpreadConstraints {
		faults = append(faults, strictyaml.Under(strictyaml.Index("topologySpreadConstraints", i), checkSpread(spread)))
	}
	for i, volume := range spec.Volumes {
		if volume.Ephemeral != nil && volume.Ephemeral.VolumeClaimTemplate == nil {
			at := strictyaml.Index("volumes", i) + ".ephemeral"
			faults = append(faults, strictyaml.Invalid(at, "has no claim; add volumeClaimTemplate"))
		}
	}
	return cmp.Or(faults...)
}

func checkRestartPolicy(policy corev1.RestartPolicy, kind Kind, b Behaviour) error {
	_, ends := b.RunTime()
	keepsRunning := kind == Deployment || kind == ReplicaSet || b.Owner == nil && kind != Job && kind != Pod
	switch {
	case policy == corev1.RestartPolicyAlways && ends:
		return strictyaml.Invalid("restartPolicy", "with Always the pod would never end; use Never or OnFailure")
	case policy != corev1.RestartPolicyAlways && keepsRunning:
		return strictyaml.Invalid("restartPolicy", "the pods of a %s always restart; remove this", kind)
	}
	return strictyaml.OneOf("restartPolicy", policy,
		corev1.RestartPolicyAlways, corev1.RestartPolicyOnFailure, corev1.RestartPolicyNever)
}

func checkContainers(field string, containers []corev1.Container) error {
	for i, container := range containers {
		at, resources := strictyaml.Index(field, i)+".resources", container.Resources
		err := cmp.Or(checkResourceList(at+".requests", resources.Requests),
			checkResourceList(at+".limits", resources.Limits))
		if err != nil {
			return err
		}
	}
	return nil
}

func checkResourceList(field string, list corev1.ResourceList) error {
	for _, name := range slices.Sorted(maps.Keys(list)) {
		quantity := list[name]
		err := checkQuantity(strictyaml.Key(field, string(name)), Quantity(quantity.String()), "500m or 2Gi")
		if err != nil {
			return err
		}
	}
	return nil
}

func checkAffinity(affinity *corev1.Affinity) error {
	var faults []error
	if nodes := affinity.NodeAffinity; nodes != nil {
		required := cmp.Or(nodes.RequiredDuringSchedulingIgnoredDuringExecution, &corev1.NodeSelector{})
		_, requiredErr := nodeaffinity.NewNodeSelector(required)
		preferred := nodes.PreferredDuringSchedulingIgnoredDuringExecution
		_, preferredErr := nodeaffinity.NewPreferredSchedulingTerms(preferred)
		faults = append(faults, strictyaml.Under("nodeAffinity", cmp.Or(requiredErr, preferredErr)))
	}
	return cmp.Or(append(faults,
		strictyaml.Under("podAffinity", checkTerms(affinity.PodAffinity)),
		strictyaml.Under("podAntiAffinity", checkTerms((*corev1.PodAffinity)(affinity.PodAntiAffinity))),
	)...)
}

func checkTerms(affinity *corev1.PodAffinity) error {
	if affinity == nil {
		return nil
	}
	terms := slices.Clone(affinity.RequiredDuringSchedulingIgnoredDuringExecution)
	for _, weighted := range affinity.PreferredDuringSchedulingIgnoredDuringExecution {
		terms = append(terms, weighted.PodAffinityTerm)
	}
	for _, term := range terms {
		err := cmp.Or(checkTopologyKey(term.TopologyKey),
			checkSelector("labelSelector", term.LabelSelector),
			checkSelector("namespaceSelector", term.NamespaceSelector))
		if err != nil {
			return err
		}
	}
	return nil
}

func checkSpread(spread corev1.TopologySpreadConstraint) error {
	if spread.MaxSkew < 1 {
		return strictyaml.Invalid("maxSkew", "is missing or too low; write a number from 1")
	}
	return cmp.Or(
		checkTopologyKey(spread.TopologyKey), checkSelector("labelSelector", spread.LabelSelector),
		strictyaml.OneOf("whenUnsatisfiable", spread.WhenUnsatisfiable, corev1.DoNotSchedule, corev1.ScheduleAnyway),
	)
}

func checkTopologyKey(key string) error {
	if key == "" {
		return strictyaml.Invalid("topologyKey", "is missing; name a node label such as %s", corev1.LabelHostname)
	}
	return nil
}
