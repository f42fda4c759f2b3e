package kube

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	quantity "k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"

	"github.com/noderoll/noderoll/internal/drift"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/parallel"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/saved"
)

// secrets fills values, and remembers where it has put each secret.
type secrets struct{ places []string }

var secretText = regexp.MustCompile(`secret(\d+)x`)

// freeText are the named string types that are no enumeration.
var freeText = []reflect.Type{
	reflect.TypeFor[string](), reflect.TypeFor[types.UID](), reflect.TypeFor[corev1.ResourceName](),
	reflect.TypeFor[corev1.UniqueVolumeName](), reflect.TypeFor[corev1.PodConditionType](),
	reflect.TypeFor[corev1.NodeConditionType](),
}

func (s *secrets) next(place string) string {
	s.places = append(s.places, place)
	return fmt.Sprintf("secret%dx", len(s.places)-1)
}

// fill gives every list and map one entry and every pointer a target, and puts a secret in all free text.
func (s *secrets) fill(v reflect.Value, place string) {
	switch value := v.Addr().Interface().(type) {
	case *metav1.TypeMeta, *metav1.ListMeta, *intstr.IntOrString, *quantity.Quantity, *time.Time, *policy.Amount:
		return
	case *metav1.FieldsV1:
		*value = *metav1.NewFieldsV1(`{"` + s.next(place) + `":{}}`)
		return
	case *metav1.LabelSelectorOperator:
		*value = metav1.LabelSelectorOpIn
		return
	}
	switch v.Kind() {
	case reflect.String:
		if slices.Contains(freeText, v.Type()) {
			v.SetString(s.next(place))
		}
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		s.fill(v.Elem(), place)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		s.fill(v.Index(0), place)
	case reflect.Map:
		key, element := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		s.fill(key, place)
		s.fill(element, place)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, element)
	case reflect.Struct:
		for field, value := range v.Fields() {
			if name := "." + field.Name; field.IsExported() {
				if field.Anonymous || field.Name == "Items" {
					name = ""
				}
				s.fill(value, place+name)
			}
		}
	default:
	}
}

func filled[T any](s *secrets) *T {
	value := new(T)
	s.fill(reflect.ValueOf(value).Elem(), strings.TrimSuffix(reflect.TypeFor[T]().Name(), "List"))
	return value
}

// in lists the places whose secrets are in the snapshot's file.
func (s *secrets) in(t *testing.T, snapshot *saved.Snapshot) []string {
	var file bytes.Buffer
	if err := snapshot.Write(&file); err != nil {
		t.Fatal(err)
	}
	found := sets.New[string]()
	for _, match := range secretText.FindAllStringSubmatch(file.String(), -1) {
		i, _ := strconv.Atoi(match[1])
		found.Insert(s.places[i])
	}
	return sets.List(found)
}

// served is an API server with these lists, by resource. Any other is empty.
type served map[string]any

func (lists served) RoundTrip(request *http.Request) (*http.Response, error) {
	body := []byte("{}")
	if list := lists[path.Base(request.URL.Path)]; list != nil {
		body, _ = json.Marshal(list)
	}
	header := http.Header{"Content-Type": {"application/json"}}
	return &http.Response{StatusCode: http.StatusOK, Header: header, Body: io.NopCloser(bytes.NewReader(body))}, nil
}

func snapshotOf(t *testing.T, lists served) *saved.Snapshot {
	client, err := New(&rest.Config{Host: "http://127.0.0.1", Transport: lists}, parallel.Goroutines)
	if err != nil {
		t.Fatal(err)
	}
	snapshot, err := saved.Collect(func(place string) (parcel []byte, next string, err error) {
		parcel, err = saved.Pack(func() (part saved.Part, more bool, err error) {
			if place == "" {
				next = FirstPage
				return part, false, nil
			}
			part, next, err = client.SavePage(t.Context(), place)
			return part, false, err
		})
		return parcel, next, err
	})
	if err != nil {
		t.Fatal(err)
	}
	return snapshot
}

// kept are the places that docs/rehearsing.md lists as kept. Each must show up, so that the test cannot pass by
// saving nothing.
var kept = []string{
	`Group\.(Name|Zones|Suspended)`, `Group\.Instances\.(ID|Zone|Type)`,
	`Policy\.(StartupTaints|ExpectedTaints|ReadinessGates\.MatchLabels)`,
	`Node\.(Name|Labels|Status\.Allocatable)`, `Node\.Spec\.Taints\.(Key|Value)`,
	`(Pod|DaemonSet|Deployment|StatefulSet|ReplicaSet|PodDisruptionBudget)\.(Namespace|Name)`,
	`Pod\.OwnerReferences\.(Kind|Name)`, `Pod\.Labels`, `Pod\.Spec\.Volumes\.PersistentVolumeClaim\.ClaimName`,
	`Pod\.Spec\.(Overhead|(Init)?Containers\.Resources\.Requests)`,
	`(Pod|DaemonSet\.Spec\.Template)\.Spec\.(NodeSelector|Tolerations\.(Key|Value)|TopologySpreadConstraints\..*)`,
	`(Pod|DaemonSet\.Spec\.Template)\.Spec\.Affinity\..*`,
	`PodDisruptionBudget\.(OwnerReferences\.Kind|Spec\.Selector\..*)`,
	`PersistentVolume\.(Name|Spec\.ClaimRef\.(Namespace|Name)|Spec\.NodeAffinity\..*)`,
}

