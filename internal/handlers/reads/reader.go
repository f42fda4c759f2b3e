// Package reads makes the reads that several handlers share. Each adds to what one step has read.
package reads

import (
	"context"
	"time"

	"github.com/noderoll/noderoll/internal/cloud"
	"github.com/noderoll/noderoll/internal/kube"
	"github.com/noderoll/noderoll/internal/parallel"
)

// Reader reads the account and the cluster.
type Reader struct {
	Cloud *cloud.Client
	// Cluster connects on first use, and again once credentials may have changed.
	Cluster func(ctx context.Context) (*kube.Client, error)
	// ClusterName is empty for a local run, whose groups need no tags.
	ClusterName string
	Now         func() time.Time
	Each        parallel.Each
}

// Once reads a value unless it has been read.
func Once[T any](known map[string]T, key string, read func() (T, error)) (T, error) {
	value, ok := known[key]
	if ok {
		return value, nil
	}
	value, err := read()
	if err == nil {
		known[key] = value
	}
	return value, err
}
