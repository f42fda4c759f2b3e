package sim

import (
	"math/rand/v2"
	"net/http"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"k8s.io/client-go/rest"

	"github.com/noderoll/noderoll/internal/sim/account"
	"github.com/noderoll/noderoll/internal/sim/clock"
	"github.com/noderoll/noderoll/internal/sim/kubernetes"
	"github.com/noderoll/noderoll/internal/sim/scenario"
	"github.com/noderoll/noderoll/internal/wiring"
)

// How long a call takes. These are modelled, not measured. Half passes before the call takes effect.
const (
	awsLatency        = 100 * time.Millisecond
	dynamoLatency     = 8 * time.Millisecond
	kubernetesLatency = 16 * time.Millisecond
	// byteLatency is for receiving and decoding a response, at 20 MB a second.
	byteLatency = 50 * time.Nanosecond
)

// network carries the running handler's calls. Each call is recorded, takes time, and may meet a fault.
type network struct {
	clock   *clock.Clock
	account *account.Account
	cluster *kubernetes.Cluster
	lambda  *lambda
	record  *Record
	options Options

	faults   *Faults
	chance   *rand.Rand
	outages  []outage
	cutIn    cutIn
	shortcut shortcut
	// writes counts the calls that write.
	writes int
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

// host is what a function's process sees: clients that reach the account and the cluster over this network.
func (n *network) host(f *function) wiring.Host {
	config := n.account.Config(f.accessKeyID)
	config.HTTPClient = &http.Client{Transport: wire{n, n.account}}
	config.Retryer = func() aws.Retryer {
		return retry.NewStandard(func(o *retry.StandardOptions) { o.Backoff = retry.BackoffDelayerFunc(n.backOff) })
	}
	if n.options.Quick {
		n.shortcut.install(&config)
	}
	return wiring.Host{
		Getenv: func(key string) string { return f.Environment[key] },
		AWS:    config, Now: n.clock.Now, Each: n.lambda.each, WaitUntil: n.lambda.waitUntil,
		Log: n.options.Log.With("function", f.name),
		TuneCluster: func(config *rest.Config) {
			config.Transport, config.TLSClientConfig = wire{n, n.cluster}, rest.TLSClientConfig{}
		},
	}
}

// wire carries the running handler's requests to the account or the cluster.
type wire struct {
	network *network
	server  http.RoundTripper
}

func (w wire) RoundTrip(request *http.Request) (*http.Response, error) {
	return w.network.carry(request, w.server)
}

// carry takes a request to a server and brings the response back, unless a fault strikes.
func (n *network) carry(request *http.Request, server http.RoundTripper) (*http.Response, error) {
	const died = "Lambda.Unknown"
	n.letIn()
	inv, number := n.lambda.running, len(n.record.Calls)+1
	if n.faults.KillBefore == number {
		n.faults.KillBefore = 0
		inv.kill(died, inv.function.name+" was killed before a call")
	}
	if inv.death != nil {
		return nil, inv.death
	}
	if inv.retry.request == request.Method+request.URL.String() {
		n.lambda.spend(inv.retry.after)
	}
	response, err := server.RoundTrip(request)
	// The account does not tell of a request that it cannot decode.
	if err != nil || len(n.record.Calls) < number {
		return response, err
	}
	call := &n.record.Calls[number-1]
	call.Status, call.Bytes = response.StatusCode, int(request.ContentLength+response.ContentLength)
	n.lambda.spend(call.latency()/2 + time.Duration(response.ContentLength)*byteLatency)
	inv.retry = takeRetryAfter(request, response)
	if n.faults.KillAfter == number || n.strikes(n.faults.Crashes) {
		inv.kill(died, inv.function.name+" was killed after a call")
	}
	switch {
	case inv.death != nil:
		return nil, inv.death
	case call.Writes && (n.writes == n.faults.LoseReply || n.strikes(n.faults.LostReplies)):
		return nil, errReplyLost
	}
	return response, nil
}

// arrive records a call and lets the call travel. The result is the status of a refusal by a fault, or 0.
func (n *network) arrive(call Call) int {
	call.At, call.Function = n.clock.Now(), n.lambda.running.function.name
	n.record.Calls = append(n.record.Calls, call)
	if call.Writes {
		n.writes++
	}
	n.lambda.spend(call.latency() / 2)
	if n.strikes(n.faults.Throttle) {
		return http.StatusTooManyRequests
	}
	return n.outageStatus(call.API)
}

// backOff is the SDK's jittered backoff, spent on the virtual clock.
func (n *network) backOff(attempt int, _ error) (time.Duration, error) {
	longest := min(time.Second<<min(attempt, 5), retry.DefaultMaxBackoff)
	n.lambda.spend(time.Duration(n.chance.Float64() * float64(longest)))
	return 0, nil
}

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
