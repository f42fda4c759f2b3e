package noderoll_test

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/noderoll/noderoll"
	"github.com/noderoll/noderoll/internal/sim/stack"
)

func TestTheManualGivesEveryParameterWithItsDefault(t *testing.T) {
	var template struct {
		Parameters map[string]struct{ Default *string }
	}
	page, err := os.ReadFile("docs/deploying.md")
	if err := cmp.Or(err, yaml.Unmarshal(noderoll.Template, &template)); err != nil || len(template.Parameters) == 0 {
		t.Fatalf("read %d parameters: %v", len(template.Parameters), err)
	}
	for name, parameter := range template.Parameters {
		value := "required"
		if parameter.Default != nil {
			value = strings.Replace("`"+*parameter.Default+"`", "``", "none", 1)
		}
		if row := fmt.Sprintf("| `%s` | %s |", name, value); !strings.Contains(string(page), row) {
			t.Errorf("docs/deploying.md lacks the row %s", row)
		}
	}
}

func TestSubnetsWithoutSecurityGroupsFailBeforeAnyResource(t *testing.T) {
	for network, refused := range map[[2]string]bool{{"", ""}: false, {"a,b", "sg"}: false, {"a,b", ""}: true} {
		_, err := stack.Read(noderoll.Template, stack.Options{Name: "noderoll", Parameters: map[string]string{
			"ClusterName": "prod", "SubnetIds": network[0], "SecurityGroupIds": network[1],
		}})
		if (err != nil) != refused || refused && !strings.Contains(err.Error(), "SubnetIds needs SecurityGroupIds") {
			t.Errorf("%q: got %v", network, err)
		}
	}
}

func TestResourcesWaitForTheGuardAndAccessEntriesForTheirFunctions(t *testing.T) {
	var template struct {
		Resources map[string]struct {
			Type, DependsOn string
			Properties      any
		}
	}
	if err := yaml.Unmarshal(noderoll.Template, &template); err != nil {
		t.Fatal(err)
	}
	ordered := 0
	for id, r := range template.Resources {
		want, properties := "SameCluster", fmt.Sprint(r.Properties)
		if r.Type == "AWS::EKS::AccessEntry" {
			want = regexp.MustCompile(`PrincipalArn:(\w+)Role`).FindStringSubmatch(properties)[1]
		} else if r.Type != "AWS::IAM::ManagedPolicy" || !strings.Contains(properties, "ClusterName") {
			continue
		}
		if ordered++; r.DependsOn != want {
			t.Errorf("%s depends on %q, want %s", id, r.DependsOn, want)
		}
	}
	if ordered < 15 {
		t.Errorf("only %d resources were checked", ordered)
	}
}
