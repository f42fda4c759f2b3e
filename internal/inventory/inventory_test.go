package inventory

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/replacement"
	"github.com/noderoll/noderoll/internal/rollout"
	"github.com/noderoll/noderoll/internal/rotation"
)

var (
	launched  = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	published = launched.AddDate(0, 0, 10)
	oldSource = fleet.Source{TemplateID: "lt-a", Version: "1", Image: "ami-old"}
	newSource = fleet.Source{TemplateID: "lt-a", Version: "2", Image: "ami-new"}
)

// oneNode is a swept group whose only node is outdated.
func oneNode() *Cluster {
	instance := fleet.Instance{ID: "i-1", State: fleet.InService, Source: oldSource, LaunchedAt: launched}
	return &Cluster{
		Nodes: []*cluster.Node{{Name: "one", Instance: "i-1"}},
		Groups: []Group{{
			Group:  fleet.Group{Name: "a", Instances: []fleet.Instance{instance}},
			Target: fleet.Target{Spec: fleet.Spec{Source: newSource}, Created: published}, Swept: true,
		}},
		Images: map[string]fleet.Image{"ami-new": {Created: published.Add(-time.Hour)}},
	}
}

func TestStateAndReasonOfANode(t *testing.T) {
	because := func(code reason.Code) reason.Reason { return reason.New(code, "because") }
	current := func(g *Group) { g.Instances[0].Source = newSource }
	inFlight := func(wait reason.Reason) *rotation.Rotation {
		return &rotation.Rotation{InFlight: []replacement.Node{{Instance: "i-1", Wait: reason.Wait{Reason: wait}}}}
	}
	skipped := func(target fleet.Source) *rotation.Rotation {
		return &rotation.Rotation{
			Outcome: rotation.Incomplete, Target: fleet.Spec{Source: target}, Skipped: []rotation.Skip{{Instance: "i-1", Code: "Held"}},
		}
	}
	for want, changes := range map[string][]func(*Group){
		"current ":                  {current},
		"unknown ImageUnknown":      {func(g *Group) { current(g); g.Instances[0].Source.Image = "" }},
		"unknown InvalidPolicy":     {func(g *Group) { current(g); g.Doubt = because(rotation.InvalidPolicy) }},
		"unknown GroupUnreadable":   {func(g *Group) { current(g); g.Finding.Unread = because(rollout.GroupUnreadable) }},
		"outdated NoOpenRotation":   {func(g *Group) { g.Swept = false }},
		"outdated OwnersStandby":    {func(g *Group) { g.Instances[0].State = fleet.Standby }},
		"outdated NeedsApproval":    {func(g *Group) { g.Status.Code = rollout.NeedsApproval }},
		"outdated ProcessSuspended": {func(g *Group) { g.Finding.Refusal, g.Last = because(rotation.ProcessSuspended), skipped(newSource) }},
		"outdated Held":             {func(g *Group) { g.Last = inFlight(because("Held")) }, func(g *Group) { g.Last = skipped(newSource) }},
		"outdated ClaimedByAnother": {func(g *Group) {
			g.Instances[0].State, g.Finding.Busy = fleet.Standby, because(rotation.ClaimedByAnother)
		}},
		"outdated BeingReplaced": {
			func(g *Group) { g.Last = inFlight(reason.Reason{}) }, func(g *Group) { g.Instances[0].State = fleet.Hooked },
		},
		"outdated AwaitingTurn": {
			func(g *Group) { g.Last = &rotation.Rotation{} },
			func(g *Group) { g.Last = inFlight(because("Held")); g.Last.Paused = true },
		},
		"outdated AwaitingSweep": {
			func(g *Group) { g.Last = skipped(oldSource) },
			func(g *Group) { g.Doubt = because(ImageNotFollowed) },
			func(g *Group) { current(g); g.Finding.Upgrade = &rollout.Upgrade{Image: "ami-newer"} },
		},
	} {
		for i, change := range changes {
			c := oneNode()
			change(&c.Groups[0])
			n := c.List()[0].Nodes[0]
			if got := fmt.Sprint(n.State, " ", n.Code); got != want || (n.Why != "") != (n.State == api.NodeOutdated) {
				t.Errorf("%s, case %d: got %+v", want, i, n)
			}
		}
	}
}

func TestOutdatedSinceIsTheSweepsRecordOrElseAnEstimate(t *testing.T) {
	later := published.Add(time.Hour)
	for name, c := range map[string]struct {
		change    func(*Cluster)
		since     time.Time
		estimated bool
	}{
		"the version's date": {func(*Cluster) {}, published, true},
		"the image's date":   {func(c *Cluster) { c.Images["ami-new"] = fleet.Image{Created: later} }, later, true},
		"the record":         {func(c *Cluster) { c.Groups[0].Status.OutdatedSince = later }, later, false},
		"a later launch":     {func(c *Cluster) { c.Groups[0].Instances[0].LaunchedAt = later }, later, true},
		"no date":            {func(c *Cluster) { c.Groups[0].Target.Created, c.Images = time.Time{}, nil }, time.Time{}, false},
	} {
		read := oneNode()
		c.change(read)
		if n := read.List()[0].Nodes[0]; !n.OutdatedSince.Equal(c.since) || n.Estimated != c.estimated {
			t.Errorf("%s: got %+v", name, n)
		}
	}
}

