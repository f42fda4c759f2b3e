package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"

	"k8s.io/client-go/rest"

	"github.com/noderoll/noderoll/internal/wiring"
)

// usage is what a function's process has used.
type usage struct {
	Invocations int `json:"invocations"`
	// PeakBytes is all the memory that the Go runtime has taken from the system. The program's code comes on top.
	PeakBytes  uint64  `json:"peakBytes"`
	CPUSeconds float64 `json:"cpuSeconds"`
}

// processes starts the functions of one run, each as a copy of this program.
type processes struct {
	used     map[string]usage
	invoking func(name string)
	stops    []func() error
}

func (p *processes) start(name string, host wiring.Host) (wiring.Function, error) {
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	credentials, err := host.AWS.Credentials.Retrieve(context.Background())
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(program, functionArgument, name, host.AWS.Region, credentials.AccessKeyID)
	cmd.Env, cmd.Stderr = []string{"GOMEMLIMIT=" + host.Getenv("GOMEMLIMIT")}, os.Stderr
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		return nil, fmt.Errorf("start %s: %w", name, err)
	}
	p.stops = append(p.stops, func() error { return errors.Join(in.Close(), cmd.Wait()) })
	f := &process{all: p, name: name, host: host, link: newLink(out, in)}
	f.link.now = host.Now
	return f, nil
}

func (p *processes) close() (err error) {
	for _, stop := range p.stops {
		err = errors.Join(err, stop())
	}
	return err
}

// process is the simulator's side of one function.
type process struct {
	all  *processes
	name string
	host wiring.Host
	link *link
}

func (p *process) Invoke(ctx context.Context, payload []byte) ([]byte, error) {
	p.all.invoking(p.name)
	p.link.serve = func(question message) message { return p.serve(ctx, question) }
	reply, err := p.link.call(message{Ask: invoke, Body: payload})
	before := p.all.used[p.name]
	p.all.used[p.name] = usage{
		before.Invocations + 1, max(before.PeakBytes, reply.Usage.PeakBytes), before.CPUSeconds + reply.Usage.CPUSeconds,
	}
	return reply.Body, err
}

func (p *process) serve(ctx context.Context, question message) message {
	switch question.Ask {
	case getenv:
		return message{Text: p.host.Getenv(question.Text)}
	case waitUntil:
		p.host.WaitUntil(ctx, question.Until)
		return message{}
	case callAWS:
		return forward(ctx, question, p.host.AWS.HTTPClient.Do)
	case callCluster:
		var config rest.Config
		p.host.TuneCluster(&config)
		return forward(ctx, question, config.Transport.RoundTrip)
	case each:
		return failure(p.host.Each(ctx, question.Number, func(_ context.Context, i int) error {
			_, err := p.link.call(message{Ask: runLane, Number: i})
			return err
		}))
	default:
		_, err := p.host.AWS.Retryer().RetryDelay(question.Number, nil)
		return failure(err)
	}
}

func forward(ctx context.Context, question message, do func(*http.Request) (*http.Response, error)) message {
	request, err := http.NewRequestWithContext(ctx, question.Method, question.Text, bytes.NewReader(question.Body))
	if err != nil {
		return failure(err)
	}
	request.Header = question.Header
	response, err := do(request)
	if err != nil {
		return failure(err)
	}
	body := make([]byte, response.ContentLength)
	_, err = io.ReadFull(response.Body, body)
	if err := errors.Join(err, response.Body.Close()); err != nil {
		return failure(err)
	}
	return message{Number: response.StatusCode, Header: response.Header, Body: body}
}
