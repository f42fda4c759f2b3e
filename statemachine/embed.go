// Package statemachine holds the Step Functions definitions, the only place that orders the steps.
//
// Each task has two retriers. The first is for a function that Lambda does not run, such as an idle one in a VPC that
// is becoming active, and lasts 20 minutes. The second is for a function that runs and fails, and lasts over four.
package statemachine

import "embed"

// Files holds each definition under its file name.
//
//go:embed *.asl.json
var Files embed.FS
