package kube

import (
	"context"
	"fmt"
	"net/http"
	"path"

	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/rest"
)

// The scheme has only the API groups that noderoll uses. Each of client-go's typed clients would link all of them.
var (
	scheme     = newScheme()
	codecs     = serializer.NewCodecFactory(scheme)
	parameters = runtime.NewParameterCodec(scheme)
)

func newScheme() *runtime.Scheme {
	s := runtime.NewScheme()
	groups := runtime.NewSchemeBuilder(
		appsv1.AddToScheme, authorizationv1.AddToScheme, corev1.AddToScheme, policyv1.AddToScheme, storagev1.AddToScheme)
	utilruntime.Must(groups.AddToScheme(s))
	return s
}

// resource addresses the objects of one kind, in every namespace unless in has named one.
type resource struct {
	api                     rest.Interface
	prefix, name, namespace string
}

// resource takes the name that the kind has in a URL, such as "deployments".
func (c *Client) resource(version schema.GroupVersion, name string) resource {
	root := "/apis"
	if version.Group == corev1.GroupName {
		root = "/api"
	}
	return resource{api: c.api, prefix: path.Join(root, version.Group, version.Version), name: name}
}

func (r resource) in(namespace string) resource {
	r.namespace = namespace
	return r
}

func (r resource) request(method string) *rest.Request { return r.address(r.api.Verb(method)) }

// mergePatch prepares a JSON merge patch of one object.
func (r resource) mergePatch(name string, patch []byte) *rest.Request {
	return r.address(r.api.Patch(types.MergePatchType)).Name(name).Body(patch)
}

func (r resource) address(request *rest.Request) *rest.Request {
	return request.AbsPath(r.prefix).NamespaceIfScoped(r.namespace, r.namespace != "").Resource(r.name)
}

// listPointer is a pointer to a list type, such as *corev1.PodList.
type listPointer[L any] interface {
	*L
	runtime.Object
	metav1.ListInterface
}

// pages lists a page at a time, so that only what visit keeps stays in memory. client-go's pager fetches ahead
// on a goroutine of its own, which holds ten pages.
func pages[L any, P listPointer[L]](
	ctx context.Context, what string, options metav1.ListOptions, from resource, visit func(P),
) error {
	for {
		page, err := onePage[L, P](ctx, what, options, from)
		if err != nil {
			return err
		}
		visit(page)
		if options.Continue = page.GetContinue(); options.Continue == "" {
			return nil
		}
	}
}

func onePage[L any, P listPointer[L]](
	ctx context.Context, what string, options metav1.ListOptions, from resource,
) (P, error) {
	options.Limit = pageSize
	page := P(new(L))
	// As in client-go's typed clients, requestTimeout bounds each attempt at a list, and not all of them together.
	request := from.request(http.MethodGet).VersionedParams(&options, parameters).Timeout(0)
	if err := request.Do(ctx).Into(page); err != nil {
		return nil, fmt.Errorf("list %s: %w", what, err)
	}
	return page, nil
}
