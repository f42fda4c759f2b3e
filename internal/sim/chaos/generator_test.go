package chaos

import (
	"fmt"
	"slices"
	"strings"

	"pgregory.net/rapid"

	"github.com/noderoll/noderoll/internal/lists"
)

// A history's lines say in a comment what they excuse. Any other fault may only slow a rotation down.
const (
	mayStop  = " # may stop the rotation"
	mayBlock = " # may stop the rotation, and leave a problem"
	mayBlame = " # may stop the rotation, and leave a problem, and look like a bad image"
	mayAbort = " # aborts"
	// lasts is for what trying again cannot get past. It comes after one of the others.
	lasts = ", for good"
)

// histories are scenario files in which every line but a section's first can be left out.
var histories = rapid.Custom(func(t *rapid.T) string {
	w := &writer{t: t}
	w.nodes = 1 + w.below(4)
	if w.automatic = w.below(100) < 35; w.automatic {
		w.line("automation: {dropEvents: %s, repeatEvents: %s, maxExtraInstances: %s}",
			w.oneOf("0", "0.5"), w.oneOf("0", "0.5"), w.oneOf("0", "0", "1"))
	}
	w.line("timeLimit: 12h")
	w.group()
	w.apps()
	w.surroundings()
	w.policy()
	w.account()
	w.line("events:")
	for range w.below(5) {
		w.event()
	}
	if w.below(100) < 20 {
		w.order()
	}
	return w.String()
})

type writer struct {
	strings.Builder
	t          *rapid.T
	nodes, max int
	automatic  bool
	// weight is that of the heaviest instance type, and unequal is set if the other is lighter.
	weight  int
	unequal bool
}

// below draws evenly, where rapid's integers would crowd around the ends of their range.
func (w *writer) below(n int) int {
	value := 0
	for range 12 {
		if value *= 2; rapid.Bool().Draw(w.t, "bit") {
			value++
		}
	}
	return value * n >> 12
}

func (w *writer) oneOf(choices ...string) string { return choices[w.below(len(choices))] }

func (w *writer) line(format string, args ...any) { fmt.Fprintf(w, format+"\n", args...) }

func (w *writer) has(word string) bool { return strings.Contains(w.String(), word) }

// maybe writes one of the choices in that many percent of histories.
func (w *writer) maybe(percent int, choices ...string) {
	if w.below(100) < percent {
		w.line("  %s", w.oneOf(choices...))
	}
}

func (w *writer) group() {
	w.line("groups:\n- nodes: %d", w.nodes)
	w.max = w.nodes + w.below(4)
	w.line("  max: %d # stays", w.max)
	w.maybe(30, fmt.Sprint("min: ", w.nodes), "min: 1")
	w.maybe(30, "zones: 1", "zones: 2")
	w.maybe(70, "version: pinned", "version: pinned", "version: $Default", "launch: configuration", "launch: mixed", "launch: mixed", "launch: parameter")
	if w.weight = 1; w.has("launch: mixed") && w.below(100) < 70 {
		first, second := 1+w.below(3), 1+w.below(3)
		w.line("  weights: [%d, %d] # stays", first, second)
		w.weight, w.unequal = max(first, second), first != second
	} else {
		w.maybe(12, "warmPool: true")
	}
	w.maybe(30, "loadBalancer: {deregistrationDelay: 30s}", "loadBalancer: {kind: classic, deregistrationDelay: 10s}",
		"loadBalancer: {kind: controller, deregistrationDelay: 20s}")
	if w.automatic {
		w.maybe(70, "lifecycleHook: {}")
		w.maybe(70, "age: 1d")
	}
	w.maybe(10, "suspended: [AZRebalance]")
	w.maybe(10, "boot: {neverJoinLaunches: [2]}"+mayBlame, "boot: {neverJoinLaunches: [1]}"+mayBlame, "boot: {ready: 130s}")
	w.line("  resources: {nvidia.com/gpu: 2} # stays")
	w.maybe(25, "newImage: "+w.badImage()+mayBlame+lasts, "newImage: "+w.badImage()+mayBlame+lasts, "newImage: "+w.slowImage())
	for _, name := range []string{"other", "third"} {
		if w.below(100) < 12 {
			w.line("- {name: %s, nodes: %d, change: %s}", name, 1+w.below(2), w.oneOf("version", "version", "nothing"))
		}
	}
}

