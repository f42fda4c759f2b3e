// Command standby is the Lambda function for steps.Handler.Standby.
package main

import (
	"github.com/noderoll/noderoll/internal/handlers/steps"
	"github.com/noderoll/noderoll/internal/serve"
	"github.com/noderoll/noderoll/internal/wiring"
)

func main() { serve.Handler((*wiring.Parts).Steps, (*steps.Handler).Standby) }
