//go:build e2e

package commands

import (
	"encoding/csv"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/noderoll/noderoll/e2e/served"
	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/sim"
	"github.com/noderoll/noderoll/internal/sim/account"
	"github.com/noderoll/noderoll/internal/sim/apps"
	"github.com/noderoll/noderoll/internal/sim/kubernetes"
	"github.com/noderoll/noderoll/internal/sim/scenario"
)

// join adds a node that no Auto Scaling group has.
func join(w *served.World, name, label, value string) {
	w.With(func(world *sim.World) {
		node := apps.Node{InstanceID: name, Name: name, Zone: "us-east-1a", Labels: map[string]string{label: value}}
		world.Cluster.Register(kubernetes.Machine{Node: node})
	})
}

// firstNodes sums up each group by its first node.
func firstNodes(c *served.Command) string {
	var lines []string
	for _, g := range served.Decoded[[]api.ClusterInventory](c)[0].Groups {
		lines = append(lines, strings.TrimSpace(fmt.Sprint(g.Group, " ", g.Kind, " ", g.Nodes[0].State, " ", g.Nodes[0].Code)))
	}
	return strings.Join(lines, "\n")
}

func TestInventoryListsEveryKindOfGroup(t *testing.T) {
	t.Parallel()
	w := served.Stack(t, `automation: {}
policy: {mode: approve}
groups:
- {name: current, nodes: 1, change: nothing}
- {name: eks, nodes: 1, withoutTags: [noderoll.io/policy], tags: {"eks:nodegroup-name": x}}
- {name: loose, nodes: 1, withoutTags: [noderoll.io/policy]}
- {name: lost, nodes: 1, change: nothing, tags: {noderoll.io/policy: missing}}
- {name: untagged, nodes: 1, launch: configuration, withoutTags: [noderoll.io/policy, kubernetes.io/cluster/simulated]}
- {name: waiting, nodes: 2, launch: parameter, change: image}
- {name: withheld, nodes: 1, suspended: [Launch]}`)
	join(w, "i-0aa", "karpenter.sh/nodepool", "burst")
	join(w, "fargate-ip-10-0-9-9", "eks.amazonaws.com/compute-type", "fargate")
	w.Wait(time.Minute)
	const want = `current enrolled current
eks managed outdated GroupManaged
loose unenrolled outdated %s
lost enrolled unknown InvalidPolicy
untagged unenrolled outdated %s
waiting enrolled outdated %s
withheld enrolled outdated ProcessSuspended
fargate unknown NoGroup
burst karpenter unknown NoGroup`
	var calls int
	w.With(func(world *sim.World) { calls = len(world.Calls) })
	w.SetSpeed(0)
	equal(t, "in the stack", firstNodes(w.Run(1, "inventory -o json")), fmt.Sprintf(want, "NotEnrolled", "NoClusterTag", "NeedsApproval"))
	const none = "NoOpenRotation"
	equal(t, "locally", firstNodes(w.Run(1, "inventory -o json --local")), fmt.Sprintf(want, none, none, none))

	c := w.Run(1, "inventory").Says("1 of 10 nodes current, 6 outdated, 3 unknown").Prints("waiting, 2 nodes: the group is awaiting approval")
	hasRow(t, c, `waiting +ip-\S+ +outdated +ami-\w+ +\d{4}-\d\d-\d\d +v1\.\d+\.\d\S* +\d{4}-.* NeedsApproval$`)
	hasRow(t, c, `loose \(unenrolled\) .* ~\d{4}-.* NotEnrolled$`)
	w.With(func(world *sim.World) {
		for _, call := range world.Calls[calls:] {
			equal(t, call.Action+" writes or is refused", call.Writes || call.Status == 403, false)
		}
	})
}

func TestInventoryProvesThePatchRightAfterARotation(t *testing.T) {
	bothWays(t, "nodes: 1"+quickApp, func(_ *testing.T, w *served.World, where string) {
		w.Run(1, "inventory"+where).Says("1 outdated")
		w.Run(0, "rotate workers --yes"+where)
		w.Run(0, "inventory"+where).Prints("1 of 1 node current", "account 123456789012")
		join(w, "i-0aa", "karpenter.sh/nodepool", "burst")
		w.Run(1, "inventory"+where).Says("--allow-ungrouped")
		w.Run(0, "inventory --allow-ungrouped"+where).Prints("burst (karpenter)")
		w.Run(2, "inventory -o yaml"+where).Says("csv")
		w.Run(2, "status -o csv"+where)
	})
}

func TestInventorySaysWhatBlocksANode(t *testing.T) {
	t.Parallel()
	w := served.Stack(t, "automation: {}\nnodes: 1\napps: [{name: db, kind: StatefulSet, replicas: 2, pdbMaxUnavailable: 0}]")
	w.SetSpeed(0)
	w.Wait(6 * time.Minute)
	w.Run(1, "inventory").Prints("is held by budget default/db", "1 of 2 nodes current")
	w.Wait(30 * time.Minute)
	w.Run(1, "inventory").Prints("skipped", "is held by budget default/db")
}

func TestNodesAreOutdatedOnceTheFollowedImageIsNewer(t *testing.T) {
	t.Parallel()
	const group = "\ngroups: [{nodes: 1, change: nothing}]\npolicy: {mode: observe, image: {parameter: /images/released, minAge: 0s}}"
	w := served.StackWith(t, "automation: {followImages: true}"+group, sim.Options{Start: time.Now().Add(-time.Hour)})
	w.Run(1, "inventory").Prints("unknown", "/images/released")
	w.Wait(time.Minute)
	w.With(func(world *sim.World) {
		world.Account.SSM.PutParameter(scenario.ImageParameter, world.Account.Images.Put(account.Image{Name: "newer"}))
	})
	for _, where := range []string{"", " --local"} {
		w.Run(1, "inventory -o json"+where).Prints("the policy follows the newer image")
	}
	served.Stack(t, "automation: {}"+group).Run(1, "inventory").Prints("ImageNotFollowed", "FollowImages is false")
}

func TestInventoryOfSeveralStacksShowsTheRestWhenOneIsUnreachable(t *testing.T) {
	t.Parallel()
	w := threePlaces(t)
	w.Run(0, "inventory")
	c := w.Run(1, "inventory --stack gone,noderoll").Says("cannot read gone")
	hasRow(t, c, "gone +- +- +unreachable")
	hasRow(t, c, `noderoll +home +\S+ +current`)
	w.Run(2, "inventory --stack gone").Says("there is no stack gone")

	c = w.Run(1, "inventory -o csv --stack noderoll:eu-west-1,noderoll::other,gone").Says("in eu-west-1 has 0 of 2")
	records, err := csv.NewReader(strings.NewReader(c.Stdout())).ReadAll()
	if err != nil || len(records) != 6 {
		t.Fatalf("got %q (%v), want a header, four nodes and the unreachable stack", records, err)
	}
	equal(t, "place", fmt.Sprint(records[3][:4]), "[noderoll::other simulated '000000000042 us-east-1]")
}

func TestInventoryFailsWithoutTheCluster(t *testing.T) {
	t.Parallel()
	w := served.Stack(t, "groups: [{nodes: 1, change: nothing}]\nevents: [{at: 0s, outage: {api: kubernetes, for: 1h}}]")
	equal(t, "output", w.Run(1, "inventory -o json").Says("nodes").Stdout(), "")
}
