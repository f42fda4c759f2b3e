package apps_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/noderoll/noderoll/internal/sim/apps"
)

const web = `apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: main}]
`

func readManifest(text string) ([]apps.Object, error) {
	objects, err := apps.ReadManifest("m.yaml", []byte(text))
	if err != nil {
		return nil, err
	}
	objects = apps.WithoutDependents(objects)
	return objects, apps.CheckTogether(objects, 3)
}

func annotated(behaviour string) string {
	return strings.Replace(web, "  name: web\n",
		"  name: web\n  annotations: {"+apps.BehaviourAnnotation+`: "`+behaviour+"\"}\n", 1)
}

func TestAManifestGivesTheObjectsThatBearOnScheduling(t *testing.T) {
	objects, err := readManifest(web + `      volumes: [{name: key, secret: {secretName: key, defaultMode: 0400}}]
---
# An empty document, as Helm prints them.
---
{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {anything: goes}}
---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: jobs.example.com}}
---
{apiVersion: example.com/v1, kind: Job, metadata: {name: custom}}
---
apiVersion: v1
kind: List
items:
  - apiVersion: apps/v1
    kind: ReplicaSet
    metadata: {name: web-1, ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: web, controller: true}]}
    spec: {selector: {matchLabels: {app: web}},
      template: {metadata: {labels: {app: web}}, spec: {containers: [{name: a}]}}}
  - apiVersion: v1
    kind: Pod
    metadata: {name: debug, namespace: ops, uid: "1", creationTimestamp: "2030-01-01T00:00:00Z"}
    spec: {nodeName: ip-10-0-0-1, containers: [{name: a, readinessProbe: {initialDelaySeconds: 20}}]}
    status: {phase: Running}
---
apiVersion: batch/v1
kind: JobList
items: [{metadata: {generateName: migrate-}, spec: {template: {spec: {restartPolicy: Never, containers: [{name: a}]}}}}]
---
` + strings.NewReplacer("apps/v1", "argoproj.io/v1alpha1", "Deployment", "Rollout", "name: web", "name: canary",
		"  replicas: 2", "  strategy: {canary: {}}").Replace(web))
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, o := range objects {
		controller, _ := o.Controller()
		b := o.Behaviour
		got = append(got, fmt.Sprintf("%d of %s %s/%s, %v, times %d %d %d", controller.Replicas, controller.Kind,
			o.API.GetNamespace(), o.API.GetName(), b.Owner, b.StartSeconds, b.StopSeconds, b.RunSeconds))
	}
	if diff := cmp.Diff([]string{
		"2 of Deployment default/web, <nil>, times 10 5 0",
		"1 of Pod ops/debug, <nil>, times 30 5 0",
		"1 of Job default/migrate, <nil>, times 10 5 60",
		"1 of Deployment default/canary, &{argoproj.io/v1alpha1 Rollout}, times 10 5 0",
	}, got); diff != "" {
		t.Error(diff)
	}
}

func TestTheBehaviourAnnotationIsReadAndHidden(t *testing.T) {
	objects, err := readManifest(annotated("{startSeconds: 40, operator: alwaysDeny}"))
	if err != nil {
		t.Fatal(err)
	}
	want := apps.Behaviour{StartSeconds: 40, StopSeconds: 5, Operator: apps.AlwaysDeny}
	if diff := cmp.Diff(want, objects[0].Behaviour); diff != "" {
		t.Error(diff)
	}
	if left := objects[0].API.GetAnnotations(); len(left) > 0 {
		t.Errorf("the object still has the annotations %v", left)
	}
}

func TestAFaultyManifestIsNamedWithItsDocumentAndCause(t *testing.T) {
	changed := func(from, to string) string { return strings.Replace(web, from, to, 1) }
	const first = "document 1 (Deployment web): "
	const annotation = first + `metadata.annotations["simulator.noderoll.io/behaviour"]`
	for text, want := range map[string]string{
		changed("replicas", "replica"): "m.yaml:6: " + first + "spec.replica: unknown key; did you mean replicas?",
		changed("2", "many"):           "m.yaml:6: " + first + `spec.replicas: found "many"`,
		changed("2", "-1"):             "m.yaml:6: " + first + "spec.replicas: -1 is out of range",
		changed("{app: web}",
			"{app: db}"): "m.yaml:7: " + first + "spec.selector: does not select the template's labels",
		changed("apps/v1", "extensions/v1beta1"): "m.yaml:1: " + first +
			`apiVersion: "extensions/v1beta1" does not serve this kind; write apps/v1`,
		changed("Deployment", "Deploymnet"): `m.yaml:2: document 1 (Deploymnet web): kind: "apps/v1" has no such kind`,
		changed("main", "main, resources: {limits: {cpu: lots}}"): "m.yaml:11: " + first +
			"spec.template.spec.containers[0].resources.limits.cpu: ",
		changed("main", "main, resources: {limits: {cpu: 1e-999999999}}"): "m.yaml:11: " + first +
			`spec.template.spec.containers[0].resources.limits.cpu: "1e-999999999" is not a usable quantity`,
		web + "      restartPolicy: Never": "m.yaml:12: " + first +
			"spec.template.spec.restartPolicy: the pods of a Deployment",
		web + "      nodeName: a": "m.yaml:12: " + first +
			"spec.template.spec.nodeName: the simulator names its own",
		web + "      priorityClassName: high": "m.yaml:1: " + first + `there is no PriorityClass "high"`,
		web + "      volumes: [{name: a, persistentVolumeClaim: {claimName: data}}]": "m.yaml:1: " + first +
			`there is no PersistentVolumeClaim "data"`,
		web + "---\n" + web: "m.yaml:13: document 2 (Deployment web): " +
			"there is already a workload default/web",
		web + "---\nreplicaCount: 3": "m.yaml:13: document 2: kind: is missing",
		web + "---\n- a":             "m.yaml:13: document 2: found a list",
		annotated("{startSecond: 1}"): "m.yaml:5: " + annotation +
			".startSecond: unknown key; did you mean startSeconds?",
		annotated("{stopSeconds: -1}"):    "m.yaml:5: " + annotation + ".stopSeconds: -1 is out of range",
		"{apiVersion: v1, kind: Node}":    "m.yaml:1: document 1 (Node): kind: nodes come from the scenario's groups",
		"# Helm rendered nothing.\n---\n": "m.yaml: has no Kubernetes objects",
		`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: a}, spec: {minAvailable: "1"}}`: "" +
			`m.yaml:1: document 1 (PodDisruptionBudget a): spec.minAvailable: "1" is text`,
		"kind: Pod\n  name: [unclosed": "m.yaml:2: not valid YAML or JSON",
	} {
		if _, err := readManifest(text); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got  %v\nwant %s", err, want)
		}
	}
}
