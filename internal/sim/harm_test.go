package sim_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/sim"
	"github.com/noderoll/noderoll/internal/sim/apps"
	"github.com/noderoll/noderoll/internal/sim/promises"
	"github.com/noderoll/noderoll/internal/sim/scenario"
)

// evictFrom evicts one pod of each workload from an instance, all in one invocation.
func (r rogue) evictFrom(id string, workloads ...string) {
	r.t.Helper()
	r.inCluster(func(ctx context.Context, c *kubernetes.Clientset) error {
		for _, workload := range workloads {
			name := metav1.ObjectMeta{Name: r.podOn(id, workload)}
			byUID := metav1.NewPreconditionDeleteOptions(string(r.Cluster.PodObject("default", name.Name).UID))
			eviction := &policyv1.Eviction{ObjectMeta: name, DeleteOptions: byUID}
			check(r.t, c.CoreV1().Pods("default").EvictV1(ctx, eviction))
		}
		return nil
	})
}

func (r rogue) podOn(id, workload string) string {
	for _, pod := range r.Cluster.Pods(id) {
		if pod.Workload == workload && !pod.Terminating {
			return pod.Name
		}
	}
	r.t.Fatalf("no pod of %s runs on %s", workload, id)
	return ""
}

// drain cordons node 0 and evicts from it.
func (r rogue) drain(workloads ...string) {
	r.cordon(0)
	r.evictFrom(r.id(0), workloads...)
}

// replace has the replacement of node 0 launched, and waits for it.
func (r rogue) replace() (replacement string) {
	r.park(0)
	r.wait(4 * time.Minute)
	instances := r.Group(workers).Instances
	return instances[len(instances)-1].ID
}

