package sim

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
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
	// name is the last element of its CodeUri.
	name        string
	accessKeyID string
	// warm is its process, or nil before a cold start.
	warm wiring.Function
	activity
}

type stateMachine struct {
	*interpreter.Machine
	role *stack.Role
}

func (w *World) deploy() (err error) {
	parameters := stackParameters(w.scenario.Automation)
	parameters["MaxExtraInstances"] = strconv.Itoa(truth{w}.MaxExtraInstances())
	if w.scenario.Functions.InVPC() {
		parameters["SubnetIds"], parameters["SecurityGroupIds"] = "subnet-1,subnet-2", "sg-1"
	}
	if w.scenario.Access == scenario.Kubeconfig {
		parameters["KubeconfigSecretArn"] = w.Account.SecretsManager.PutSecret("kubeconfig", kubeconfig)
	} else {
		w.Account.EKS.PutCluster(account.Cluster{Name: ClusterName, Endpoint: clusterEndpoint})
	}
	w.stack.options = stack.Options{Name: StackName, Region: w.Account.Region(), AccountID: w.Account.ID(), Parameters: parameters}
	if w.stack.template, err = w.Deployed(or(w.options.Template, noderoll.Template)); err != nil {
		return err
	}
	for _, table := range w.stack.template.Tables {
		w.Account.DynamoDB.CreateTable(table.Name, table.PartitionKey, table.SortKey)
	}
	for _, f := range w.stack.template.Functions {
		w.stack.functions = append(w.stack.functions, &function{
			Function: f, name: path.Base(f.CodeURI), accessKeyID: strings.ToUpper(f.LogicalID),
			activity: activity{called: Epoch.Add(-w.scenario.Functions.Idle.Duration)},
		})
	}
	w.Account.StepFunctions.Executions, w.Account.Lambda.Functions = stepFunctions{w}, hookFunctions{w}
	w.state = newState(w.Account)
	document, err := json.Marshal(w.scenario.Policy)
	w.Account.SSM.PutParameter("/noderoll/policies/"+policyName, string(document))
	// A test's own role is all that is granted, so noderoll.RBAC there leaves out the right to patch Deployments.
	if w.options.RBAC == nil {
		err = errors.Join(err, w.stack.applyRBAC(noderoll.StartFirstRBAC))
	}
	return errors.Join(err, w.stack.applyRBAC(or(w.options.RBAC, noderoll.RBAC)), w.stack.loadMachines())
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

// applyRBAC reads a ClusterRole and its binding. The cluster knows one role, so it gets what is granted to every
// function that has an access entry.
func (d *deployment) applyRBAC(manifest []byte) error {
	first, second, _ := strings.Cut(string(manifest), "\n---\n")
	var role rbacv1.ClusterRole
	var binding rbacv1.ClusterRoleBinding
	if err := errors.Join(yaml.UnmarshalStrict([]byte(first), &role), yaml.UnmarshalStrict([]byte(second), &binding)); err != nil {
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

// authorize is IAM.
func (w *World) authorize(call *account.Call) error {
	for _, needed := range call.Permissions {
		if !w.allows(w.stack.roleOf(call.AccessKeyID), needed) {
			return account.AccessDenied(needed)
		}
	}
	return nil
}

// Permission is a question that IAM has answered for a role.
type Permission struct {
	account.Permission
	RoleARN string
	Allowed bool
}

func (w *World) allows(role *stack.Role, needed account.Permission) bool {
	allowed := role.Allows(needed.Action, needed.Resource, needed.Keys)
	if !slices.ContainsFunc(w.Permissions, func(p Permission) bool {
		return p.Action == needed.Action && p.RoleARN == role.ARN && p.Resource == needed.Resource && p.Allowed == allowed
	}) {
		w.Permissions = append(w.Permissions, Permission{needed, role.ARN, allowed})
	}
	return allowed
}

// Deployed reads a template with the options that this world's was deployed with.
func (w *World) Deployed(template []byte) (*stack.Stack, error) {
	return stack.Read(template, w.stack.options)
}

// authenticate returns the status that the cluster refuses a token with, or 0 if its holder has the shipped role.
func (w *World) authenticate(token string) int {
	if w.scenario.Access == scenario.Kubeconfig {
		if token != kubeconfigToken {
			return http.StatusUnauthorized
		}
		return 0
	}
	if accessKeyID, err := w.Account.EKS.CheckToken(token); err != nil || len(w.stack.roleOf(accessKeyID).KubernetesGroups) == 0 {
		return http.StatusUnauthorized
	}
	return 0
}

// UnusedGrants lists the template's IAM grants that have allowed nothing so far.
func (w *World) UnusedGrants() []string { return w.stack.template.Unused() }
