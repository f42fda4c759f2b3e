package cli

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/noderoll/noderoll/internal/local"
	"github.com/noderoll/noderoll/internal/parallel"
	"github.com/noderoll/noderoll/internal/shell"
	"github.com/noderoll/noderoll/internal/wiring"
)

func openLocal(f *backendFlags, p place, settings aws.Config, who caller) (*backend, error) {
	state, err := local.OpenState(f.state, who.account, settings.Region)
	if err != nil {
		return nil, inputError{err}
	}
	// What the handlers log is also in the stored rotation, which is what gets shown.
	host := wiring.Host{
		Getenv: os.Getenv, AWS: settings, Now: time.Now, Each: parallel.Goroutines, Log: slog.New(slog.DiscardHandler),
	}
	s := &backend{
		driver: local.NewRunner(state, host, func() (*rest.Config, error) { return loadKubeconfig(f.context) }),
		store:  state.Store,
		name:   "the local state of account " + who.account + " in " + settings.Region,
		flags:  " --local" + p.awsFlags(),
		pace:   250 * time.Millisecond,
	}
	s.cluster = func(context.Context) (string, error) { return contextName(f.context) }
	if f.state != "" {
		s.flags += " --state " + shell.Word(f.state)
	}
	if f.context != "" {
		s.flags += " --context " + shell.Word(f.context)
	}
	return s, nil
}

func kubeconfig(context string) clientcmd.ClientConfig {
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(clientcmd.NewDefaultClientConfigLoadingRules(),
		&clientcmd.ConfigOverrides{CurrentContext: context})
}

// contextName is the kubeconfig's name for the cluster. A pod's own service account has none, so the address serves.
func contextName(context string) (string, error) {
	settings, err := loadKubeconfig(context)
	if err != nil {
		return "", err
	}
	raw, err := kubeconfig(context).RawConfig()
	return cmp.Or(context, raw.CurrentContext, settings.Host), err
}

func loadKubeconfig(context string) (*rest.Config, error) {
	settings, err := kubeconfig(context).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, badInput("no cluster is set in %s; point KUBECONFIG at a kubeconfig, or name a context with --context",
			strings.Join(kubeconfig(context).ConfigAccess().GetLoadingPrecedence(), " or "))
	}
	if err != nil {
		return nil, badInput("read the kubeconfig: %w", err)
	}
	return settings, nil
}
