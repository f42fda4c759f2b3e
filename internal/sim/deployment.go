package sim

import (
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/yaml"

	"github.com/noderoll/noderoll"
	"github.com/noderoll/noderoll/internal/interpreter"
	"github.com/noderoll/noderoll/internal/sim/account"
	"github.com/noderoll/noderoll/internal/sim/scenario"
	"github.com/noderoll/noderoll/internal/sim/stack"
	"github.com/noderoll/noderoll/internal/wiring"
	"github.com/noderoll/noderoll/statemachine"
)

const (
	// policyName is what groups' tags call the scenario's policy.
	policyName = "scenario"
	// The endpoint is never dialled: requests are handed to the cluster in process.
	clusterEndpoint = "https://cluster.invalid"
	kubeconfigToken = "simulated"
	kubeconfig      = `{"apiVersion": "v1", "kind": "Config", "current-context": "it",
		"contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
		"clusters": [{"name": "it", "cluster": {"server": "` + clusterEndpoint + `"}}],
		"users": [{"name": "it", "user": {"token": "` + kubeconfigToken + `"}}]}`
)

// deployment is what the shipped template and RBAC make.
type deployment struct {
	options   stack.Options
	template  *stack.Stack
	functions []*function
	// machines are keyed by ARN.
	machines map[string]*stateMachine
	role     rbacv1.ClusterRole
}

type function struct {
	stack.Function
	// name is the last element of the CodeUri.
	name        string
	accessKeyID string
	// warm is the function's process, or nil before a cold start.
	warm wiring.Function
	activity
}

type stateMachine struct {
	*interpreter.Machine
	role *stack.Role
}

// deploy makes the stack in the account, with the scenario's policy, and reads the roles for the cluster.
func (d *deployment) deploy(a *account.Account, s scenario.Scenario, options Options) (err error) {
	parameters := stackParameters(s.Automation)
	parameters["MaxExtraInstances"] = strconv.Itoa(maxExtraInstances(s, options))
	if s.Functions.InVPC() {
		parameters["SubnetIds"], parameters["SecurityGroupIds"] = "subnet-1,subnet-2", "sg-1"
	}
	if s.Access == scenario.Kubeconfig {
		parameters["KubeconfigSecretArn"] = a.SecretsManager.PutSecret("kubeconfig", kubeconfig)
	} else {
		a.EKS.PutCluster(account.Cluster{Name: ClusterName, Endpoint: clusterEndpoint})
	}
	d.options = stack.Options{Name: StackName, Region: a.Region(), AccountID: a.ID(), Parameters: parameters}
	if d.template, err = d.read(or(options.Template, noderoll.Template)); err != nil {
		return err
	}
	for _, table := range d.template.Tables {
		a.DynamoDB.CreateTable(table.Name, table.PartitionKey, table.SortKey)
	}
	for _, f := range d.template.Functions {
		d.functions = append(d.functions, &function{
			Function: f, name: path.Base(f.CodeURI), accessKeyID: strings.ToUpper(f.LogicalID),
			activity: activity{called: Epoch.Add(-s.Functions.Idle.Duration)},
		})
	}
	document, err := json.Marshal(s.Policy)
	a.SSM.PutParameter("/noderoll/policies/"+policyName, string(document))
	// A test's own role is all that is granted, so noderoll.RBAC there leaves out the right to patch Deployments.
	if options.RBAC == nil {
		err = errors.Join(err, d.applyRBAC(noderoll.StartFirstRBAC))
	}
	return errors.Join(err, d.applyRBAC(or(options.RBAC, noderoll.RBAC)), d.loadMachines())
}

// stackParameters are those that the scenario deploys the template with.
func stackParameters(a *scenario.Automation) map[string]string {
	parameters := map[string]string{"ClusterName": ClusterName, "Notifications": strconv.FormatBool(a != nil)}
	if a != nil {
		parameters["MaxGroups"], parameters["Monitoring"] = strconv.Itoa(a.MaxGroups), strconv.FormatBool(a.Monitoring)
		parameters["FollowImages"] = strconv.FormatBool(a.FollowImages)
	}
	return parameters
}

// maxExtraInstances is the stack's parameter of that name.
func maxExtraInstances(s scenario.Scenario, options Options) int {
	if s.Automation != nil {
		return s.Automation.MaxExtraInstances
	}
	return options.MaxExtraInstances
}

// read reads a template with the options that the stack was deployed with.
func (d *deployment) read(template []byte) (*stack.Stack, error) {
	return stack.Read(template, d.options)
}

func or(given, shipped []byte) []byte {
	if given != nil {
		return given
	}
	return shipped
}

func (d *deployment) loadMachines() error {
	d.machines = map[string]*stateMachine{}
	for _, m := range d.template.StateMachines {
		definition, err := statemachine.Files.ReadFile(path.Base(m.DefinitionURI))
		if err != nil {
			return err
		}
		machine, err := interpreter.Load(definition, m.Substitutions)
		if err != nil {
			return fmt.Errorf("%s: %w", m.DefinitionURI, err)
		}
		d.machines[m.ARN] = &stateMachine{machine, m.Role}
	}
	return nil
}

// applyRBAC reads a ClusterRole and its binding. The cluster knows one role, which gets what is granted to every
// function that has an access entry.
func (d *deployment) applyRBAC(manifest []byte) error {
	first, second, _ := strings.Cut(string(manifest), "\n---\n")
	var role rbacv1.ClusterRole
	var binding rbacv1.ClusterRoleBinding
	if err := errors.Join(yaml.UnmarshalStrict([]byte(first), &role),
		yaml.UnmarshalStrict([]byte(second), &binding)); err != nil {
		return fmt.Errorf("read a ClusterRole and its binding: %w", err)
	}
	unbound := d.function(func(f *function) bool {
		groups := f.Role.KubernetesGroups
		return len(groups) > 0 && !slices.ContainsFunc(binding.Subjects, func(s rbacv1.Subject) bool {
			return s.Kind == rbacv1.GroupKind && slices.Contains(groups, s.Name)
		})
	})
	if unbound == nil && binding.RoleRef.Name == role.Name {
		d.role.Rules = append(d.role.Rules, role.Rules...)
	}
	return nil
}

// function finds the first that matches, or is nil.
func (d *deployment) function(matches func(*function) bool) *function {
	if i := slices.IndexFunc(d.functions, matches); i >= 0 {
		return d.functions[i]
	}
	return nil
}

func (d *deployment) roleOf(accessKeyID string) *stack.Role {
	if f := d.function(func(f *function) bool { return f.accessKeyID == accessKeyID }); f != nil {
		return f.Role
	}
	return &stack.Role{}
}