func TestASnapshotHasNoFreeTextButWhatIsListedAsKept(t *testing.T) {
	s := &secrets{}
	nodes, budgets := filled[corev1.NodeList](s), filled[policyv1.PodDisruptionBudgetList](s)
	deployments, sets := filled[appsv1.DeploymentList](s), filled[appsv1.StatefulSetList](s)
	replicaSets, daemonSets := filled[appsv1.ReplicaSetList](s), filled[appsv1.DaemonSetList](s)
	daemonSets.Items[0].DeletionTimestamp = nil

	// Each controller gets a pod, since one with none is not saved. One more has a custom controller, and one has none.
	var pods corev1.PodList
	addPod := func(kind string, owner *metav1.ObjectMeta) *corev1.Pod {
		pods.Items = append(pods.Items, *filled[corev1.Pod](s))
		pod := &pods.Items[len(pods.Items)-1]
		pod.Spec.NodeName, pod.OwnerReferences[0].Controller = nodes.Items[0].Name, new(kind != "")
		if owner != nil {
			pod.Namespace, pod.OwnerReferences[0].Kind, pod.OwnerReferences[0].Name = owner.Namespace, kind, owner.Name
		}
		return pod
	}
	ofDeployment := addPod("ReplicaSet", &deployments.Items[0].ObjectMeta)
	ofDeployment.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = "1"
	ofDeployment.OwnerReferences[0].Name += "-1"
	addPod("StatefulSet", &sets.Items[0].ObjectMeta)
	addPod("ReplicaSet", &replicaSets.Items[0].ObjectMeta)
	addPod("DaemonSet", &daemonSets.Items[0].ObjectMeta)
	addPod("", nil)
	custom := addPod("custom", nil)
	for key := range custom.Labels {
		budgets.Items[0].Spec.Selector.MatchLabels[key] = "true"
	}
	// A known annotation is kept only for what it means.
	for _, key := range []string{doNotDisrupt, safeToEvict, "noderoll.io/safe-to-evict", deleteAnnotations[0]} {
		custom.Annotations[key], nodes.Items[0].Annotations[key] = s.next("Pod.Annotations"), s.next("Node.Annotations")
	}
	group := filled[fleet.Group](s)
	snapshot := snapshotOf(t, served{
		"nodes": nodes, "pods": &pods, "poddisruptionbudgets": budgets, "deployments": deployments,
		"statefulsets": sets, "replicasets": replicaSets, "daemonsets": daemonSets,
		"persistentvolumes": filled[corev1.PersistentVolumeList](s),
		"volumeattachments": filled[storagev1.VolumeAttachmentList](s),
	})
	snapshot.Groups = []saved.Group{saved.NewGroup(group, *filled[policy.Policy](s), drift.Match(group.Instances, nil))}

	found := s.in(t, snapshot)
	for _, pattern := range kept {
		before := len(found)
		if found = slices.DeleteFunc(found, regexp.MustCompile("^"+pattern+"$").MatchString); len(found) == before {
			t.Errorf("nothing like %s was saved", pattern)
		}
	}
	if len(found) > 0 || len(s.places) < 3000 {
		t.Errorf("of %d secrets, these were saved: %s", len(s.places), strings.Join(found, "\n"))
	}
	snapshot.Anonymize()
	// The names of suspended processes are AWS's own.
	if diff := cmp.Diff([]string{"Group.Suspended"}, s.in(t, snapshot)); diff != "" {
		t.Errorf("anonymized (-want +got):\n%s", diff)
	}
}