func (w *writer) badImage() string {
	image := w.oneOf("{neverJoins: true}", "{neverReady: true}", "{breaksDaemonSets: true}", "{breaksApps: true}",
		"{breaksApps: true, breaksOnly: [web]}", "{breaksApps: true, breaksAfter: 40s}", "{kubeletVersion: v1.36.0}",
		smallerImages[0], smallerImages[1])
	if w.dips() && slices.Contains(smallerImages, image) {
		return "{neverJoins: true}"
	}
	return image
}

// smallerImages never meet a policy that dips. Nothing tells what a node offers before the first has been launched,
// and under such a policy pods have left by then.
var smallerImages = []string{"{cpu: 1}", "{resources: {nvidia.com/gpu: 0}}"}

func (w *writer) dips() bool { return w.has("terminateFirst") || w.has("  maxUnavailable") }

// slowImage works, once it has finished starting.
func (w *writer) slowImage() string {
	return w.oneOf("{lateResource: {name: nvidia.com/gpu, amount: 2, after: 40s}}", "{startupTaint: {key: booting, for: 30s}}")
}

func (w *writer) apps() {
	const operated = "replicas: 2, startSeconds: 10, stopSeconds: 5, owner: {apiVersion: example.com/v1, kind: Cluster}"
	w.line("apps:")
	w.line("  - {name: web, kind: Deployment, replicas: %d, cpu: 500m, startSeconds: 5, stopSeconds: 5%s} # stays",
		1+w.below(w.nodes+1), w.oneOf("", "", ", pdbMaxUnavailable: 1", ", recreate: true", ", volume: shared"))
	w.maybe(30, "- {name: db, kind: StatefulSet, replicas: 2, startSeconds: 10, stopSeconds: 5}",
		"- {name: db, kind: StatefulSet, recreateSeconds: 20, "+operated+"}",
		"- {name: db, kind: StatefulSet, operator: moveOnRefusal, "+operated+"}",
		"- {name: db, kind: Deployment, "+operated+"}",
		"- {name: db, kind: Job, "+operated+"}")
	w.maybe(40, "- {name: agent, namespace: kube-system, kind: DaemonSet, startSeconds: 5}", "- {name: agent, namespace: kube-system, kind: DaemonSet, startSeconds: 5}",
		"- {name: agent, namespace: kube-system, kind: DaemonSet, crashLoop: true}", "- {name: agent, namespace: kube-system, kind: MirrorPod}",
		"- {name: agent, namespace: kube-system, kind: DaemonSet, operator: budgetPerNode, owner: {apiVersion: example.com/v1, kind: Engine}}")
	w.maybe(30, "- {name: spare, kind: Deployment, replicas: 2, cpu: 5, priority: -10}",
		"- {name: crash, kind: Deployment, replicas: 2, crashLoop: true}",
		"- {name: huge, kind: Deployment, cpu: 100}",
		"- {name: dns, kind: Deployment, failedPods: 3, priorityClassName: system-cluster-critical}",
		"- {name: web, namespace: other, kind: Deployment, hostAntiAffinity: true}",
		"- {name: idle, kind: Job, runSeconds: 90000, annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: true}}",
		"- {name: model, kind: Deployment, resources: {nvidia.com/gpu: 1}}",
		"- {name: job, kind: Job, runSeconds: 400}")
	w.maybe(20,
		"- {name: held, kind: StatefulSet, pdbMaxUnavailable: 0}"+mayBlock+lasts,
		"- {name: held, kind: StatefulSet, operator: alwaysDeny}"+mayBlock+lasts,
		"- {name: held, kind: StatefulSet, operator: promoteOnCordon, "+operated+"}"+mayBlock+lasts,
		"- {name: bare, kind: Pod}"+mayBlock+lasts,
		"- {name: disk, kind: StatefulSet, volume: "+w.oneOf("local", "topolvm")+"}"+mayBlock+lasts,
		"- {name: disk, kind: StatefulSet, volume: zonal, detachSeconds: 10}"+mayBlock+lasts,
		"- {name: spread, kind: Deployment, replicas: 3, zoneSpread: true}"+mayBlock+lasts,
		fmt.Sprintf("- {name: big, kind: Deployment, replicas: %d, cpu: 5}", w.nodes)+mayBlock+lasts)
}

