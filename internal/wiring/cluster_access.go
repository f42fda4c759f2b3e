package wiring

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// fromEKS reaches an EKS cluster with a token made from the function's own role.
func fromEKS(host Host, name string) func(context.Context) (*rest.Config, error) {
	return func(ctx context.Context) (*rest.Config, error) {
		out, err := eks.NewFromConfig(host.AWS).DescribeCluster(ctx, &eks.DescribeClusterInput{Name: &name})
		if err != nil {
			return nil, fmt.Errorf("find the EKS cluster %s: %w", name, err)
		}
		if out.Cluster == nil || out.Cluster.Endpoint == nil || out.Cluster.CertificateAuthority == nil {
			return nil, fmt.Errorf("the EKS cluster %s has no endpoint yet", name)
		}
		authority, err := base64.StdEncoding.DecodeString(aws.ToString(out.Cluster.CertificateAuthority.Data))
		if err != nil {
			return nil, fmt.Errorf("read the certificate authority of %s: %w", name, err)
		}
		token, err := eksToken(ctx, host, name)
		return &rest.Config{
			Host: *out.Cluster.Endpoint, BearerToken: token, TLSClientConfig: rest.TLSClientConfig{CAData: authority},
		}, err
	}
}

// eksToken is a presigned GetCallerIdentity request that names the cluster in a signed header.
func eksToken(ctx context.Context, host Host, cluster string) (string, error) {
	request, err := sts.NewPresignClient(sts.NewFromConfig(host.AWS)).PresignGetCallerIdentity(ctx, nil,
		func(o *sts.PresignOptions) {
			o.Presigner = signedAt{o.Presigner, host.Now()}
			o.ClientOptions = append(o.ClientOptions, sts.WithAPIOptions(
				smithyhttp.SetHeaderValue("x-k8s-aws-id", cluster), smithyhttp.SetHeaderValue("X-Amz-Expires", "60")))
		})
	if err != nil {
		return "", fmt.Errorf("make a token for the EKS cluster %s: %w", cluster, err)
	}
	return "k8s-aws-v1." + base64.RawURLEncoding.EncodeToString([]byte(request.URL)), nil
}

// signedAt dates a token by the clock that also decides when the token is renewed.
type signedAt struct {
	signer sts.HTTPPresignerV4
	at     time.Time
}

func (s signedAt) PresignHTTP(
	ctx context.Context, credentials aws.Credentials, r *http.Request, payloadHash, service, region string, _ time.Time,
	options ...func(*v4.SignerOptions),
) (string, http.Header, error) {
	return s.signer.PresignHTTP(ctx, credentials, r, payloadHash, service, region, s.at, options...)
}

// fromSecret reaches a cluster with a kubeconfig kept in Secrets Manager.
func fromSecret(host Host, arn string) func(context.Context) (*rest.Config, error) {
	return func(ctx context.Context) (*rest.Config, error) {
		out, err := secretsmanager.NewFromConfig(host.AWS).GetSecretValue(ctx,
			&secretsmanager.GetSecretValueInput{SecretId: &arn})
		if err != nil {
			return nil, fmt.Errorf("read the kubeconfig in %s: %w", arn, err)
		}
		settings, err := clientcmd.RESTConfigFromKubeConfig(append(out.SecretBinary, aws.ToString(out.SecretString)...))
		if err != nil {
			// The parser's message can quote the secret, so it is left out.
			return nil, fmt.Errorf("the secret %s is not a kubeconfig with a current context and its certificates inline", arn)
		}
		if settings.ExecProvider != nil || settings.AuthProvider != nil {
			return nil, fmt.Errorf("the kubeconfig in %s logs in through a plugin, which a function does not have; "+
				"give it a token or a client certificate", arn)
		}
		return settings, nil
	}
}
