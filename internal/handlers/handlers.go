// Package handlers has a subpackage for each job of the Lambda functions. A handler reads, asks the deciding
// packages, acts and returns. None sleeps, except to keep within a request quota.
package handlers

import "time"

// Timeout is the functions' timeout in template.yaml.
const Timeout = 5 * time.Minute
