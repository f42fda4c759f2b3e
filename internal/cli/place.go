package cli

import (
	"cmp"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/shell"
)

const (
	defaultStack  = "noderoll"
	stackVariable = "NODEROLL_STACK"
)

var (
	stackName  = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9-]*$`)
	regionName = regexp.MustCompile(`^[a-z]+(-[a-z0-9]+)+$`)
)

// place is where a command works. The stack is empty if the command uses none. The Region and the profile are empty if
// the standard AWS settings choose them.
type place struct{ stack, region, profile string }

// String is the place as --stack takes it.
func (p place) String() string { return strings.TrimRight(p.stack+":"+p.region+":"+p.profile, ":") }

// flags select the place in a suggested command.
func (p place) flags() (flags string) {
	if p.stack != "" && (p.stack != defaultStack || os.Getenv(stackVariable) != "") {
		flags = " --stack " + p.stack
	}
	return flags + p.awsFlags()
}

func (p place) awsFlags() (flags string) {
	if p.region != "" {
		flags += " --region " + p.region
	}
	if p.profile != "" {
		flags += " --profile " + shell.Word(p.profile)
	}
	return flags
}

// repeated keeps every value of a flag, so that a second one cannot silently take the place of the first.
type repeated []string

func (r *repeated) String() string { return strings.Join(*r, ",") }
func (*repeated) Type() string     { return "name" }

func (r *repeated) Set(text string) error {
	*r = append(*r, strings.TrimSpace(text))
	return nil
}

// valuesOf is empty for a flag that was not given, or that the command does not have.
func valuesOf(cmd *cobra.Command, name string) []string {
	if flag := cmd.Flags().Lookup(name); flag != nil {
		if values, ok := flag.Value.(*repeated); ok {
			return *values
		}
	}
	return nil
}

// addAWSFlags adds --region and --profile, unless the command has them.
func addAWSFlags(cmd *cobra.Command) {
	if cmd.Flags().Lookup("region") == nil {
		cmd.Flags().Var(&repeated{}, "region", "the AWS Region (default: $AWS_REGION, or the profile's)")
		cmd.Flags().Var(&repeated{}, "profile", "the AWS profile (default: $AWS_PROFILE)")
	}
}

// placesOf lists the places that the command line selects, each once.
func placesOf(cmd *cobra.Command) ([]place, error) {
	region, regionErr := onlyValue(cmd, "region")
	profile, profileErr := onlyValue(cmd, "profile")
	stacks, stacksErr := stacksOf(cmd)
	if err := cmp.Or(regionErr, profileErr, stacksErr); err != nil {
		return nil, err
	}
	var places []place
	for _, p := range stacks {
		p.region, p.profile = cmp.Or(p.region, region), cmp.Or(p.profile, profile)
		if p.region != "" && !regionName.MatchString(p.region) {
			return nil, badInput("%q is not the name of a Region, such as eu-west-1", p.region)
		}
		places = lists.With(places, p)
	}
	switch {
	case region != "" && !slices.ContainsFunc(places, func(p place) bool { return p.region == region }):
		return nil, badInput("--region %s would have no effect, since --stack names another Region", region)
	case profile != "" && !slices.ContainsFunc(places, func(p place) bool { return p.profile == profile }):
		return nil, badInput("--profile %s would have no effect, since --stack names another profile", profile)
	}
	return places, nil
}

// placeOf is placesOf for a command that works in one.
func placeOf(cmd *cobra.Command) (place, error) {
	places, err := placesOf(cmd)
	if err != nil {
		return place{}, err
	}
	if len(places) > 1 {
		return place{}, badInput("this works on one stack at a time, and --stack names %d", len(places))
	}
	return places[0], nil
}

func onlyValue(cmd *cobra.Command, name string) (string, error) {
	switch values := valuesOf(cmd, name); {
	case len(values) == 0:
		return "", nil
	case len(values) > 1:
		return "", badInput("--%s is given more than once; status and inventory take several stacks, "+
			"each as --stack NAME:REGION:PROFILE", name)
	case values[0] == "":
		return "", badInput("--%s is empty; name one, or leave the flag out", name)
	default:
		return values[0], nil
	}
}

// stacksOf reads --stack, or else the environment variable. The result is never empty.
func stacksOf(cmd *cobra.Command) ([]place, error) {
	named := valuesOf(cmd, "stack")
	if local, _ := cmd.Flags().GetBool("local"); local || cmd.Flags().Lookup("stack") == nil {
		return []place{{}}, nil
	}
	if len(named) == 0 {
		// A Region in the variable would not reach the commands that use no stack, such as policy put.
		name := cmp.Or(strings.TrimSpace(os.Getenv(stackVariable)), defaultStack)
		if !stackName.MatchString(name) {
			return nil, badInput("%s is %q, which is not the name of one stack; for a Region or a profile, "+
				"set AWS_REGION or AWS_PROFILE", stackVariable, name)
		}
		return []place{{stack: name}}, nil
	}
	var places []place
	for text := range strings.SplitSeq(strings.Join(named, ","), ",") {
		var p place
		var rest string
		p.stack, rest, _ = strings.Cut(strings.TrimSpace(text), ":")
		p.region, p.profile, _ = strings.Cut(rest, ":")
		switch {
		case p.stack == "":
			return nil, badInput("--stack is empty; name the stack")
		case !stackName.MatchString(p.stack) || p.stack == "arn":
			return nil, badInput("--stack %q does not begin with a stack's name; write NAME[:REGION[:PROFILE]]", text)
		}
		places = append(places, p)
	}
	return places, nil
}
