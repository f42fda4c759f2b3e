package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"runtime/metrics"
	"syscall"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"k8s.io/client-go/rest"

	"github.com/noderoll/noderoll/internal/wiring"
)

// functionArgument, followed by a name, a region and an access key, makes this program one function's process.
const functionArgument = "serve-function"

// serveIfFunction returns only if this process is not a function's.
func serveIfFunction() {
	if len(os.Args) != 5 || os.Args[1] != functionArgument {
		return
	}
	f := &function{name: os.Args[2], region: os.Args[3], accessKeyID: os.Args[4], link: newLink(os.Stdin, os.Stdout)}
	f.link.serve, f.link.now = f.serve, func() time.Time { return f.link.heard }
	if _, err := f.link.await(); !errors.Is(err, io.EOF) {
		fmt.Fprintln(os.Stderr, "bench:", f.name+":", err)
		os.Exit(1)
	}
	os.Exit(0)
}

// function is a handler that reaches the world only through its link.
type function struct {
	name, region, accessKeyID string
	link                      *link
	handler                   wiring.Function
	// lane runs one call of the Each that is under way.
	lane func(i int) error
}

func (f *function) serve(question message) message {
	if question.Ask == runLane {
		return failure(f.lane(question.Number))
	}
	began := cpuTime()
	output, err := f.invoke(question.Body)
	memory := []metrics.Sample{{Name: "/memory/classes/total:bytes"}}
	metrics.Read(memory)
	reply := failure(err)
	reply.Body, reply.Usage = output, usage{PeakBytes: memory[0].Value.Uint64(), CPUSeconds: (cpuTime() - began).Seconds()}
	return reply
}

func cpuTime() time.Duration {
	var used syscall.Rusage
	// It fails only for a bad argument.
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &used)
	return time.Duration(used.Utime.Nano() + used.Stime.Nano())
}

func (f *function) invoke(payload []byte) (output []byte, err error) {
	if f.handler == nil {
		f.handler, err = wiring.Handler(f.name, f.host())
		if err != nil {
			return nil, err
		}
	}
	return f.handler.Invoke(context.Background(), payload)
}

func (f *function) host() wiring.Host {
	wait := retry.BackoffDelayerFunc(func(attempt int, _ error) (time.Duration, error) {
		_, err := f.link.call(message{Ask: backOff, Number: attempt})
		return 0, err
	})
	return wiring.Host{
		Getenv: func(key string) string {
			// If the link has broken, the next call says so.
			reply, _ := f.link.call(message{Ask: getenv, Text: key})
			return reply.Text
		},
		AWS: aws.Config{
			Region: f.region, Credentials: credentials.NewStaticCredentialsProvider(f.accessKeyID, "simulated", ""),
			HTTPClient: &http.Client{Transport: transport{f.link, callAWS}},
			Retryer:    func() aws.Retryer { return retry.NewStandard(func(o *retry.StandardOptions) { o.Backoff = wait }) },
		},
		Now: f.link.now, Each: f.each, Log: slog.New(slog.DiscardHandler),
		WaitUntil: func(_ context.Context, t time.Time) {
			// If the link has broken, the next call says so.
			_, _ = f.link.call(message{Ask: waitUntil, Until: t})
		},
		TuneCluster: func(config *rest.Config) {
			config.Transport, config.TLSClientConfig = transport{f.link, callCluster}, rest.TLSClientConfig{}
		},
	}
}

// each lets the simulator order the calls, so that it can account for their lanes.
func (f *function) each(ctx context.Context, n int, call func(context.Context, int) error) error {
	defer func(outer func(int) error) { f.lane = outer }(f.lane)
	// Only an error's text crosses the link, and the caller may need its type.
	var failed error
	f.lane = func(i int) error {
		failed = call(ctx, i)
		return failed
	}
	_, err := f.link.call(message{Ask: each, Number: n})
	return cmp.Or(failed, err)
}

type transport struct {
	link *link
	to   ask
}

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	question := message{Ask: t.to, Method: request.Method, Text: request.URL.String(), Header: request.Header}
	if request.Body != nil {
		var err error
		question.Body, err = io.ReadAll(request.Body)
		if err := errors.Join(err, request.Body.Close()); err != nil {
			return nil, err
		}
	}
	reply, err := t.link.call(question)
	if err != nil {
		return nil, err
	}
	return &http.Response{
		StatusCode: reply.Number, Header: reply.Header, Request: request,
		Body: io.NopCloser(bytes.NewReader(reply.Body)), ContentLength: int64(len(reply.Body)),
	}, nil
}