func TestEveryNodeIsListedUnlessItsInstanceHasShutDown(t *testing.T) {
	c := oneNode()
	c.Groups[0].Instances = append(c.Groups[0].Instances,
		fleet.Instance{ID: "i-booting", Source: newSource}, fleet.Instance{ID: "i-ended", State: "Terminating"},
		fleet.Instance{ID: "i-leaving", State: "Terminating"})
	c.Groups[0].Warm = []fleet.Instance{{ID: "i-warm", State: "Warmed:Stopped", Source: oldSource}}
	c.Nodes = append(c.Nodes,
		&cluster.Node{Name: "ended", Instance: "i-ended"}, &cluster.Node{Name: "stale", Instance: "i-stale"},
		&cluster.Node{Name: "k", Instance: "i-k", Labels: map[string]string{nodePoolLabel: "a"}},
		&cluster.Node{Name: "f", Labels: map[string]string{computeTypeLabel: "fargate"}},
		&cluster.Node{Name: "elsewhere", Instance: "i-elsewhere"})
	c.Machines = map[string]fleet.Machine{"i-ended": {Ended: true}, "i-stale": {Ended: true}, "i-k": {Image: "ami-k"}}
	var got []string
	for _, g := range c.List() {
		for _, n := range g.Nodes {
			got = append(got, fmt.Sprint(g.Group, "/", g.Kind, "/", n.Node, "/", n.Image, "/", n.State))
		}
	}
	want := []string{
		"a/unenrolled//ami-new/current", "a/unenrolled//ami-old/outdated", "a/unenrolled/one/ami-old/outdated", "/fargate/f//unknown",
		"/ungrouped/elsewhere//unknown", "a/karpenter/k/ami-k/unknown",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := fmt.Sprint(c.Unaccounted(), c.ImageIDs()); got != "[i-ended i-stale i-k i-elsewhere] [ami-k ami-new ami-old]" {
		t.Errorf("EC2 would be asked about %s", got)
	}
	c.Holds = []rotation.Hold{{Image: "ami-k", Rejected: true}}
	tally, wanted := Count(api.ClusterInventory{Groups: c.List()}), Tally{Current: 1, Outdated: 3, Unknown: 2, Ungrouped: 2}
	if tally != wanted {
		t.Errorf("with the Karpenter node's image rejected: got %+v, want %+v", tally, wanted)
	}
}

func TestOnlyWhatWasJudgedIsProof(t *testing.T) {
	for tally, want := range map[Tally][2]bool{
		{Current: 1}: {true, true}, {}: {false, false}, {Current: 1, Outdated: 1}: {false, false},
		{Current: 1, Unknown: 1, Ungrouped: 1}: {false, true}, {Current: 1, Unknown: 2, Ungrouped: 1}: {false, false},
		{Unknown: 1, Ungrouped: 1}: {false, false},
	} {
		if got := [2]bool{tally.Proven(false), tally.Proven(true)}; got != want {
			t.Errorf("%+v: got %v without and with ungrouped nodes allowed, want %v", tally, got, want)
		}
	}
}

func TestLargestInventoryFitsInALambdaResponse(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	name := func(length int) string {
		var text strings.Builder
		for range length {
			text.WriteByte("abcdefghijklmnopqrstuvwxyz0123456789-."[random.IntN(38)])
		}
		return text.String()
	}
	c := oneNode()
	g := &c.Groups[0]
	g.Instances, c.Nodes, g.Last = nil, nil, &rotation.Rotation{}
	g.Last.Wait.Reason = reason.New("Held", "%s", name(1000))
	for i := range 5000 {
		id := "i-" + name(17)
		g.Instances = append(g.Instances, fleet.Instance{ID: id, Source: oldSource})
		c.Nodes = append(c.Nodes, &cluster.Node{Name: name(253), Instance: id})
		if i < 500 {
			g.Last.InFlight = append(g.Last.InFlight, replacement.Node{Instance: id, Wait: reason.Wait{Reason: reason.New("Held", "%s", name(1000))}})
		}
	}
	packed, err := api.ClusterInventory{Groups: c.List()}.Pack()
	response, marshalErr := json.Marshal(api.Response{Inventory: packed})
	unpacked, unpackErr := packed.Unpack()
	if err != nil || marshalErr != nil || unpackErr != nil || Count(unpacked).Outdated != 5000 || len(response) > 3<<20 {
		t.Errorf("got %+v in %d bytes (%v, %v, %v)", Count(unpacked), len(response), err, marshalErr, unpackErr)
	}
	t.Logf("%d bytes", len(response))
}
