//go:build e2e

package commands

import (
	"regexp"
	"testing"
	"time"

	"github.com/noderoll/noderoll/e2e/served"
	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/sim"
)

// threePlaces gives a world from which two more are reached: one in eu-west-1, and one by the profile other.
func threePlaces(t *testing.T) *served.World {
	swept := func(groups string, options sim.Options) *served.World {
		w := served.StackWith(t, "automation: {}\npolicy: {mode: approve}\ngroups: "+groups, options)
		w.Wait(time.Minute)
		return w
	}
	w := swept("[{name: home, nodes: 1, change: nothing}]", sim.Options{})
	w.Reach("europe", swept("[{name: abroad, nodes: 2}]", sim.Options{Region: "eu-west-1"}))
	w.Reach("other", swept("[{name: theirs, nodes: 1, change: nothing}, {name: loose, nodes: 1, withoutTags: [noderoll.io/policy]}]",
		sim.Options{AccountID: "000000000042"}))
	return w
}

func hasRow(t *testing.T, c *served.Command, pattern string) {
	t.Helper()
	if !regexp.MustCompile("(?m)^" + pattern).MatchString(c.Stdout()) {
		t.Errorf("no row matches %q", pattern)
	}
}

func TestRegionAndProfileChooseThePlaceAndSuggestionsKeepIt(t *testing.T) {
	t.Parallel()
	w := threePlaces(t)
	w.Run(0, "status").Prints("home").Omits("abroad", "theirs", "add:")
	w.Run(0, "status --profile other").Prints("theirs", "Not enrolled", "loose", "noderoll inventory --profile other")
	w.Run(0, "status loose --profile other").Prints("Not enrolled")
	w.Run(2, "status --profile nobody").Says("nobody")
	w.Run(0, "status --region eu-west-1").Prints("run: noderoll approve abroad --region eu-west-1")
	w.Run(0, "approve --all --yes --stack noderoll:eu-west-1").Prints("noderoll status abroad --region eu-west-1")
	w.Run(2, "policy get none --region eu-west-1").Says("noderoll policy put none -f FILE --region eu-west-1")
	w.Run(1, "doctor loose --profile other").Prints("noderoll enroll loose --profile other")
}

func TestVariableNamesTheStackUnlessAFlagDoes(t *testing.T) {
	t.Parallel()
	w := threePlaces(t)
	w.Run(2, "NODEROLL_STACK=gone status").Says("there is no stack gone")
	w.Run(2, "NODEROLL_STACK=gone plan").Says("there is no stack gone")
	w.Run(2, "NODEROLL_STACK=a:eu-west-1 status").Says("NODEROLL_STACK")
	w.Run(0, "NODEROLL_STACK=gone plan --local").Prints("up to date")
	w.Run(0, "NODEROLL_STACK=gone status --stack noderoll::other").Prints("noderoll inventory --stack noderoll --profile other")
}

func TestEveryPromptNamesTheAccountAndTheCluster(t *testing.T) {
	t.Parallel()
	w := threePlaces(t)
	for line, place := range map[string]string{
		"rotate abroad --region eu-west-1":     "Cluster simulated (stack noderoll), account 123456789012, eu-west-1. Go ahead?",
		"approve --all --region eu-west-1":     "Cluster simulated (stack noderoll), account 123456789012, eu-west-1. Approve?",
		"rotate home --local --force-refresh":  "Cluster served, account 123456789012, us-east-1. Go ahead?",
		"enroll loose --stack noderoll::other": "Cluster simulated, account 000000000042, us-east-1. Apply this?",

		"policy put scenario --profile other -f " + w.File("p.yaml", "maxSurge: 2"): "this policy, account 000000000042, us-east-1.",
	} {
		w.Answering("n", line).Expect(1).Says(place)
	}
}

func TestStatusOfSeveralStacksShowsTheRestWhenOneIsUnreachable(t *testing.T) {
	t.Parallel()
	w := threePlaces(t)
	const three = " --stack noderoll,noderoll:eu-west-1 --stack noderoll::other"
	w.Run(0, "status"+three)
	c := w.Run(1, "status --stack noderoll:ap-south-1,gone"+three).Says("cannot read noderoll:ap-south-1", "no stack gone")
	for _, row := range []string{
		"noderoll +home +current", "noderoll:eu-west-1 +abroad +awaiting approval", "noderoll::other +theirs +current",
		"noderoll::other +loose +unenrolled", "noderoll:ap-south-1 +- +unreachable", "gone +- +unreachable",
	} {
		hasRow(t, c, row)
	}
	groups := served.Decoded[[]api.Group](w.Run(1, "status abroad -o json --stack gone"+three))
	if len(groups) != 2 || groups[0].Error == "" || groups[1].Stack != "noderoll:eu-west-1" || groups[1].Status.Outdated != 2 {
		t.Errorf("got %+v, want the unreachable stack and the one group", groups)
	}
	w.Run(2, "status nowhere"+three).Says("any of the 3 stacks")
}

func TestPlaceThatIsUnclearIsRefused(t *testing.T) {
	t.Parallel()
	w := served.Stack(t, "nodes: 1")
	for line, cause := range map[string]string{
		"rotate workers -y --stack a,b":                       "one stack at a time",
		"rotate workers -y --stack a --stack b":               "one stack at a time",
		"rotate workers -y --stack a:eu-west-1 --region us-x": "no effect",
		"rotate workers -y --stack a::x --profile y":          "no effect",
		"rotate workers -y --region us-east-1,eu-west-1":      "not the name of a Region",
		"rotate workers -y --region=":                         "--region is empty",
		"status --region us-east-1 --region eu-west-1":        "more than once",
		"status --stack a,":                                   "--stack is empty",
		"status --stack arn:aws:cloudformation:x":             "stack's name",
		"status --stack a,b --watch":                          "one stack",
		"status --stack a,b --context c":                      "--local",
	} {
		w.Run(2, line).Says(cause)
	}
	w.With(func(world *sim.World) { equal(t, "calls of handlers", len(world.Calls), 0) })
}
