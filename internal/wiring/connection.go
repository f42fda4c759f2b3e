package wiring

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"

	"github.com/noderoll/noderoll/internal/kube"
)

// connectionLife is how long a connection's settings are trusted: less than the 15 minutes of an EKS token, by more
// than a handler can run.
const connectionLife = 9 * time.Minute

// connection is a client, and what says whether its credentials still work.
type connection struct {
	client *kube.Client
	made   time.Time
	// refused is set once the cluster has answered 401.
	refused atomic.Bool
}

// connector connects on first use, and again once the connection is old or has been refused.
func connector(
	host Host, configure func(context.Context) (*rest.Config, error),
) func(context.Context) (*kube.Client, error) {
	var last *connection
	var mu sync.Mutex
	return func(ctx context.Context) (*kube.Client, error) {
		mu.Lock()
		defer mu.Unlock()
		now := host.Now()
		if last != nil && now.Sub(last.made) < connectionLife && !last.refused.Load() {
			return last.client, nil
		}
		settings, err := configure(ctx)
		if err != nil {
			return nil, err
		}
		if host.TuneCluster != nil {
			host.TuneCluster(settings)
		}
		fresh := &connection{made: now}
		settings.Wrap(func(next http.RoundTripper) http.RoundTripper { return refusalWatch{next, &fresh.refused} })
		if fresh.client, err = kube.New(settings, host.Each); err != nil {
			return nil, err
		}
		last = fresh
		return last.client, nil
	}
}

// refusalWatch notes a 401.
type refusalWatch struct {
	next    http.RoundTripper
	refused *atomic.Bool
}

func (w refusalWatch) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := w.next.RoundTrip(request)
	if err == nil && response.StatusCode == http.StatusUnauthorized {
		w.refused.Store(true)
	}
	return response, err
}

// WrappedRoundTripper lets client-go reach the transport, to cancel a request.
func (w refusalWatch) WrappedRoundTripper() http.RoundTripper { return w.next }
