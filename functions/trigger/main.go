// Command trigger is the Lambda function for trigger.Handler.Receive.
package main

import (
	"github.com/noderoll/noderoll/internal/handlers/trigger"
	"github.com/noderoll/noderoll/internal/serve"
	"github.com/noderoll/noderoll/internal/wiring"
)

func main() { serve.Handler((*wiring.Parts).Trigger, (*trigger.Handler).Receive) }
