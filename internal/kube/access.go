package kube

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"path"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/yaml"
)

// Forbidden lists what a manifest's first document, a ClusterRole, grants and this client may not do, such as
// "patch nodes". It asks through access reviews, which change nothing.
func (c *Client) Forbidden(ctx context.Context, manifest []byte) ([]string, error) {
	var role rbacv1.ClusterRole
	if err := yaml.Unmarshal(manifest, &role); err != nil {
		return nil, fmt.Errorf("read a ClusterRole: %w", err)
	}
	var forbidden []string
	for _, asked := range grants(role.Rules) {
		allowed, err := c.allowed(ctx, asked)
		if err != nil {
			return nil, err
		}
		if !allowed {
			forbidden = append(forbidden, asked.Verb+" "+path.Join(asked.Resource, asked.Subresource))
		}
	}
	return forbidden, nil
}

func (c *Client) allowed(ctx context.Context, asked authorizationv1.ResourceAttributes) (bool, error) {
	var review authorizationv1.SelfSubjectAccessReview
	review.Spec.ResourceAttributes = &asked
	reviews := c.resource(authorizationv1.SchemeGroupVersion, "selfsubjectaccessreviews")
	if err := reviews.request(http.MethodPost).Body(&review).Do(ctx).Into(&review); err != nil {
		return false, fmt.Errorf("ask the cluster at %s: %w", c.Host, err)
	}
	return review.Status.Allowed, nil
}

func grants(rules []rbacv1.PolicyRule) (all []authorizationv1.ResourceAttributes) {
	for _, rule := range rules {
		for _, group := range rule.APIGroups {
			for _, name := range rule.Resources {
				resource, subresource, _ := strings.Cut(name, "/")
				for _, verb := range rule.Verbs {
					all = append(all, authorizationv1.ResourceAttributes{Verb: verb, Group: group, Resource: resource, Subresource: subresource})
				}
			}
		}
	}
	return all
}

// Unknown reports whether the cluster did not accept the caller's credentials. Whoever it knows may ask for an
// access review, so a 403 to one means that the caller was taken for anonymous.
func Unknown(err error) bool { return apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err) }

// Untrusted reports whether the server's certificate failed verification.
func Untrusted(err error) bool {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return untrusted
}
