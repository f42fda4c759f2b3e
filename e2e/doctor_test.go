//go:build e2e

package e2e

import (
	"context"
	"strings"
	"testing"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/noderoll/noderoll/e2e/harness"
)

func TestDoctorFindsWhatARealAPIServerWouldRefuse(t *testing.T) {
	t.Parallel()
	w := harness.Start(t, harness.Options{Nodes: 1, Apps: "apps: []"})
	stack := w.Deploy()
	doctor := func(status int, want string) {
		t.Helper()
		if run := w.Noderoll(stack.Endpoints, "doctor", harness.Group).Expect(status); !strings.Contains(run.Stdout.String(), want) {
			t.Errorf("doctor did not say %q", want)
		}
	}
	doctor(1, "noderoll enroll "+harness.Group)
	w.Noderoll(nil, "enroll", harness.Group, "--yes").Expect(0)
	doctor(0, "1 of 1 instances in service are nodes of the cluster")
	doctor(0, "AWS and the cluster accept the roles of discover,")

	roles := w.Admin.RbacV1().ClusterRoles()
	role, err := roles.Get(t.Context(), "noderoll", metav1.GetOptions{})
	if err != nil {
		t.Fatal(err)
	}
	for i, rule := range role.Rules {
		if rule.Resources[0] == "pods/eviction" {
			role.Rules[i].Resources = []string{"pods"}
		}
	}
	if _, err := roles.Update(t.Context(), role, metav1.UpdateOptions{}); err != nil {
		t.Fatal(err)
	}
	// The authorizer learns of the change a moment later.
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		Groups: []string{"noderoll"}, ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "create", Resource: "pods"},
	}}
	err = wait.PollUntilContextTimeout(t.Context(), 50*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		answer, err := w.Admin.AuthorizationV1().SubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
		return err == nil && answer.Status.Allowed, err
	})
	if err != nil {
		t.Fatal(err)
	}
	doctor(1, "noderoll may not create pods/eviction\n")
}
