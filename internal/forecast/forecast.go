// Package forecast says what a rotation would do if it started now. It asks the code that the rotation itself would.
package forecast

import (
	"cmp"
	"slices"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/drain"
	"github.com/noderoll/noderoll/internal/drift"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/headstart"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/rotation"
)

// mostFindings keeps a forecast within a Lambda function's answer.
const mostFindings = 1000

// What a rotation would do to a workload without being blocked by it, or might be blocked by.
const (
	SingleReplica   reason.Code = "SingleReplica"
	EmptyDirLost    reason.Code = "EmptyDirLost"
	ToleratesCordon reason.Code = "ToleratesCordon"
)

// Of needs the view of a rotation that has not started, with every pod, workload, PDB and volume.
func Of(v *rotation.View, refresh *fleet.Refresh, alarms map[string]bool) api.Forecast {
	listed := rotation.List(v)
	// The nodes that would be skipped at once are listed with the rest, as blocked.
	listed.Skipped = nil
	v = v.With(listed)
	f := api.Forecast{Group: v.Group, Target: v.Target, Instances: len(v.Members.All)}
	f.MaxSurge, f.MaxUnavailable = v.Policy.Limits(v.Totals.Desired)
	f.MaxOverlap = v.Bounds().Overlap * max(1, v.Weight)
	f.Weighted, f.LimitTooSmall = v.Weight > 0, rotation.LimitTooSmall(&v.Rotation)
	members := rotation.Ordered(v)
	// Order leaves out the nodes in Standby, such as those that an open rotation has in flight. They are outdated still.
	members = append(lists.Where(v.Members.Outdated(), func(m *drift.Member) bool {
		return m.State.InStandby() && !slices.Contains(members, m)
	}), members...)
	if len(members) == 0 {
		return f
	}
	for _, gate := range rotation.Gates(v, refresh, alarms) {
		f.Holds = append(f.Holds, api.Finding{Code: gate.Code, What: gate.Message, Fix: gate.Fix})
	}
	rules, data := v.HeadStartRules(), drain.NewLocalData(v.Reading)
	replicas := map[cluster.WorkloadID]int{}
	for pod := range v.Reading.AllPods() {
		if pod.Serving() {
			replicas[pod.Owner]++
		}
	}
	var blockers, disruptions findings
	for _, m := range members {
		pods := v.Reading.MovablePods(m.NodeName())
		f.Nodes = append(f.Nodes, api.ForecastNode{
			Instance: m.ID, Node: m.NodeName(), Zone: m.Zone, Why: m.Outdated, Pods: len(pods),
		})
		if m.Node != nil &&
			!slices.ContainsFunc(pods, func(pod *cluster.Pod) bool { return rules.Checker.Blocker(pod).Exists() }) {
			blockers.add(&cluster.Pod{UID: m.ID, Node: m.Node.Name}, data.On(m.Node, nil))
		}
		for _, pod := range pods {
			if why := cmp.Or(rules.Checker.Blocker(pod).Reason, mayReturn(pod)); why.Exists() {
				blockers.add(pod, why)
				continue
			}
			disruptions.add(pod, downtime(rules, pod, replicas[pod.Owner]))
			disruptions.add(pod, lostEmptyDir(pod))
		}
	}
	f.Blockers, f.Disruptions = blockers.list, disruptions.list
	return f
}

// findings has one entry for each code and workload.
type findings struct {
	list  []api.Finding
	index map[string]int
}

func (f *findings) add(pod *cluster.Pod, why reason.Reason) {
	if !why.Exists() {
		return
	}
	key := string(why.Code) + "/" + cmp.Or(string(pod.Owner), pod.UID)
	if i, ok := f.index[key]; ok {
		f.list[i].Pods++
	} else if len(f.list) < mostFindings {
		if f.index == nil {
			f.index = map[string]int{}
		}
		f.index[key] = len(f.list)
		f.list = append(f.list, api.Finding{Code: why.Code, What: why.Message, Fix: why.Fix, Node: pod.Node, Pods: 1})
	}
}

func mayReturn(pod *cluster.Pod) reason.Reason {
	if !pod.Placement.ToleratesCordon() {
		return reason.Reason{}
	}
	return reason.New(ToleratesCordon, "pod %s tolerates a cordon, so it may keep coming back to its node", pod).
		WithFix("narrow its tolerations")
}

// downtime says why the pod's workload will have no Ready pod while the pod moves, if it will not.
func downtime(rules headstart.Rules, pod *cluster.Pod, pods int) reason.Reason {
	s := rules.Reading
	workload, known := s.Workloads[pod.Owner]
	single := workload.Desired == 1 || !known && pods == 1
	action := rules.Checker.Check(pod).Action
	if !single || !pod.Ready || !drain.HasSuccessor(s, pod) || action == drain.Restart || action == drain.Keep {
		return reason.Reason{}
	}
	because, fix := "its pods cannot overlap", "add a replica"
	switch {
	case pod.Owner.Kind() != cluster.DeploymentKind:
	case !workload.Surges:
		because, fix = "it is paused, or its strategy stops a pod before it starts one",
			"add a replica, or resume it and let it surge with maxUnavailable 0"
	case !drain.CanStartFirst(s, pod):
		because = "only one node can hold its volume"
	case !rules.Policy.StartFirst:
		because, fix = "the policy turns startFirst off", "add a replica, or set startFirst: true"
	default:
		because, fix = "noderoll lacks the right to restart it", "run noderoll rbac | kubectl apply -f -"
	}
	return reason.New(SingleReplica, "%s has a single replica, which is down while it moves: %s", pod.Owner, because).
		WithFix(fix)
}

func lostEmptyDir(pod *cluster.Pod) reason.Reason {
	if !pod.EmptyDir {
		return reason.Reason{}
	}
	return reason.New(EmptyDirLost, "%s loses the contents of its emptyDir volumes", pod.Owner).
		WithFix("keep what matters on a PersistentVolume")
}
