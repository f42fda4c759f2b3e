package sim

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/noderoll/noderoll/internal/sim/account"
	"github.com/noderoll/noderoll/internal/sim/kubernetes"
	"github.com/noderoll/noderoll/internal/sim/scenario"
)

// How long a call takes. These are modelled, not measured. Half passes before the call takes effect.
const (
	awsLatency        = 100 * time.Millisecond
	dynamoLatency     = 8 * time.Millisecond
	kubernetesLatency = 16 * time.Millisecond
	// byteLatency is for receiving and decoding a response, at 20 MB a second.
	byteLatency = 50 * time.Nanosecond
)

// Faults strike single calls. Calls are numbered from 1 as in World.Calls, and zero is none.
type Faults struct {
	// KillBefore kills the handler that is about to make that call, once. KillAfter lets the call take effect first.
	KillBefore, KillAfter int
	// LoseReply drops the connection after the write with this number, among the writes, has taken effect.
	LoseReply int
	// Throttle is the share of calls that are refused for their rate.
	Throttle float64
	// Crashes is the share of calls after which the handler dies, and LostReplies that of writes whose reply is lost.
	Crashes, LostReplies float64
}

// Call is one request from a handler. A retry is a call of its own.
type Call struct {
	At       time.Time
	Function string
	// API is kubernetes or an AWS service's IAM prefix.
	API scenario.API
	// Action is like EnterStandby, or "create pods/eviction".
	Action string
	// Target is the group that a write changes, or the name of a Kubernetes object.
	Target        string
	Writes        bool
	Status, Bytes int
}

func (c *Call) latency() time.Duration {
	switch c.API {
	case scenario.Kubernetes:
		return kubernetesLatency
	case "dynamodb":
		return dynamoLatency
	default:
		return awsLatency
	}
}

var errReplyLost = errors.New("read: connection reset by peer")

// wire carries the running handler's requests to the account or the cluster.
type wire struct {
	*World
	server http.RoundTripper
}

func (w wire) RoundTrip(request *http.Request) (*http.Response, error) {
	const died = "Lambda.Unknown"
	w.letIn()
	inv, number := w.running, len(w.Calls)+1
	if w.Faults.KillBefore == number {
		w.Faults.KillBefore = 0
		inv.kill(died, inv.function.name+" was killed before a call")
	}
	if inv.death != nil {
		return nil, inv.death
	}
	if inv.retry.request == request.Method+request.URL.String() {
		w.spend(inv.retry.after)
	}
	response, err := w.server.RoundTrip(request)
	// The account does not tell of a request that it cannot decode.
	if err != nil || len(w.Calls) < number {
		return response, err
	}
	call := &w.Calls[number-1]
	call.Status, call.Bytes = response.StatusCode, int(request.ContentLength+response.ContentLength)
	w.spend(call.latency()/2 + time.Duration(response.ContentLength)*byteLatency)
	inv.retry = takeRetryAfter(request, response)
	if w.Faults.KillAfter == number || w.strikes(w.Faults.Crashes) {
		inv.kill(died, inv.function.name+" was killed after a call")
	}
	switch {
	case inv.death != nil:
		return nil, inv.death
	case call.Writes && (w.measures.writes == w.Faults.LoseReply || w.strikes(w.Faults.LostReplies)):
		return nil, errReplyLost
	}
	return response, nil
}

func (w *World) strikes(share float64) bool { return share > 0 && w.chance.Float64() < share }

// retryAfter is a wait that a server has asked for before a request is sent again.
type retryAfter struct {
	request string
	after   time.Duration
}

// takeRetryAfter lets client-go retry without a real sleep. The wait passes on the virtual clock if the retry comes.
func takeRetryAfter(request *http.Request, response *http.Response) retryAfter {
	seconds, err := strconv.Atoi(response.Header.Get("Retry-After"))
	if err != nil {
		return retryAfter{}
	}
	response.Header.Set("Retry-After", "0")
	return retryAfter{request.Method + request.URL.String(), time.Duration(seconds) * time.Second}
}

// arrive records a call and lets it travel. It returns the status that a fault refuses it with, or 0.
func (w *World) arrive(call Call) int {
	call.At, call.Function = w.Now(), w.running.function.name
	w.Calls = append(w.Calls, call)
	if call.Writes {
		w.measures.writes++
	}
	w.spend(call.latency() / 2)
	if w.strikes(w.Faults.Throttle) {
		return http.StatusTooManyRequests
	}
	return w.outageStatus(call.API)
}

func (w *World) watchCalls() {
	var awsAnswered func()
	w.Account.Before = func(call *account.Call) (err error) {
		awsAnswered, err = w.admitAWS(call)
		return err
	}
	w.Account.After = func(call *account.Call) error {
		if call.Action == "autoscaling:DescribeAutoScalingGroups" && call.Err == nil {
			w.promises.GroupsRead()
		}
		if awsAnswered != nil {
			awsAnswered()
		}
		w.shortcut.answered(call)
		return nil
	}

	var clusterAnswered func(kubernetes.Response)
	w.Cluster.Before = func(request kubernetes.Request) (status int) {
		clusterAnswered, status = w.admitCluster(request)
		return status
	}
	w.Cluster.After = func(request kubernetes.Request, response kubernetes.Response) {
		w.promises.ClusterAnswered(request, response)
		if clusterAnswered != nil {
			clusterAnswered(response)
		}
	}
}

// admitAWS refuses a call, or returns what to do once it has been answered.
func (w *World) admitAWS(call *account.Call) (answered func(), err error) {
	service, action, _ := strings.Cut(call.Action, ":")
	var group string
	if call.Writes {
		_, group, _ = strings.Cut(call.Permissions[0].Resource, ":autoScalingGroupName/")
	}
	if group != "" {
		parameters, err := json.Marshal(call.Input)
		must(err)
		w.promises.GroupAsked(group, action, string(parameters))
	}
	switch status := w.arrive(Call{API: scenario.API(service), Action: action, Target: group, Writes: call.Writes}); status {
	case 0:
	case http.StatusTooManyRequests:
		return nil, account.Throttling()
	default:
		text := http.StatusText(status)
		return nil, &account.Error{Status: status, Code: strings.ReplaceAll(text, " ", ""), Message: text}
	}
	if !w.quotas.admit(call, w.Now()) {
		return nil, account.Throttling()
	}
	if err := w.authorize(call); err != nil {
		return nil, err
	}
	switch written := w.rotationWritten(call); {
	case group != "":
		return w.promises.GroupWrite(group, action), nil
	case written != nil:
		return func() { w.reread(written) }, nil
	case call.Writes && service == "ec2":
		return w.followTemplates, nil
	}
	return nil, nil
}

// admitCluster is admitAWS for the cluster, which refuses with a status.
func (w *World) admitCluster(request kubernetes.Request) (answered func(kubernetes.Response), status int) {
	status = w.arrive(Call{
		API: scenario.Kubernetes, Action: request.Verb + " " + path.Join(request.Resource, request.Subresource),
		Target: path.Join(request.Namespace, request.Name), Writes: request.Writes,
	})
	if status = cmp.Or(status, w.authenticate(request.Token)); status != 0 || !request.Writes {
		return nil, status
	}
	if w.running.function.name == "evacuate" {
		return w.promises.EvacuationWrite(request, w.ending()), 0
	}
	return w.promises.ClusterWrite(request), 0
}
