// Command check-ready is the Lambda function for Handlers.CheckReady.
package main

import (
	"github.com/noderoll/noderoll/internal/handlers"
	"github.com/noderoll/noderoll/internal/serve"
)

func main() { serve.Handler((*handlers.Handlers).CheckReady) }
