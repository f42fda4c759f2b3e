// Command guard is the Lambda function behind the template's resource SameCluster. Its role may only write logs.
package main

import (
	"github.com/aws/aws-lambda-go/cfn"
	"github.com/aws/aws-lambda-go/lambda"

	"github.com/noderoll/noderoll/internal/guard"
)

func main() { lambda.Start(cfn.LambdaWrap(guard.SameCluster)) }
