// Package protocol is the server's side of the wire formats that the AWS SDK speaks. It knows no simulated service.
package protocol

import (
	"net/http"

	"github.com/aws/smithy-go"
)

// Protocol is the server's side of one wire format.
type Protocol interface {
	// Read names the request's operation, and returns a function that fills the SDK's input type for that operation.
	Read(r *http.Request, body []byte) (operation string, decode func(smithy.Serializable) error)
	Write(operation string, output smithy.Serializable) (Reply, error)
	Refuse(status int, code, message string) Reply
}

// The protocols, under their names in the services' Smithy models.
var (
	Query     Protocol = query{}
	EC2Query  Protocol = query{ec2: true}
	JSON      Protocol = awsJSON
	RESTJSON  Protocol = rest{awsJSON}
	RPCv2CBOR Protocol = rpcV2CBOR
)

// Refuse respells these error codes in each protocol's own way.
const (
	AccessDenied = "AccessDenied"
	Throttling   = "Throttling"
	Validation   = "ValidationError"
)

// Reply is an HTTP response.
type Reply struct {
	Status int
	Header http.Header
	Body   []byte
}
