package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/noderoll/noderoll"
	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/cloud"
	"github.com/noderoll/noderoll/internal/kube"
	"github.com/noderoll/noderoll/statemachine"
)

// rereadNote is for fixes to the secret, which a warm function goes on using for a while.
const rereadNote = "; the functions read it again within 10 minutes"

// checkCluster follows a request on its way: address, network, identity, permissions. It stops at the first fault,
// and then returns no client.
func (e *exam) checkCluster(ctx context.Context) *kube.Client {
	client, endpoint := e.connect(ctx)
	if client == nil {
		return nil
	}
	forbidden, err := forbiddenTo(ctx, client)
	if err != nil && !kube.Unknown(err) {
		e.fail("endpoint", err.Error(), e.networkFix(err, endpoint), "")
		return nil
	}
	e.pass("endpoint", client.Host+" answers")
	if err != nil {
		e.failAccess(err, endpoint)
		return nil
	}
	e.pass("access", "the cluster accepts the stack's credentials")
	if !e.checkRights(forbidden, endpoint) {
		return nil
	}
	return client
}

func (e *exam) listNodes(ctx context.Context, client *kube.Client) {
	nodes, err := patiently(ctx, client.Nodes)
	if err != nil {
		e.fail("nodes", err.Error(), "if the cluster was only busy, try again", e.noderoll("doctor"))
		return
	}
	e.nodes = map[string]bool{}
	for _, node := range nodes {
		e.nodes[node.Instance] = true
	}
}

// forbiddenTo lists the rights of noderoll rbac that the client lacks.
func forbiddenTo(ctx context.Context, client *kube.Client) ([]string, error) {
	forbidden, err := within(ctx, noderoll.RBAC, client.Forbidden)
	if err != nil {
		return nil, err
	}
	more, err := within(ctx, noderoll.StartFirstRBAC, client.Forbidden)
	return append(forbidden, more...), err
}

// dispensable holds the rights that a rotation can do without, and what is lost with each.
var dispensable = map[string]string{
	"patch deployments": "a Deployment's only pod stops before its successor starts",
	"list replicasets":  "noderoll cannot see how many pods a ReplicaSet with no Deployment should have",
}

// checkRights reports whether a rotation has the rights that it cannot do without.
func (e *exam) checkRights(forbidden []string, endpoint *cloud.Endpoint) bool {
	const check, apply = "rbac", "noderoll rbac | kubectl apply -f -"
	if len(forbidden) == 0 {
		e.pass(check, "every rule of noderoll's roles is granted")
		return true
	}
	found := "noderoll may not " + strings.Join(forbidden, ", ")
	fix := "apply noderoll's roles, which are bound to the Kubernetes group noderoll"
	switch {
	case endpoint == nil:
		fix += "; the kubeconfig's user must be in that group, or have bindings of its own"
	case e.function != statemachine.Trigger:
		fix += "; the function's access entry must name that group"
	}
	var losses []string
	for _, right := range forbidden {
		loss, ok := dispensable[right]
		if !ok {
			e.fail(check, found, fix, apply)
			return false
		}
		losses = append(losses, loss)
	}
	e.add(api.CheckWarned, check, found+", so pods are evicted as before: "+strings.Join(losses, ", and "), fix, apply)
	return true
}

// connect returns no client if the check has failed, and no endpoint for a cluster that is not EKS.
func (e *exam) connect(ctx context.Context) (*kube.Client, *cloud.Endpoint) {
	const check = "cluster"
	if e.Stack.Secret != "" {
		client, err := patiently(ctx, e.Cluster)
		if err != nil && !cloud.Unreachable(err) && !cloud.Denied(err) {
			e.fail(check, err.Error(), "set KubeconfigSecretArn to a secret's whole ARN, and store a kubeconfig in it",
				e.storeKubeconfig())
			return nil, nil
		}
		if e.answered(check, "secretsmanager", err) {
			e.pass(check, "the secret holds a kubeconfig")
		}
		return client, nil
	}
	endpoint, err := patiently(ctx, e.Stack.Endpoint)
	if errors.Is(err, cloud.ErrNoCluster) {
		e.fail(check, err.Error(),
			"set ClusterName to a cluster of this Region, or KubeconfigSecretArn for one that is not EKS",
			e.aws("eks", "list-clusters"))
		return nil, nil
	}
	var client *kube.Client
	if err == nil {
		client, err = patiently(ctx, e.Cluster)
	}
	if e.answered(check, "eks", err) {
		e.pass(check, "EKS knows "+e.ClusterName)
	}
	return client, &endpoint
}

func (e *exam) storeKubeconfig() string {
	return e.aws("secretsmanager", "put-secret-value", "--secret-id", e.Stack.Secret, "--secret-string",
		"file://kubeconfig")
}

func (e *exam) networkFix(err error, endpoint *cloud.Endpoint) string {
	switch {
	case kube.Untrusted(err) && endpoint == nil:
		return "put the cluster's own certificate-authority-data in the kubeconfig of KubeconfigSecretArn" + rereadNote
	case kube.Untrusted(err):
		return "something other than the cluster answered; set SubnetIds to subnets whose traffic to it is not intercepted"
	case !cloud.Unreachable(err):
		return "the API server answered with an error; check its health, and run noderoll doctor again"
	case endpoint == nil:
		return "set SubnetIds and SecurityGroupIds to ones that can reach the kubeconfig's server"
	case endpoint.Private:
		// Inside the VPC the cluster's name resolves to the private endpoint, whether or not there is a public one.
		return fmt.Sprintf("set SubnetIds to private subnets of %s, such as the nodes', and SecurityGroupIds=%s, "+
			"or to a group that %[2]s admits on port 443", endpoint.VPC, endpoint.SecurityGroup)
	case !slices.Contains(endpoint.PublicCIDRs, "0.0.0.0/0"):
		return fmt.Sprintf("the endpoint admits only %s: "+
			"set SubnetIds to subnets behind a NAT gateway with such an address, "+
			"or turn on the cluster's private endpoint and use subnets of %s", strings.Join(endpoint.PublicCIDRs, ", "),
			endpoint.VPC)
	}
	return "the endpoint is public only: give the stack's SubnetIds a route to a NAT gateway, or leave SubnetIds empty"
}

func (e *exam) failAccess(err error, endpoint *cloud.Endpoint) {
	const check = "access"
	switch {
	case endpoint == nil:
		e.fail(check, err.Error(), "store a kubeconfig whose token or client certificate is valid"+rereadNote,
			e.storeKubeconfig())
	case !endpoint.AccessEntries:
		e.fail(check, "the cluster's authentication mode is CONFIG_MAP, which has no access entries",
			"change the mode, which cannot be changed back, and deploy the stack again",
			e.aws("eks", "update-cluster-config", "--name", e.ClusterName, "--access-config",
				"authenticationMode=API_AND_CONFIG_MAP"))
	default:
		role := e.aws("lambda", "get-function-configuration", "--function-name", e.Stack.Name+"-"+e.function,
			"--query", "Role", "--output", "text")
		e.fail(check, "the cluster does not know the "+e.function+" function's role: "+err.Error(),
			"a new access entry takes some seconds to work. If it is gone, add it again; "+
				"if the role has been recreated, delete the entry first",
			e.aws("eks", "create-access-entry", "--cluster-name", e.ClusterName, "--kubernetes-groups", "noderoll")+
				` --principal-arn "$(`+role+`)"`)
	}
}
