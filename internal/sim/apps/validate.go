package apps

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/noderoll/noderoll/internal/strictyaml"
)

// MaxQuantity is the largest amount of a resource. It keeps sums of thousandths within an int64.
const MaxQuantity = 1e14

const (
	// maxPods is twice what Kubernetes supports in one cluster.
	maxPods         = 300_000
	maxSeconds      = 30 * 24 * 60 * 60
	maxGraceSeconds = 100 * maxSeconds
	// maxNameLength leaves room for the suffixes that workloads, budgets and pods add.
	maxNameLength = 45
)

// Validate says what is wrong with the first faulty app of a cluster that starts with so many nodes.
func Validate(list []App, nodes int) error {
	taken := map[[2]string]bool{}
	pods := 0
	for i, app := range list {
		at := strictyaml.Index("apps", i)
		if err := cmp.Or(app.Validate(), app.checkNode(nodes)); err != nil {
			return strictyaml.Under(at, err)
		}
		each := orOne(app.Replicas)
		if app.Kind.PerNode() {
			each = nodes
		}
		pods += orOne(app.Count) * max(each+app.FailedPods+app.SucceededPods, 1)
		if pods > maxPods {
			return strictyaml.Invalid(at, "the apps come to more than %d pods; use fewer", maxPods)
		}
		for _, workload := range app.Workloads() {
			key := [2]string{workload.Namespace, workload.Name}
			if taken[key] {
				return strictyaml.Invalid(at+".name", "an earlier app already makes %s/%s; rename one", key[0], key[1])
			}
			taken[key] = true
		}
	}
	return nil
}

// Validate says what is wrong with the app taken by itself, if anything.
func (a App) Validate() error {
	return cmp.Or(
		checkName("name", a.Name),
		strictyaml.OneOf("kind", a.Kind, Deployment, StatefulSet, DaemonSet, Job, Pod, MirrorPod),
		strictyaml.OneOf("volume", cmp.Or(a.Volume, ZonalVolume),
			ZonalVolume, LocalVolume, TopoLVMVolume, SharedVolume),
		a.checkPriority(),
		checkName("namespace", namespaceOrDefault(a.Namespace)),
		checkRange("count", orOne(a.Count), maxPods),
		CheckReplicas(orOne(a.Replicas)),
		checkQuantity("cpu", a.CPU, "500m or 2"),
		checkQuantity("memory", a.Memory, "512Mi or 2Gi"),
		a.checkResources(),
		checkAmount("pdbMaxUnavailable", a.PDBMaxUnavailable),
		checkAmount("pdbMinAvailable", a.PDBMinAvailable),
		checkKeys("annotations", a.Annotations),
		checkKeys("nodeSelector", a.NodeSelector),
		a.checkCombinations(),
		a.check(a.Kind),
		checkRestartPolicy(a.restartPolicy(), a.Kind, a.Behaviour),
	)
}

func (a App) checkResources() error {
	for _, name := range slices.Sorted(maps.Keys(a.Resources)) {
		field := strictyaml.Key("resources", string(name))
		if !strings.Contains(string(name), "/") || len(validation.IsQualifiedName(string(name))) > 0 {
			return strictyaml.Invalid(field, "is not an extended resource; write it like nvidia.com/gpu")
		}
		amount, err := strconv.ParseUint(string(a.Resources[name]), 10, 32)
		if err != nil || amount == 0 {
			return strictyaml.Invalid(field, "%q is not an amount; write a whole number from 1", a.Resources[name])
		}
	}
	return nil
}

func (a App) checkCombinations() error {
	switch {
	case a.PDBMaxUnavailable != nil && a.PDBMinAvailable != nil:
		return strictyaml.Invalid("pdbMinAvailable", "a budget has one limit; remove this or pdbMaxUnavailable")
	case (a.SecondBudget || a.PDBAlwaysAllow) && !a.hasBudget():
		return strictyaml.Invalid("pdbMaxUnavailable",
			"secondBudget and pdbAlwaysAllow need a budget; set this or pdbMinAvailable")
	case a.Kind.PerNode() && (a.Replicas != nil || a.Node != nil || a.ZoneSpread || a.HostAntiAffinity):
		return strictyaml.Invalid("kind",
			"a %s runs on every node; remove replicas, node, zoneSpread and hostAntiAffinity", a.Kind)
	case a.Kind == Pod && orOne(a.Replicas) != 1:
		return strictyaml.Invalid("replicas", "a Pod has no replicas; use count for several")
	case a.Operator.makesBudgets() && a.hasBudget():
		return strictyaml.Invalid("operator", "makes its own budgets; remove pdbMaxUnavailable and pdbMinAvailable")
	case a.Recreate && a.Kind != Deployment:
		return strictyaml.Invalid("recreate", "only a Deployment has this strategy; remove it")
	case a.DetachSeconds > 0 && a.Volume != ZonalVolume:
		return strictyaml.Invalid("detachSeconds", "only a zonal volume detaches; set volume to zonal")
	case a.Volume != "" && a.Kind == MirrorPod:
		return strictyaml.Invalid("volume", "a MirrorPod cannot claim a volume; remove it")
	case a.Volume != "" && a.Volume != SharedVolume && a.Kind != StatefulSet && orOne(a.Replicas) > 1:
		return strictyaml.Invalid("volume", "the replicas of a %s would share it; use one replica, or a StatefulSet",
			a.Kind)
	}
	return nil
}

// CheckReplicas says what is wrong with a workload's number of pods, if anything.
func CheckReplicas(replicas int) error { return checkRange("replicas", replicas, maxPods) }

func checkName(field, name string) error {
	if len(name) > maxNameLength || len(validation.IsDNS1123Label(name)) > 0 {
		return strictyaml.Invalid(field, "%q is not a name; use 1 to %d lower-case letters, digits and inner hyphens",
			name, maxNameLength)
	}
	return nil
}

func checkRange(field string, value, limit int) error {
	if value < 0 || value > limit {
		return strictyaml.Invalid(field, "%d is out of range; use a number from 0 to %d", value, limit)
	}
	return nil
}

func checkQuantity(field string, quantity Quantity, examples string) error {
	if quantity == "" {
		return nil
	}
	parsed, err := strictyaml.ParseQuantity(string(quantity))
	if err != nil || parsed.Sign() < 0 || parsed.AsApproximateFloat64() > MaxQuantity {
		return strictyaml.Invalid(field, "%q is not a usable quantity; write it like %s", quantity, examples)
	}
	return nil
}

func checkKeys(field string, entries map[string]string) error {
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		if len(validation.IsQualifiedName(key)) > 0 {
			return strictyaml.Invalid(field, "%q is not a key; write it like tier or example.com/tier", key)
		}
	}
	return nil
}
