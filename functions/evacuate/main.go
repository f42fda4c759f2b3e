// Command evacuate is the Lambda function for evacuation.Handler.Evacuate.
package main

import (
	"github.com/noderoll/noderoll/internal/handlers/evacuation"
	"github.com/noderoll/noderoll/internal/serve"
	"github.com/noderoll/noderoll/internal/wiring"
)

func main() { serve.Handler((*wiring.Parts).Evacuation, (*evacuation.Handler).Evacuate) }