func TestPodsAreSavedWithTheStateOfTheirRollout(t *testing.T) {
	day := func(n int) metav1.Time { return metav1.NewTime(time.Date(2030, 1, n, 0, 0, 0, 0, time.UTC)) }
	pod := func(name, hash string, created int, phase corev1.PodPhase) corev1.Pod {
		owner := metav1.OwnerReference{Kind: "ReplicaSet", Name: "web-" + hash, Controller: new(true)}
		return corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: "n", Name: name, CreationTimestamp: day(created),
				Labels:          map[string]string{appsv1.DefaultDeploymentUniqueLabelKey: hash},
				OwnerReferences: []metav1.OwnerReference{owner},
			},
			Spec:   corev1.PodSpec{NodeName: "node", NodeSelector: map[string]string{"release": hash}},
			Status: corev1.PodStatus{Phase: phase},
		}
	}
	pods := []corev1.Pod{
		pod("a", "old", 1, corev1.PodRunning), pod("b", "old", 3, corev1.PodRunning),
		pod("c", "new", 2, corev1.PodPending), pod("d", "old", 1, corev1.PodRunning),
	}
	pods[0].DeletionTimestamp = new(day(4))
	got := snapshotOf(t, served{"pods": &corev1.PodList{Items: pods}}).Workloads[0]
	want := []saved.Pod{
		{Name: "a", Template: 1, Created: day(1).Time, Superseded: true, Terminating: true, GraceEnds: day(4).Time},
		{Name: "b", Template: 1, Created: day(3).Time, Superseded: true},
		{Name: "c", Created: day(2).Time, Unstarted: true},
		{Name: "d", Template: 1, Created: day(1).Time, Superseded: true},
	}
	if diff := cmp.Diff(want, got.Pods); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestOnlyARotationsCordonIsLeftOut(t *testing.T) {
	node := func(name string, annotations map[string]string) corev1.Node {
		annotations[ownedAnnotation] = `{"cordon": true}`
		meta := metav1.ObjectMeta{Name: name, Annotations: annotations}
		return corev1.Node{ObjectMeta: meta, Spec: corev1.NodeSpec{Unschedulable: true}}
	}
	got := snapshotOf(t, served{"nodes": &corev1.NodeList{Items: []corev1.Node{
		node("in-flight", map[string]string{}), node("ending", map[string]string{endingAnnotation: "true"}),
	}}}).Nodes
	if got[0].Cordoned || !got[1].Cordoned {
		t.Errorf("got %+v", got)
	}
}

func TestPodsAreSavedWithWhatTheyShowOfTheirTimes(t *testing.T) {
	started := metav1.NewTime(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC))
	pod := func(job, name string, phase corev1.PodPhase, seconds time.Duration) corev1.Pod {
		ready := corev1.PodCondition{
			Type: corev1.PodReady, Status: corev1.ConditionTrue,
			LastTransitionTime: metav1.NewTime(started.Add(seconds * time.Second)),
		}
		stop := &corev1.LifecycleHandler{Exec: &corev1.ExecAction{Command: []string{"sh", "-c", "sleep 15 && quit"}}}
		revision := metav1.LabelSelectorRequirement{Key: "hash", Operator: "In", Values: []string{name}}
		return corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: "n", Name: name, Labels: map[string]string{"own": name, "hash": "h"},
				OwnerReferences: []metav1.OwnerReference{{Kind: "Job", Name: job, Controller: new(true)}},
			},
			Spec: corev1.PodSpec{
				RestartPolicy: corev1.RestartPolicyNever, NodeName: "gone",
				Containers: []corev1.Container{{Lifecycle: &corev1.Lifecycle{PreStop: stop}}},
				TopologySpreadConstraints: []corev1.TopologySpreadConstraint{{
					MatchLabelKeys: []string{"hash"},
					LabelSelector: &metav1.LabelSelector{
						MatchExpressions: []metav1.LabelSelectorRequirement{revision},
					},
				}},
			},
			Status: corev1.PodStatus{Phase: phase, StartTime: &started, Conditions: []corev1.PodCondition{ready}},
		}
	}
	got := snapshotOf(t, served{"pods": &corev1.PodList{Items: []corev1.Pod{
		pod("report-31000000", "done", corev1.PodSucceeded, 600), pod("report-31000030", "lost", corev1.PodFailed, 1),
		pod("report-31000060", "p-10", corev1.PodRunning, 7), pod("report-31000060", "p-9", corev1.PodRunning, 7200),
	}}}).Workloads
	want := []saved.Workload{{
		Kind: "Job", Namespace: "n", Name: "report-31000060", RunSeconds: 600,
		Templates: []saved.Template{{
			Labels: map[string]string{"hash": "h"}, GraceSeconds: 30, PreStopSeconds: 15, MayExit: true, Batch: true,
			Spread: []corev1.TopologySpreadConstraint{
				{MatchLabelKeys: []string{"hash"}, LabelSelector: &metav1.LabelSelector{}},
			},
		}},
		Pods: []saved.Pod{
			{Name: "p-9", ReadySince: started.Add(2 * time.Hour)},
			{Name: "p-10", ReadySince: started.Add(7 * time.Second), StartSeconds: new(7)},
		},
	}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
