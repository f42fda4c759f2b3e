package protocol

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/aws/smithy-go"
	smithycbor "github.com/aws/smithy-go/encoding/cbor"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"github.com/aws/smithy-go/transport/http/protocol/awsjson"
	"github.com/aws/smithy-go/transport/http/protocol/rpcv2"
	"github.com/fxamacker/cbor/v2"
)

// mirrored serves a format whose requests and responses are encoded alike, so that the SDK's own
// request encoder can write replies.
type mirrored struct {
	client      smithyhttp.ClientProtocol
	header      http.Header
	decode      func(body []byte, input any) error
	encodeError func(code, message string) []byte
}

var (
	anyShape     = smithy.NewSchema(smithy.ShapeID{Name: "Any"}, smithy.ShapeTypeStructure, 0)
	anyService   = smithy.NewServiceSchema(anyShape, "")
	anyOperation = smithy.NewOperationSchema(anyShape, anyShape, anyShape)

	awsJSON = mirrored{
		client: awsjson.New10(anyService),
		decode: decodeJSON,
		header: http.Header{"Content-Type": {"application/x-amz-json-1.0"}},
		encodeError: func(code, message string) []byte {
			// A map of strings always encodes.
			body, _ := json.Marshal(map[string]string{"__type": code, "message": message, "Message": message})
			return body
		},
	}
	rpcV2CBOR = mirrored{
		client: rpcv2.NewCBOR(anyService),
		decode: cbor.Unmarshal,
		header: http.Header{"Content-Type": {"application/cbor"}, "Smithy-Protocol": {"rpc-v2-cbor"}},
		encodeError: func(code, message string) []byte {
			return smithycbor.Encode(smithycbor.Map{
				"__type": smithycbor.String(code), "message": smithycbor.String(message),
			})
		},
	}
)

func (p mirrored) Read(r *http.Request, body []byte) (string, func(smithy.Serializable) error) {
	target := cmp.Or(r.Header.Get("X-Amz-Target"), r.URL.Path)
	return target[strings.LastIndexAny(target, "./")+1:], func(input smithy.Serializable) error {
		return p.decode(body, input)
	}
}

func (p mirrored) Write(operation string, output smithy.Serializable) (Reply, error) {
	request, _ := smithyhttp.NewStackRequest().(*smithyhttp.Request)
	if err := p.client.SerializeRequest(context.Background(), anyOperation, output, request); err != nil {
		return Reply{}, fmt.Errorf("encode the reply to %s: %w", operation, err)
	}
	body, err := io.ReadAll(request.GetStream())
	return Reply{http.StatusOK, p.header.Clone(), body}, err
}

func (p mirrored) Refuse(status int, code, message string) Reply {
	respelled := map[string]string{
		AccessDenied: "AccessDeniedException",
		Throttling:   "ThrottlingException",
		Validation:   "ValidationException",
	}
	return Reply{status, p.header.Clone(), p.encodeError(cmp.Or(respelled[code], code), message)}
}
