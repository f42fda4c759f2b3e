package sim

import (
	"cmp"
	"encoding/json"
	"net/http"
	"path"
	"strings"

	"github.com/noderoll/noderoll/internal/sim/account"
	"github.com/noderoll/noderoll/internal/sim/clock"
	"github.com/noderoll/noderoll/internal/sim/kubernetes"
	"github.com/noderoll/noderoll/internal/sim/promises"
	"github.com/noderoll/noderoll/internal/sim/scenario"
)

// gateway admits or refuses each call that has crossed the network, and shows the call to the promise checks.
type gateway struct {
	clock    *clock.Clock
	account  *account.Account
	cluster  *kubernetes.Cluster
	groups   groupList
	network  *network
	lambda   *lambda
	quotas   *quotas
	iam      *iam
	table    *stateTable
	endings  *endings
	promises *promises.Checker
}

// install puts the gateway in front of the account and the cluster.
func (gw *gateway) install() {
	var awsAnswered func()
	gw.account.Before = func(call *account.Call) (err error) {
		awsAnswered, err = gw.admitAWS(call)
		return err
	}
	gw.account.After = func(call *account.Call) error {
		if call.Action == "autoscaling:DescribeAutoScalingGroups" && call.Err == nil {
			gw.promises.GroupsRead()
		}
		if awsAnswered != nil {
			awsAnswered()
		}
		gw.network.shortcut.answered(call)
		return nil
	}

	var clusterAnswered func(kubernetes.Response)
	gw.cluster.Before = func(request kubernetes.Request) (status int) {
		clusterAnswered, status = gw.admitCluster(request)
		return status
	}
	gw.cluster.After = func(request kubernetes.Request, response kubernetes.Response) {
		gw.promises.ClusterAnswered(request, response)
		if clusterAnswered != nil {
			clusterAnswered(response)
		}
	}
}

// admitAWS refuses a call, or returns what to do once the call has been answered.
func (gw *gateway) admitAWS(call *account.Call) (answered func(), err error) {
	service, action, _ := strings.Cut(call.Action, ":")
	var group string
	if call.Writes {
		_, group, _ = strings.Cut(call.Permissions[0].Resource, ":autoScalingGroupName/")
	}
	if group != "" {
		parameters, err := json.Marshal(call.Input)
		must(err)
		gw.promises.GroupAsked(group, action, string(parameters))
	}
	status := gw.network.arrive(Call{API: scenario.API(service), Action: action, Target: group, Writes: call.Writes})
	switch status {
	case 0:
	case http.StatusTooManyRequests:
		return nil, account.Throttling()
	default:
		text := http.StatusText(status)
		return nil, &account.Error{Status: status, Code: strings.ReplaceAll(text, " ", ""), Message: text}
	}
	if !gw.quotas.admit(call, gw.clock.Now()) {
		return nil, account.Throttling()
	}
	if err := gw.iam.authorize(call); err != nil {
		return nil, err
	}
	switch written := gw.table.rotationWritten(call); {
	case group != "":
		return gw.promises.GroupWrite(group, action), nil
	case written != nil:
		return func() { gw.table.reread(written, gw.lambda.running.groups) }, nil
	case call.Writes && service == "ec2":
		return gw.groups.followTemplates, nil
	}
	return nil, nil
}

// admitCluster is admitAWS for the cluster, which refuses with a status.
func (gw *gateway) admitCluster(request kubernetes.Request) (answered func(kubernetes.Response), status int) {
	status = gw.network.arrive(Call{
		API: scenario.Kubernetes, Action: request.Verb + " " + path.Join(request.Resource, request.Subresource),
		Target: path.Join(request.Namespace, request.Name), Writes: request.Writes,
	})
	if status = cmp.Or(status, gw.iam.authenticate(request.Token)); status != 0 || !request.Writes {
		return nil, status
	}
	if gw.lambda.running.function.name == "evacuate" {
		return gw.promises.EvacuationWrite(request, gw.endings.list(gw.lambda.running.began)), 0
	}
	return gw.promises.ClusterWrite(request), 0
}
