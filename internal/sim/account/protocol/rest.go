package protocol

import (
	"net/http"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	lambdatypes "github.com/aws/aws-sdk-go-v2/service/lambda/types"
	"github.com/aws/smithy-go"
)

// rest serves the two operations that carry their input in the path and headers.
type rest struct{ mirrored }

func (rest) Read(r *http.Request, body []byte) (string, func(smithy.Serializable) error) {
	operation, path := r.Method+" "+r.URL.Path, strings.Split(r.URL.Path, "/")
	switch {
	case r.Method == http.MethodGet && len(path) == 3 && path[1] == "clusters":
		operation = "DescribeCluster"
	case r.Method == http.MethodPost && len(path) == 5 && path[4] == "invocations":
		operation = "Invoke"
	}
	return operation, func(input smithy.Serializable) error {
		switch in := input.(type) {
		case *eks.DescribeClusterInput:
			in.Name = &path[2]
		case *lambda.InvokeInput:
			in.FunctionName, in.Payload = &path[3], body
			in.InvocationType = lambdatypes.InvocationType(r.Header.Get("X-Amz-Invocation-Type"))
		}
		return nil
	}
}

func (p rest) Write(operation string, output smithy.Serializable) (Reply, error) {
	invoked, ok := output.(*lambda.InvokeOutput)
	if !ok {
		return p.mirrored.Write(operation, output)
	}
	header := http.Header{"Content-Type": {"application/json"}}
	if invoked.FunctionError != nil {
		header.Set("X-Amz-Function-Error", *invoked.FunctionError)
	}
	return Reply{int(invoked.StatusCode), header, invoked.Payload}, nil
}