func (w *writer) surroundings() {
	if w.below(100) < 10 {
		w.line("autoscaler:\n  idleFor: 1d%s", mayBlock)
	}
	if w.below(100) < 4 {
		w.line("quotas:\n  - {hard: {pods: 2}}%s", mayBlock+lasts)
	}
}

func (w *writer) policy() {
	// Short timeouts keep histories short. A boot is longer than four minutes once in a million.
	w.line("policy:\n  readyTimeout: 6m # stays\n  drainTimeout: 4m # stays\n  batchTimeout: 15m # stays")
	// With no node left to take them, pods rightly stay where they are.
	mayDip := !slices.ContainsFunc(smallerImages, w.has)
	if w.below(100) < 20 && w.nodes > 1 && mayDip {
		w.line("  strategy: terminateFirst")
	} else {
		w.maybe(75, "maxSurge: 2", "maxSurge: 50%", "maxSurge: 100%")
	}
	if w.below(100) < 25 && mayDip {
		w.line("  maxUnavailable: %d", w.nodes/2)
	}
	if w.automatic {
		w.maybe(70, "onRebalance: drain", "onRebalance: replace")
	}
	w.maybe(30, "canary: false")
	w.maybe(20, "headStart: false")
	w.maybe(15, "onDrainTimeout: stop", "onDrainTimeout: force")
	w.maybe(15, "zones: oneAtATime", "order: newest", "nodeInterval: 30s", "postDrainDelay: 20s", "bakeTime: 30s", "startFirst: false",
		"hooks: {beforeDrain: {script: 'true'}, afterTerminate: {script: 'true'}}")
}

func (w *writer) account() {
	w.line("account:")
	w.maybe(35, "readLag: 2s", "readLag: 8s", "readLag: 20s")
	w.maybe(25, "throttle: 0.05", "throttle: 0.2")
	w.maybe(20, "crashes: 0.01")
	w.maybe(20, "lostReplies: 0.1")
	w.maybe(8, "pageSize: 2")
	for _, unverified := range []string{
		"standbyCountsTowardMax", "exitStandbyPassesMax", "scalesInAfterExitStandby", "standbySkipsTerminationHooks",
		"secondTerminateFails", "suspensionRefusesTerminate", "causeOmitsCapacities", "launchLeavesDesired",
	} {
		// Unequal weights keep Terminate suspended for longer than a rotation could wait to terminate an instance.
		if !w.unequal || unverified != "suspensionRefusesTerminate" {
			w.maybe(30, unverified+": true")
		}
	}
}

// order is an operator's skip, force, set or reject.
func (w *writer) order() {
	at, first := w.below(300), fmt.Sprint(w.below(w.nodes))
	node := w.oneOf("parked", "draining", first)
	switch w.below(5) {
	case 0:
		w.line("  - {at: %ds, skip: {node: %s}}%s", at, node, mayBlock)
	case 1:
		w.line("  - {at: %ds, force: {node: %s}}", at, node)
	case 2:
		w.line("  - {at: %ds, skip: {node: %s}}%s", at, first, mayBlock)
		w.line("  - {at: %ds, force: {node: %s}}", at+1+w.below(200), first)
	case 3:
		w.line("  - {at: %ds, set: {%s}}", at, w.oneOf("maxSurge: 1", "maxSurge: 3", "drainTimeout: 6m", "readyTimeout: 8m"))
	default:
		w.line("  - {at: %ds, reject: true}%s", at, mayAbort)
	}
}

