// Package kube reads and changes a Kubernetes cluster through client-go.
package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/version"
	apiversion "k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/rest"

	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/parallel"
)

const (
	requestTimeout = 30 * time.Second
	pageSize       = 1000
	userAgent      = "noderoll"
)

// Client is a connection to one cluster.
type Client struct {
	api  rest.Interface
	each parallel.Each
	// version is the API server's, once it has been read.
	version atomic.Pointer[cluster.Version]

	nodes       memo[cluster.Node]
	nodePods    memo[cluster.Pod]
	deployments memo[deployment]
	pdbs        memo[cluster.PDB]

	// Host is the API server's address, for messages.
	Host string
}

// New prepares a client. It makes no request.
func New(config *rest.Config, each parallel.Each) (*Client, error) {
	if strings.Contains(config.Host, "@") {
		// Messages name the address, and so does every error of client-go.
		return nil, errors.New("the cluster's address has a user or password in it; move that to the kubeconfig's users")
	}
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return redactor{next} })
	config.ContentType = runtime.ContentTypeProtobuf
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	config.UserAgent = userAgent
	config.Timeout = requestTimeout
	config.WarningHandler = rest.NoWarnings{}
	// The lanes bound the load; client-go's own five requests a second would set the pace of every drain.
	config.QPS = -1
	// Each request names its own API group. This version is the one in which options are encoded.
	config.GroupVersion = &corev1.SchemeGroupVersion
	config.NegotiatedSerializer = codecs.WithoutConversion()
	api, err := rest.RESTClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("connect to the cluster at %s: %w", config.Host, err)
	}
	return &Client{api: api, each: each, Host: config.Host}, nil
}

// Version is the API server's. It is read once for each connection.
func (c *Client) Version(ctx context.Context) (cluster.Version, error) {
	if known := c.version.Load(); known != nil {
		return *known, nil
	}
	var info apiversion.Info
	request := c.api.Get().AbsPath("/version")
	body, err := request.SetHeader("Accept", runtime.ContentTypeJSON).DoRaw(ctx)
	if err == nil {
		err = json.Unmarshal(body, &info)
	}
	if err != nil {
		return cluster.Version{}, fmt.Errorf("read the API server's version: %w", err)
	}
	c.version.Store(new(toVersion(info.GitVersion)))
	return *c.version.Load(), nil
}

func toVersion(text string) cluster.Version {
	parsed, err := version.ParseGeneric(text)
	if err != nil {
		return cluster.Version{}
	}
	return cluster.Version{Major: parsed.Major(), Minor: parsed.Minor()}
}
