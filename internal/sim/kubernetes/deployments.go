package kubernetes

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// rolloutHashLabel is what Argo Rollouts has in place of a Deployment's pod-template-hash.
const rolloutHashLabel = "rollouts-pod-template-hash"

// deploymentController runs a Deployment, or the custom resource that stands in for one.
type deploymentController struct {
	*workload
	deployment *appsv1.Deployment
}

func (c *deploymentController) begin() {
	c.addReplicaSet(c.template)
	c.resumeRollout()
}

func (c *deploymentController) wanted() int { return c.replicas }

// update takes on a changed Deployment. An earlier template gets its old ReplicaSet back.
func (c *deploymentController) update(changed *appsv1.Deployment) {
	c.deployment, c.record.labels = changed, changed.Labels
	c.setObject(changed)
	switch i := slices.IndexFunc(c.revisions, c.isCurrent); {
	case changed.Spec.Paused:
	case i < 0:
		c.addReplicaSet(c.template)
	default:
		current := c.revisions[i]
		c.revisions = append(without(c.revisions, current), current)
	}
	c.respecify()
}

func (c *deploymentController) hashLabel() string {
	if owner := c.behaviour.Owner; owner != nil && owner.Kind == "Rollout" {
		return rolloutHashLabel
	}
	return appsv1.DefaultDeploymentUniqueLabelKey
}

// isCurrent reports whether the revision has the Deployment's present template.
func (c *deploymentController) isCurrent(r *revision) bool {
	return equality.Semantic.DeepEqual(c.hashed(*c.template, r.template.Labels[c.hashLabel()]), r.template)
}

func (c *deploymentController) hashed(template corev1.PodTemplateSpec, hash string) corev1.PodTemplateSpec {
	template.Labels = withLabels(template.Labels, map[string]string{c.hashLabel(): hash})
	return template
}

// addReplicaSet makes the newest revision.
func (c *deploymentController) addReplicaSet(template *corev1.PodTemplateSpec) *revision {
	hash := c.cluster.suffix(10)
	at, selector := key{c.namespace, c.name + "-" + hash}, *c.selector
	selector.MatchLabels = withLabels(selector.MatchLabels, map[string]string{c.hashLabel(): hash})
	r := c.addRevision(at.name, c.hashed(*template, hash), &selector)
	meta := metav1.ObjectMeta{Labels: r.template.Labels, OwnerReferences: c.asOwner(), Generation: 1}
	r.record = c.cluster.store.insert(replicaSets, at, meta.Labels, func() object {
		return r.buildReplicaSet(meta, &selector)
	})
	r.owner = r.record.ownerReference()
	return r
}

func (c *deploymentController) sync() {
	switch spec := &c.deployment.Spec; {
	case spec.Paused:
		c.scale()
	case spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType:
		c.recreate()
	default:
		c.roll()
	}
	for _, r := range c.revisions {
		c.syncReplicaSet(r)
	}
}

func (c *deploymentController) older() []*revision { return c.revisions[:len(c.revisions)-1] }

// scale is all that a paused Deployment does. One that was paused in the middle of a rollout stays as it is.
func (c *deploymentController) scale() {
	if !slices.ContainsFunc(c.older(), func(r *revision) bool { return r.replicas > 0 }) {
		c.newest().replicas = c.replicas
	}
}

func (c *deploymentController) recreate() {
	left := 0
	for _, r := range c.older() {
		r.replicas = 0
		left += r.live.active + r.live.terminating
	}
	c.newest().replicas = c.replicas * count(left == 0)
}

// roll takes one step of a rolling update.
func (c *deploymentController) roll() {
	limits := c.deployment.Spec.Strategy.RollingUpdate
	surge, unavailable := scaled(limits.MaxSurge, c.replicas, true), scaled(limits.MaxUnavailable, c.replicas, false)
	if surge == 0 && unavailable == 0 {
		unavailable = 1
	}
	newest, old := c.newest(), 0
	for _, r := range c.older() {
		old += r.replicas
	}
	newest.replicas = min(c.replicas, max(newest.replicas, c.replicas+surge-old))
	spare := old + newest.live.available - (c.replicas - unavailable)
	shrink := func(r *revision, most int) {
		fewer := max(min(spare, most), 0)
		r.replicas, spare = r.replicas-fewer, spare-fewer
	}
	// Old pods that are not available go first, so that a rollout that failed never costs a pod that works.
	for _, r := range c.older() {
		shrink(r, r.replicas-r.live.available)
	}
	for _, r := range c.older() {
		shrink(r, r.replicas)
	}
}

func (c *deploymentController) build() object {
	built, s := &appsv1.Deployment{ObjectMeta: c.meta(), Spec: c.deployment.Spec}, c.status
	built.Spec.Replicas = new(int32(c.replicas))
	built.Status = appsv1.DeploymentStatus{
		ObservedGeneration: s.generation, Replicas: int32(s.active), UpdatedReplicas: int32(s.updated),
		ReadyReplicas: int32(s.ready), AvailableReplicas: int32(s.available),
		UnavailableReplicas: int32(max(s.active, s.wanted) - s.available),
	}
	if built.Spec.Paused && !c.isCurrent(c.newest()) {
		built.Status.UpdatedReplicas = 0
	}
	if s.refusal != "" {
		built.Status.Conditions = []appsv1.DeploymentCondition{{
			Type: appsv1.DeploymentReplicaFailure, Status: corev1.ConditionTrue,
			Reason: failedCreate, Message: s.refusal,
		}}
	}
	return built
}

// scaled resolves an amount that has already been validated.
func scaled(amount *intstr.IntOrString, total int, roundUp bool) int {
	value, _ := intstr.GetScaledValueFromIntOrPercent(amount, total, roundUp)
	return value
}
