package automation

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/sim"
)

const failing = "groups: [{nodes: 1, newImage: {neverJoins: true}}]\npolicy: {readyTimeout: 1m}"

func TestRotationIsToldOnTheBusAndOnItsNodes(t *testing.T) {
	r := build(t, "automation: {}\nnodes: 1"+web)
	r.settle()
	var told []string
	for _, event := range r.Account.EventBridge.Events() {
		var detail struct{ Cluster, Group, Outcome string }
		r.must(json.Unmarshal(event.Detail, &detail))
		told = append(told, fmt.Sprint(event.DetailType, detail))
	}
	for _, event := range r.Cluster.Events() {
		told = append(told, event.InvolvedObject.Kind+" "+event.Reason)
	}
	equal(t, "told", fmt.Sprint(told), "[Rotation Started{simulated workers } Rotation Ended{simulated workers Succeeded} Node Draining Node Terminating]")
	r.alerts()
}

func TestFailureToNotifyStopsNothing(t *testing.T) {
	deaf := regexp.MustCompile(`sns:Publish|events:PutEvents`).ReplaceAll(template, []byte("none:Removed"))
	r := buildWith(t, "automation: {}\n"+failing, sim.Options{Template: deaf})
	r.RunToEnd(t.Context())
	equal(t, "outcome", r.Rotation(workers).Outcome, rotation.Failed)
	equal(t, "the undo is whole", fmt.Sprint(r.Rotation(workers).Problems, len(r.Group(workers).Instances)), "[] 1")
	r.alerts()
}

func TestEveryMetricThatTheTemplateWatchesIsLoggedInEmbeddedFormat(t *testing.T) {
	var log bytes.Buffer
	const groups = "groups: [{nodes: 2}, {name: stuck, nodes: 0, suspended: [Launch]}]"
	r := buildWith(t, "automation: {monitoring: true}\n"+groups+web+stuck, sim.Options{Log: slog.New(slog.NewJSONHandler(&log, nil))})
	r.wait(time.Hour)
	highest := map[string]float64{}
	for line := range bytes.Lines(log.Bytes()) {
		var fields map[string]json.RawMessage
		var meta struct {
			AWS struct {
				Timestamp         int64
				CloudWatchMetrics []struct {
					Namespace  string
					Dimensions [][]string
					Metrics    []struct{ Name string }
				}
			} `json:"_aws"`
		}
		r.must(json.Unmarshal(line, &fields))
		r.must(json.Unmarshal(line, &meta))
		for _, directive := range meta.AWS.CloudWatchMetrics {
			if directive.Namespace != "noderoll" || meta.AWS.Timestamp < sim.Epoch.UnixMilli() ||
				slices.ContainsFunc(directive.Dimensions[0], func(name string) bool { return fields[name] == nil }) {
				t.Fatalf("CloudWatch would not take %s", line)
			}
			for _, metric := range directive.Metrics {
				var value float64
				r.must(json.Unmarshal(fields[metric.Name], &value))
				highest[metric.Name] = max(highest[metric.Name], value)
			}
		}
	}
	watched := regexp.MustCompile(`Namespace: noderoll\s+MetricName: (\w+)|\["noderoll", "(\w+)"`).FindAllSubmatch(template, -1)
	for _, match := range watched {
		if name := string(match[1]) + string(match[2]); highest[name] == 0 {
			t.Errorf("the metric %s never rose above 0", name)
		}
	}
	equal(t, "metrics watched", len(watched), 9)
	equal(t, "outdated nodes", highest["OutdatedNodes"], 2)
	equal(t, "step times", highest["StepSeconds"] > 0, true)
}
