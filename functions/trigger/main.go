// Command trigger is the Lambda function for Handlers.Receive.
package main

import (
	"github.com/noderoll/noderoll/internal/handlers"
	"github.com/noderoll/noderoll/internal/serve"
)

func main() { serve.Handler((*handlers.Handlers).Receive) }