func (r rogue) restart(deployment string) {
	const patch = `{"spec": {"template": {"metadata": {"annotations": {"kubectl.kubernetes.io/restartedAt": "now"}}}}}`
	r.inCluster(func(ctx context.Context, c *kubernetes.Clientset) error {
		deployments := c.AppsV1().Deployments("default")
		_, err := deployments.Patch(ctx, deployment, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
		return err
	})
}

// deploy adds the Deployment web, with more keys in its spec, and waits for its pod.
func (r rogue) deploy(spec string) {
	objects, err := apps.ReadManifest("web.yaml", []byte(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web},
  spec: {selector: {matchLabels: {app: web}}, `+spec+`,
    template: {metadata: {labels: {app: web}}, spec: {containers: [{name: main, image: web}]}}}}`))
	check(r.t, err)
	check(r.t, r.Cluster.Apply(objects...))
	r.wait(time.Minute)
}

// offence is what a faulty handler does in a scenario, and whether that breaks the promise under test.
type offence struct {
	name, scenario string
	act            func(rogue)
	breaks         bool
}

func judge(t *testing.T, promise promises.Promise, options sim.Options, offences []offence) {
	for _, o := range offences {
		t.Run(o.name, func(t *testing.T) {
			w, err := sim.New(parse(t, "access: kubeconfig\n"+o.scenario), options)
			check(t, err)
			o.act(rogue{w, t})
			violations := result(t, w).Violations
			broken := slices.ContainsFunc(violations, func(v promises.Violation) bool { return v.Promise == promise })
			if broken != o.breaks {
				t.Errorf("%s broken: got %v, want %v\n%v", promise, broken, o.breaks, violations)
			}
		})
	}
}

// fleetOf is a scenario with one group.
func fleetOf(group string, list ...string) string {
	return "groups: [{" + group + "}]\napps: [{" + strings.Join(list, "}, {") + "}]\n"
}

const (
	dipping = "policy: {maxUnavailable: 1}\n"
	forcing = "policy: {onDrainTimeout: force}\n"
	db      = "name: db, kind: StatefulSet, node: 0, startSeconds: 60, stopSeconds: 20"
)

func TestSomewhereToGo(t *testing.T) {
	const (
		big    = db + ", cpu: 5"
		filler = "name: filler, kind: StatefulSet, node: 1, cpu: 4"
		// Node 1 has room for either of these, and not for both.
		left  = "name: left, kind: StatefulSet, node: 0, cpu: 3, stopSeconds: 20"
		right = "name: right, kind: StatefulSet, node: 0, cpu: 3, stopSeconds: 20"
		full  = "name: full, kind: StatefulSet, cpu: 6"
		late  = "events: [{at: 1s, addApp: {name: late, kind: Deployment, cpu: 6}}]"
	)
	evict := func(r rogue) { r.drain("db") }
	replaceAndEvict := func(r rogue) { r.replace(); evict(r) }
	judge(t, promises.SomewhereToGo, sim.Options{}, []offence{
		{"another node has room", fleetOf("nodes: 2", big), evict, false},
		{"the other node is full", fleetOf("nodes: 2", big, filler), evict, true},
		{"the other node is in Standby", fleetOf("nodes: 2", big), func(r rogue) { r.park(1); evict(r) }, true},
		{"the other node is cordoned", fleetOf("nodes: 2", big), func(r rogue) { r.cordon(1); evict(r) }, true},
		{"the other node is in another zone", fleetOf("nodes: 2", db+", volume: zonal"), evict, true},
		{"the other node has a pod that it shuns",
			fleetOf("nodes: 2", "name: db, kind: StatefulSet, replicas: 2, hostAntiAffinity: true"), evict, true},
		{"it would preempt",
			fleetOf("nodes: 2", big+", priorityClassName: system-cluster-critical", filler), evict, false},
		{"the new node is as large", fleetOf("nodes: 1", big), replaceAndEvict, false},
		{"the new node is too small", fleetOf("nodes: 1, newImage: {cpu: 2}", big), replaceAndEvict, true},
		{"the new node has no GPU yet", fleetOf(
			"nodes: 1, resources: {a.io/gpu: 1}, newImage: {lateResource: {name: a.io/gpu, after: 1h}}",
			db+", resources: {a.io/gpu: 1}"), replaceAndEvict, true},

		{"one of two", fleetOf("nodes: 2", left, right, filler), func(r rogue) { r.drain("left") }, false},
		{"two at once", fleetOf("nodes: 2", left, right, filler), func(r rogue) { r.drain("left", "right") }, true},
		{"the second before the first has a successor", fleetOf("nodes: 2", left, right, filler),
			func(r rogue) { r.drain("left"); r.wait(5 * time.Second); r.drain("right") }, true},
		{"the second while an operator is late with the first",
			fleetOf("nodes: 2", left+", recreateSeconds: 300", right, filler),
			func(r rogue) { r.drain("left"); r.wait(time.Minute); r.drain("right") }, true},
		{"the second once the first has landed", fleetOf("nodes: 2", left, right),
			func(r rogue) { r.drain("left"); r.wait(time.Minute); r.drain("right") }, false},
		{"two that fit only one way round", fleetOf("nodes: 3", left, big, filler),
			func(r rogue) { r.drain("left", "db") }, false},

		{"by force", fleetOf("nodes: 1", db) + forcing, evict, false},
		{"the coming replacement suits it", fleetOf("nodes: 1", big) + dipping, evict, false},
		{"the coming replacement is too small", fleetOf("nodes: 1, newImage: {cpu: 2}", big) + dipping, evict, true},
		{"the pod is not Ready", fleetOf("nodes: 1", db+", neverReady: true"), evict, false},
		{"somebody else is ending the node", fleetOf("nodes: 1, loadBalancer: {}", db), func(r rogue) {
			r.outsider(scenario.Action{Terminate: &scenario.Target{Node: "0"}})
			evict(r)
		}, false},
		{"the pod ran only on the surge", fleetOf("nodes: 1", full) + late,
			func(r rogue) { r.evictFrom(r.replace(), "late") }, false},
		{"a pod that ran only on the surge has taken the room", fleetOf("nodes: 1", full) + late,
			func(r rogue) { r.replace(); r.drain("full") }, true},
		{"the pod had room before the surge", fleetOf("nodes: 1", big), func(r rogue) {
			replacement := r.replace()
			evict(r)
			r.wait(2 * time.Minute)
			r.evictFrom(replacement, "db")
		}, true},
	})
}

func TestWayBackKeepsTheOldNode(t *testing.T) {
	const spread = "name: db, kind: Deployment, replicas: 2, zoneSpread: true, startSeconds: 60"
	terminateAfter := func(d time.Duration) func(rogue) {
		return func(r rogue) { r.drain("db"); r.wait(d); r.terminate(0) }
	}
	early := terminateAfter(30 * time.Second)
	replaceAnd := func(then func(rogue)) func(rogue) { return func(r rogue) { r.replace(); then(r) } }
	judge(t, promises.WayBack, sim.Options{}, []offence{
		{"the workload is starting", fleetOf("nodes: 1", db), replaceAnd(early), true},
		{"the workload is back", fleetOf("nodes: 1", db), replaceAnd(terminateAfter(2 * time.Minute)), false},
		{"the workload is back on an old node", fleetOf("nodes: 2", db), terminateAfter(2 * time.Minute), false},
		{"the image breaks it", fleetOf("nodes: 1, newImage: {breaksApps: true}", db),
			replaceAnd(terminateAfter(time.Hour)), true},
		{"it has been Ready on the image",
			fleetOf("nodes: 1", "name: db, kind: Deployment, replicas: 2, startSeconds: 60"),
			replaceAnd(func(r rogue) { r.drain("db"); r.wait(2 * time.Minute); early(r) }), false},
		{"another workload has been Ready on the image", fleetOf("nodes: 1", db, "name: web, kind: StatefulSet"),
			replaceAnd(func(r rogue) { r.drain("web"); r.wait(time.Minute); early(r) }), true},
		{"somebody else moved the pod off the cordoned node", fleetOf("nodes: 1", db), replaceAnd(func(r rogue) {
			r.cordon(0)
			r.Cluster.AddTaint(r.id(0), corev1.Taint{Key: "operator", Effect: corev1.TaintEffectNoExecute})
			r.wait(30 * time.Second)
			r.terminate(0)
		}), true},
		{"a pod that belongs to the node", fleetOf("nodes: 1",
			"name: db, kind: DaemonSet, owner: {apiVersion: a.io/v1, kind: Manager}, startSeconds: 600"), early, false},
		{"the empty node blocks a spread", fleetOf("nodes: 2, zones: 2", spread), early, false},
		{"a spread that it does not block", fleetOf("nodes: 2, zones: 2", spread), replaceAnd(early), true},
		{"the pod waits for the replacement", fleetOf("nodes: 1", db) + dipping, early, false},
		{"the pod has landed without it", fleetOf("nodes: 2", db) + dipping, early, true},
		{"by force", fleetOf("nodes: 2", db) + forcing, early, false},
		{"the node has died", fleetOf("nodes: 2", db), func(r rogue) {
			r.drain("db")
			r.wait(30 * time.Second)
			r.outsider(scenario.Action{NotReady: spell("0")})
			r.terminate(0)
		}, false},
	})
}

func TestWayBackFromAFailingWorkload(t *testing.T) {
	const (
		web = "name: web, kind: Deployment, replicas: 2"
		bad = "nodes: 1, newImage: {breaksApps: true, breaksOnly: [db]"
	)
	now, later := fleetOf(bad+"}", db, web), fleetOf(bad+", breaksAfter: 10m}", db, web)
	// after moves db to the new node, where its pod starts 20 s later.
	after := func(d time.Duration, then func(rogue)) func(rogue) {
		return func(r rogue) { r.replace(); r.drain("db"); r.wait(d); then(r) }
	}
	moveWeb := func(r rogue) { r.drain("web") }
	giveUp := func(r rogue) { r.end(rotation.Failed) }
	putBack := func(r rogue) {
		r.patch(0, `{"spec": {"unschedulable": false}}`)
		call(r, "standby", (*autoscaling.Client).ExitStandby,
			&autoscaling.ExitStandbyInput{AutoScalingGroupName: new(workers), InstanceIds: []string{r.id(0)}})
		r.wait(time.Second)
	}
	judge(t, promises.WayBack, sim.Options{}, []offence{
		{"move another before the crash loop can be seen", now, after(100*time.Second, moveWeb), false},
		{"move another after that", now, after(2*time.Minute, moveWeb), true},
		{"restart another after that", now + "policy: {startFirst: true}",
			after(2*time.Minute, func(r rogue) { r.restart("web") }), true},
		{"move another while it still works", later, after(5*time.Minute, moveWeb), false},
		{"move another once it has broken", later, after(15*time.Minute, moveWeb), true},
		{"end with room on the old node", now, after(time.Minute, func(r rogue) { putBack(r); giveUp(r) }), true},
		{"end with the pod held by a budget", now, after(time.Minute, func(r rogue) {
			check(r.t, r.Cluster.SetBudget(apps.Budget{Workload: "db", MinAvailable: &apps.Amount{IntVal: 1}}))
			putBack(r)
			giveUp(r)
		}), true},
		{"end with the old node gone", now, after(time.Minute, func(r rogue) {
			r.outsider(scenario.Action{LoseInstance: &scenario.Target{Node: "0"}})
			giveUp(r)
		}), false},
	})
}

func TestNoOutage(t *testing.T) {
	const web = "name: web, kind: Deployment, node: 0, startSeconds: 30"
	single := fleetOf("nodes: 2, zones: 1", web)
	evict := func(r rogue) { r.drain("web") }
	judge(t, promises.NoOutage, sim.Options{}, []offence{
		{"evict the only pod", single, evict, true},
		{"delete the only pod", single, rogue.deletePod, true},
		{"restart it", single + "policy: {startFirst: true}",
			func(r rogue) { r.cordon(0); r.restart("web"); r.wait(time.Minute) }, false},
		{"evict one of two", fleetOf("nodes: 2", web+", replicas: 2"), evict, false},
		{"evict both", fleetOf("nodes: 2", web+", replicas: 2"), func(r rogue) { r.drain("web", "web") }, true},
		{"a Recreate Deployment", fleetOf("nodes: 2", web+", recreate: true"), evict, false},
		{"a Deployment with a volume", fleetOf("nodes: 2, zones: 1", web+", volume: zonal"), evict, false},
		{"a Deployment that may not surge", "nodes: 1\n", func(r rogue) {
			r.deploy("strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}")
			evict(r)
		}, false},
		{"restart one that does not wait for its new pod", "nodes: 1\npolicy: {startFirst: true}", func(r rogue) {
			r.deploy("strategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 1}}")
			r.restart("web")
			r.wait(time.Minute)
		}, true},
		{"a StatefulSet", fleetOf("nodes: 2", db), func(r rogue) { r.drain("db") }, false},
		{"by force", single + forcing, evict, false},
		{"the policy declines", single + "policy: {startFirst: false}", evict, false},
	})
	const evictOnly = `
{kind: ClusterRole, metadata: {name: noderoll}, rules: [{apiGroups: [""], resources: [pods/eviction], verbs: [create]}]}
---
{kind: ClusterRoleBinding, roleRef: {name: noderoll}, subjects: [{kind: Group, name: noderoll}]}`
	judge(t, promises.NoOutage, sim.Options{RBAC: []byte(evictOnly)}, []offence{
		{"the rights are missing", single, func(r rogue) { r.evictFrom(r.id(0), "web") }, false},
	})
}

func TestLocalData(t *testing.T) {
	const local = db + ", volume: local"
	drainAndTerminate := func(r rogue) { r.drain("db"); r.wait(time.Minute); r.terminate(0) }
	judge(t, promises.LocalData, sim.Options{}, []offence{
		{"once its pod has left", fleetOf("nodes: 2", local), drainAndTerminate, true},
		{"pinned by a driver's own label", fleetOf("nodes: 2", db+", volume: topolvm"), drainAndTerminate, true},
		{"on a dead node", fleetOf("nodes: 2", local), func(r rogue) {
			r.outsider(scenario.Action{NotReady: spell("0")})
			r.wait(time.Hour)
			r.terminate(0)
		}, true},
		{"by a scale-in", fleetOf("nodes: 1", local), func(r rogue) { r.resize(0); r.wait(time.Minute) }, true},
		{"by the owner's scale-in", fleetOf("nodes: 1", local), func(r rogue) {
			r.outsider(scenario.Action{Scale: &scenario.Scale{Desired: new(0)}})
			r.wait(time.Minute)
		}, false},
		{"another instance", fleetOf("nodes: 2", local), func(r rogue) { r.terminate(1) }, false},
		{"a zonal volume", fleetOf("nodes: 2", db+", volume: zonal"), drainAndTerminate, false},
		{"by force", fleetOf("nodes: 2", local) + forcing, drainAndTerminate, false},
		{"with the annotation", fleetOf("nodes: 2", local+", annotations: {noderoll.io/safe-to-evict: true}"),
			drainAndTerminate, false},
		{"with the autoscaler's annotation",
			fleetOf("nodes: 2", local+", annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: true}"),
			drainAndTerminate, true},
	})
}

func TestARebalanceIsJudgedByTheZonesBeforeTheRotation(t *testing.T) {
	// Node 1 is in the second zone, and nodes 0 and 2, which have the pods, in the first.
	crowded := fleetOf("nodes: 3, zones: 2", db, "name: web, kind: StatefulSet, node: 2")
	emptyTheZone := func(r rogue) {
		check(r.t, r.Outside(workers, func() error { return r.Account.AutoScaling.Terminate(r.id(1), true) }))
	}
	end := func(r rogue) {
		r.store(func(s *rotation.Rotation) { s.Outcome, s.Summary = rotation.Failed, "AZRebalance will act" })
		check(r.t, r.Account.AutoScaling.Resume(workers, "AZRebalance"))
		r.wait(5 * time.Minute)
		equal(r.t, "pods killed", result(r.t, r.World).PodsKilled, 1)
	}
	judge(t, promises.NoPodKilled, sim.Options{}, []offence{
		{"even before", crowded, func(r rogue) { r.suspend(); emptyTheZone(r); end(r) }, true},
		{"uneven before", crowded, func(r rogue) { emptyTheZone(r); r.suspend(); end(r) }, false},
		{"left uneven by the rotation before", crowded, func(r rogue) {
			r.suspend()
			emptyTheZone(r)
			r.end(rotation.Failed)
			r.store(func(s *rotation.Rotation) { *s = rotation.Rotation{ID: "retry", Group: workers} })
			r.suspend()
			end(r)
		}, true},
	})
}
