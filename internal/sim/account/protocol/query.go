package protocol

import (
	"cmp"
	"net/http"
	"net/url"

	"github.com/aws/smithy-go"
)

// query takes a form and answers in XML. EC2 has a dialect of its own.
type query struct{ ec2 bool }

func (p query) Read(_ *http.Request, body []byte) (string, func(smithy.Serializable) error) {
	form, err := url.ParseQuery(string(body))
	operation := form.Get("Action")
	// The two load balancing APIs share a signing name and this operation; only the classic one is simulated.
	if operation == "DescribeLoadBalancers" && form.Get("Version") != "2012-06-01" {
		operation += " of version " + form.Get("Version")
	}
	return operation, func(input smithy.Serializable) error {
		if err != nil {
			return err
		}
		return p.decode(form, input)
	}
}

func (p query) Write(operation string, output smithy.Serializable) (Reply, error) {
	w := &xmlWriter{root: operation + "Response"}
	if !p.ec2 {
		w.open(w.root, "")
		w.root = operation + "Result"
	}
	output.Serialize(w)
	return xmlReply(http.StatusOK, w), nil
}

func (p query) Refuse(status int, code, message string) Reply {
	w := &xmlWriter{}
	if p.ec2 {
		respelled := map[string]string{
			AccessDenied: "UnauthorizedOperation",
			Throttling:   "RequestLimitExceeded",
			Validation:   "InvalidParameterValue",
		}
		code = cmp.Or(respelled[code], code)
		w.open("Response", "")
		w.open("Errors", "")
	} else {
		w.open("ErrorResponse", "")
	}
	w.open("Error", "")
	w.element("Code", code)
	w.element("Message", message)
	return xmlReply(status, w)
}

func xmlReply(status int, w *xmlWriter) Reply {
	return Reply{status, http.Header{"Content-Type": {"text/xml"}}, w.Bytes()}
}
