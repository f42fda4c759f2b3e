package kube

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"strings"
)

// redactor blanks noderoll's credential in the text of a refusal, which ends up in logs and in the stored rotation. The API
// server never quotes it, but a proxy in front of it may.
type redactor struct{ next http.RoundTripper }

func (r redactor) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := r.next.RoundTrip(request)
	_, credential, _ := strings.Cut(request.Header.Get("Authorization"), " ")
	if err != nil || credential == "" || response.StatusCode < http.StatusBadRequest {
		return response, err
	}
	body, err := io.ReadAll(response.Body)
	if err = errors.Join(err, response.Body.Close()); err != nil {
		return nil, err
	}
	// The length stays the same, so that protobuf still decodes.
	body = bytes.ReplaceAll(body, []byte(credential), bytes.Repeat([]byte("*"), len(credential)))
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}
