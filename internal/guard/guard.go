// Package guard keeps a deployment for one cluster from taking over the stack of another.
package guard

import (
	"context"
	"fmt"

	"github.com/aws/aws-lambda-go/cfn"
)

// SameCluster is a CloudFormation custom resource whose physical ID is the cluster that the stack serves.
//
// It compares with that ID and not with the old properties, because the rollback of a refused update is an update too,
// and must pass.
func SameCluster(_ context.Context, event cfn.Event) (id string, data map[string]any, err error) {
	served := event.PhysicalResourceID
	wanted, _ := event.ResourceProperties["ClusterName"].(string)
	former, _ := event.ResourceProperties["FormerClusterName"].(string)
	switch {
	case event.RequestType == cfn.RequestDelete:
		return served, nil, nil
	case event.RequestType == cfn.RequestUpdate && wanted != served && former != served:
		return served, nil, fmt.Errorf("this stack serves the cluster %s. For %s, deploy under another stack name; "+
			"to move this stack on purpose, also set FormerClusterName=%[1]s", served, wanted)
	}
	return wanted, nil, nil
}
