package upgrade

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	corev1 "k8s.io/api/core/v1"

	"github.com/noderoll/noderoll/internal/sim"
	"github.com/noderoll/noderoll/internal/sim/scenario"
)

const group = scenario.DefaultGroup

// recording is what the handlers of an earlier release did in one scenario.
type recording struct {
	Scenario string `json:"scenario"`
	// Identifiers are keyed by what they stand for, such as "instance 2".
	Identifiers map[string]string `json:"identifiers"`
	Writes      []write           `json:"writes"`
	Kills       []kill            `json:"kills"`
}

// write is one call that changed something. One of the fields after Function is set.
type write struct {
	Milliseconds int64  `json:"ms"`
	Function     string `json:"function"`
	// AutoScaling is the body of a request.
	AutoScaling string     `json:"autoScaling,omitempty"`
	Patch       *nodePatch `json:"patch,omitempty"`
	Evict       *eviction  `json:"evict,omitempty"`
	Put         *item      `json:"put,omitempty"`
}

type nodePatch struct {
	Node string          `json:"node"`
	Body json.RawMessage `json:"body"`
}

// eviction names no pod, since the names of pods are random.
type eviction struct {
	Workload string `json:"workload"`
	Instance string `json:"instance"`
}

// item is a row of the table. Body is gzipped JSON.
type item struct {
	Partition string `json:"pk" dynamodbav:"pk"`
	Sort      string `json:"sk" dynamodbav:"sk"`
	Format    int    `json:"format" dynamodbav:"format"`
	Revision  int64  `json:"revision" dynamodbav:"revision"`
	Expires   int64  `json:"expires,omitempty" dynamodbav:"expires,omitempty"`
	Body      []byte `json:"body" dynamodbav:"body"`
}

// kill is a moment at which the handler died and its execution was stopped.
type kill struct {
	Name string `json:"name"`
	// Writes is how many of the recording's had been made.
	Writes int   `json:"writes"`
	State  state `json:"state"`
	// Rotation is the open rotation's ID, if there was one.
	Rotation string `json:"rotation,omitempty"`
	// Resumed and Aborted are how the earlier release went on from here.
	Resumed ending  `json:"resumed"`
	Aborted *ending `json:"aborted,omitempty"`
}

type ending struct {
	Outcome    string `json:"outcome"`
	OldLeft    int    `json:"oldLeft"`
	Launches   int    `json:"launches"`
	PodsKilled int    `json:"podsKilled"`
}

// state is the account and the cluster, in words that hold no random name.
type state struct {
	Group string `json:"group"`
	// Instances has a line for each that the group lists, which starts with its number in order of launch.
	Instances []string `json:"instances"`
	ReadyPods int      `json:"readyPods"`
}

func stateOf(w *sim.World, launched []string) state {
	s := state{Group: settingsOf(w), ReadyPods: w.Cluster.Totals().Ready}
	for instance := range w.Account.AutoScaling.Instances(group) {
		line := fmt.Sprintf("%d: %s in %s", slices.Index(launched, instance.ID), instance.State, instance.Zone)
		if node := w.Cluster.Node(instance.ID); node != nil {
			line += fmt.Sprintf(", %d pods, marks %v", w.Cluster.PodCount(instance.ID), marksOf(node))
		}
		s.Instances = append(s.Instances, line)
	}
	return s
}

func settingsOf(w *sim.World) string {
	sizes, _ := w.Account.AutoScaling.Group(group)
	settings, _ := w.Account.AutoScaling.Settings(group)
	var suspended, tags []string
	for _, process := range settings.SuspendedProcesses {
		suspended = append(suspended, aws.ToString(process.ProcessName))
	}
	for _, tag := range settings.Tags {
		tags = append(tags, aws.ToString(tag.Key))
	}
	slices.Sort(suspended)
	slices.Sort(tags)
	return fmt.Sprintf("min %d, desired %d, max %d, suspended %v, tags %v",
		sizes.Min, sizes.Desired, sizes.Max, suspended, tags)
}

// marksOf lists what a rotation may have put on a node.
func marksOf(node *corev1.Node) []string {
	keys := slices.Concat(slices.Collect(maps.Keys(node.Annotations)), slices.Collect(maps.Keys(node.Labels)))
	for _, taint := range node.Spec.Taints {
		keys = append(keys, taint.Key)
	}
	marks := slices.DeleteFunc(keys, func(key string) bool {
		return !strings.Contains(key, "noderoll") && !strings.Contains(key, "cluster-autoscaler") &&
			key != corev1.LabelNodeExcludeBalancers
	})
	if node.Spec.Unschedulable {
		marks = append(marks, "cordon")
	}
	slices.Sort(marks)
	return marks
}
