package examples_test

import (
	"os"
	"slices"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"

	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/groupspec"
	"github.com/noderoll/noderoll/internal/policy"
)

const withModule = "terraform-aws-eks/main.tf"

// body is part of a Terraform file.
type body struct {
	*hclsyntax.Body
	t *testing.T
}

func parse(t *testing.T, text []byte, err error) body {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	parsed, problems := hclsyntax.ParseConfig(text, "main.tf", hcl.InitialPos)
	if problems.HasErrors() {
		t.Fatal(problems)
	}
	return body{parsed.Body.(*hclsyntax.Body), t}
}

func example(t *testing.T) body { return file(t, "terraform/main.tf") }

func file(t *testing.T, path string) body {
	text, err := os.ReadFile(path)
	return parse(t, text, err)
}

// blocks finds those of a type, or resources of a type.
func (b body) blocks(kind string) (found []body) {
	for _, block := range b.Blocks {
		if block.Type == kind || block.Type == "resource" && block.Labels[0] == kind {
			found = append(found, body{block.Body, b.t})
		}
	}
	return found
}

func (b body) value(name string) cty.Value {
	b.t.Helper()
	value, problems := b.Attributes[name].Expr.Value(&hcl.EvalContext{
		Variables: map[string]cty.Value{"var": cty.ObjectVal(map[string]cty.Value{"name": cty.StringVal("workers"), "cluster_name": cty.StringVal("prod")})},
		// JSON is YAML too.
		Functions: map[string]function.Function{"yamlencode": stdlib.JSONEncodeFunc},
	})
	if problems.HasErrors() {
		b.t.Fatal(problems)
	}
	return value
}

func TestTerraformEnrolsAsTheCLIDoes(t *testing.T) {
	text, err := os.ReadFile("groups/workers.yaml")
	if err != nil {
		t.Fatal(err)
	}
	group, err := groupspec.Parse("workers.yaml", text)
	if err != nil {
		t.Fatal(err)
	}
	text, err = group.Terraform()
	const hook = "aws_autoscaling_lifecycle_hook"
	want := parse(t, text, err).blocks(hook)[0]
	for _, got := range append(example(t).blocks(hook), file(t, withModule).blocks(hook)[0]) {
		for _, name := range []string{"name", "lifecycle_transition", "heartbeat_timeout", "default_result"} {
			if !got.value(name).RawEquals(want.value(name)) {
				t.Errorf("the hook's %s is %#v, want %#v", name, got.value(name), want.value(name))
			}
		}
	}
	var keys []string
	for _, tag := range example(t).blocks("aws_autoscaling_group")[0].blocks("tag") {
		keys = append(keys, tag.value("key").AsString())
	}
	if !slices.Equal(keys, []string{fleet.ClusterTagPrefix + "prod", fleet.PolicyTag}) {
		t.Errorf("the tags are %v", keys)
	}
}

func TestTerraformStoresAValidPolicyWhereTheStackLooks(t *testing.T) {
	parameter := example(t).blocks("aws_ssm_parameter")[0]
	if got := parameter.value("name").AsString(); got != fleet.PolicyPath+"workers" {
		t.Errorf("the parameter is %s", got)
	}
	if _, err := policy.Parse("the parameter", []byte(parameter.value("insecure_value").AsString())); err != nil {
		t.Error(err)
	}
}

func TestTerraformLeavesARotationAlone(t *testing.T) {
	group := example(t).blocks("aws_autoscaling_group")[0]
	if len(group.blocks("instance_refresh")) > 0 {
		t.Error("the group has an instance refresh")
	}
	var ignored []string
	for _, reference := range group.blocks("lifecycle")[0].Attributes["ignore_changes"].Expr.Variables() {
		ignored = append(ignored, reference.RootName())
	}
	if !slices.Equal(ignored, []string{"desired_capacity", "suspended_processes"}) {
		t.Errorf("ignore_changes is %v", ignored)
	}
	if got := example(t).blocks("provider")[0].blocks("ignore_tags")[0].value("keys"); got.AsValueSlice()[0].AsString() != fleet.ClaimTag {
		t.Errorf("ignore_tags is %#v", got)
	}
}

func TestTheEKSModulesGroupIsEnrolledAndLeftToNoderoll(t *testing.T) {
	main := file(t, withModule)
	group := main.blocks("module")[0].value("self_managed_node_groups").GetAttr("workers")
	for attribute, want := range map[string]cty.Value{
		"instance_refresh":       cty.EmptyObjectVal,
		"suspended_processes":    cty.TupleVal([]cty.Value{cty.StringVal(fleet.AZRebalance)}),
		"autoscaling_group_tags": cty.ObjectVal(map[string]cty.Value{fleet.PolicyTag: cty.StringVal("default")}),
	} {
		if got := group.GetAttr(attribute); !got.RawEquals(want) {
			t.Errorf("%s is %#v", attribute, got)
		}
	}
	got := main.blocks("provider")[0].blocks("ignore_tags")[0].value("keys")
	if got.AsValueSlice()[0].AsString() != fleet.ClaimTag {
		t.Errorf("ignore_tags is %#v", got)
	}

	known := []string{"source"}
	for _, variable := range file(t, "../deploy/terraform/variables.tf").Blocks {
		known = append(known, variable.Labels[0])
	}
	for name := range main.blocks("module")[1].Attributes {
		if !slices.Contains(known, name) {
			t.Errorf("noderoll's module has no variable %s", name)
		}
	}
}
