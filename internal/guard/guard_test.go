package guard_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/aws/aws-lambda-go/cfn"

	"github.com/noderoll/noderoll/internal/guard"
)

func TestAStackChangesClusterOnlyOnPurpose(t *testing.T) {
	answers := make(chan cfn.Response, 1)
	cloudFormation := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var answer cfn.Response
		if err := json.NewDecoder(r.Body).Decode(&answer); err != nil {
			t.Error(err)
		}
		answers <- answer
	}))
	defer cloudFormation.Close()
	id := ""
	for _, step := range []struct {
		what                     string
		request                  cfn.RequestType
		cluster, former, refusal string
		serves                   string
	}{
		{"the first deployment", cfn.RequestCreate, "prod", "", "", "prod"},
		{"a second cluster", cfn.RequestUpdate, "dev", "", "serves the cluster prod. For dev, deploy under", "prod"},
		{"its rollback", cfn.RequestUpdate, "prod", "", "", "prod"},
		{"a move", cfn.RequestUpdate, "live", "prod", "", "live"},
		{"a second cluster after the move", cfn.RequestUpdate, "dev", "prod", "FormerClusterName=live", "live"},
		{"the deletion", cfn.RequestDelete, "dev", "", "", "live"},
	} {
		_, err := cfn.LambdaWrap(guard.SameCluster)(t.Context(), cfn.Event{
			RequestType: step.request, PhysicalResourceID: id, ResponseURL: cloudFormation.URL,
			ResourceProperties: map[string]any{"ClusterName": step.cluster, "FormerClusterName": step.former},
		})
		if err != nil {
			t.Fatal(err)
		}
		got := <-answers
		if id = got.PhysicalResourceID; id != step.serves || (got.Status == cfn.StatusFailed) != (step.refusal != "") ||
			!strings.Contains(got.Reason, step.refusal) {
			t.Errorf("%s: got %+v", step.what, got)
		}
	}
}