func (w *writer) event() {
	at := w.below(300)
	when := w.oneOf(fmt.Sprintf("at: %ds", at), fmt.Sprintf("at: %ds", at),
		fmt.Sprintf("step: %s, run: %d", w.oneOf("select-batch", "standby", "standby", "check-ready", "drain", "terminate", "finish"), 1+w.below(3)))
	happens := func(action, excuse string) { w.line("  - {%s, %s}%s", when, action, excuse) }
	// twice is for a fault that somebody later makes good.
	twice := func(first, second string) {
		w.line("  - {at: %ds, %s}", at, first)
		w.line("  - {at: %ds, %s} # stays", at+1+w.below(200), second)
	}
	node := w.oneOf("parked", "draining", "newest", fmt.Sprint(w.below(w.nodes)))
	if w.automatic && w.below(100) < 35 {
		action := w.oneOf("interrupt", "terminate", "retire", "retire", "reboot", "rebalance")
		if action == "retire" || action == "reboot" {
			node += w.oneOf("", ", in: 20m")
		}
		happens(action+": {node: "+node+"}", mayBlame)
		return
	}
	switch w.below(16) {
	case 0, 1:
		desired, excuse := max(1, w.nodes-2+w.below(5)), ""
		// A size above the maximum goes through only while that is widened, which then cannot be put back. A small one
		// can leave pods no node to go to.
		if desired > w.max || w.unequal || w.dips() && desired <= w.nodes/2+1 {
			excuse = mayBlock + lasts
		}
		happens(fmt.Sprintf("scale: {desired: %d}", desired*w.weight), excuse)
	case 2:
		happens("loseInstance: {node: "+node+"}", mayBlame)
	case 3:
		what, length, excuse := w.oneOf("notReady", "cordon"), w.oneOf("20s", "2m", "0s"), mayBlame
		// A node that stays cordoned can leave a group that dips no node for its pods.
		if what == "cordon" && length == "0s" && w.dips() {
			excuse += lasts
		}
		happens(fmt.Sprintf("%s: {node: %s, for: %s}", what, node, length), excuse)
	case 4:
		happens(fmt.Sprintf("outage: {api: %s, for: %s, status: %s}", w.oneOf("kubernetes", "autoscaling", "ec2", "elasticloadbalancing"),
			w.oneOf("10s", "2m", "8m"), w.oneOf("403", "429", "500", "503")), "")
	case 5:
		happens(fmt.Sprintf("outage: {api: %s, for: %s}", w.oneOf("aws", "dynamodb"), w.oneOf("10s", "1m")), "")
	case 6, 7:
		happens("request: abort", mayAbort)
	case 8:
		twice("request: pause", "request: resume")
		// A request can fail, and a pause rightly lasts for days.
		for _, again := range []string{"15m", "20m", "25m"} {
			w.line("  - {at: %s, request: resume} # stays", again)
		}
	case 9:
		if w.automatic {
			happens("stopExecution: true", "")
		} else {
			twice("stopExecution: true", "request: rotate")
			for _, group := range lists.Where([]string{"other", "third"}, func(name string) bool { return w.has("name: " + name + ",") }) {
				w.line("  - {at: %ds, group: %s, request: rotate} # stays", at+201, group)
			}
		}
	case 10:
		happens("request: rotate", "")
	case 11:
		happens("revert: true", "")
	case 12:
		if image := w.oneOf("{}", w.badImage()); image == "{}" {
			happens("newVersion: {}", "")
		} else {
			happens("newVersion: "+image, mayBlame+lasts)
		}
	case 13:
		name := fmt.Sprint("late-", w.Len())
		happens("addApp: {name: "+name+", kind: Deployment, replicas: 2, startSeconds: 5}", "")
		if w.below(2) == 0 {
			happens("addApp: {name: "+name+"-backlog, kind: Deployment, replicas: 20, cpu: 2}", mayBlock+lasts)
		}
	case 14:
		w.line("  - {at: %ds, setBudget: {name: late, workload: web, maxUnavailable: 0}}%s", at, mayBlock)
		w.line("  - {at: %ds, removeBudget: {name: late}} # stays", at+1+w.below(300))
	default:
		if w.below(3) == 0 {
			happens("failLaunches: {}", mayBlock+lasts)
		} else {
			happens(fmt.Sprintf("failLaunches: {for: %s}", w.oneOf("1m", "3m")), mayBlock)
		}
	}
}
