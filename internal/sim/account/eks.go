package account

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
)

// EKS describes clusters and checks their bearer tokens.
type EKS struct {
	env      *Environment
	clusters map[string]Cluster
}

const (
	tokenLifetime = 15 * time.Minute
	// tokenSkew is how far ahead of the account's clock a signer's may be.
	tokenSkew = 5 * time.Minute
)

// Cluster is what EKS says of a cluster.
type Cluster struct {
	Name, Endpoint, Version string
	// CertificateAuthority is PEM.
	CertificateAuthority []byte
	// Network and AuthenticationMode, which is API unless set, are reported but not enforced.
	Network            *ekstypes.VpcConfigResponse
	AuthenticationMode ekstypes.AuthenticationMode
}

// PutCluster adds or replaces a cluster.
func (s *EKS) PutCluster(cluster Cluster) { s.clusters[cluster.Name] = cluster }

func (s *EKS) describeCluster(in *eks.DescribeClusterInput) (*eks.DescribeClusterOutput, error) {
	cluster, ok := s.clusters[aws.ToString(in.Name)]
	if !ok {
		return nil, &Error{
			http.StatusNotFound, "ResourceNotFoundException",
			"No cluster found for name: " + aws.ToString(in.Name) + ".",
		}
	}
	return &eks.DescribeClusterOutput{Cluster: &ekstypes.Cluster{
		Name: &cluster.Name, Arn: new(s.env.ARN("eks", "cluster/"+cluster.Name)), Status: ekstypes.ClusterStatusActive,
		Endpoint: &cluster.Endpoint, Version: optional(cluster.Version),
		CertificateAuthority: &ekstypes.Certificate{
			Data: new(base64.StdEncoding.EncodeToString(cluster.CertificateAuthority)),
		},
		AccessConfig: &ekstypes.AccessConfigResponse{
			AuthenticationMode: cmp.Or(cluster.AuthenticationMode, ekstypes.AuthenticationModeApi),
		},
		ResourcesVpcConfig: cluster.Network,
	}}, nil
}

// CheckToken checks the form and age of an EKS bearer token and returns the access key that signed it.
// The cluster's name is only in the signature, which is not verified.
func (s *EKS) CheckToken(token string) (accessKeyID string, err error) {
	encoded, ok := strings.CutPrefix(token, "k8s-aws-v1.")
	if !ok || len(token) > 4<<10 {
		return "", errors.New("token lacks the prefix k8s-aws-v1. or is longer than 4 KiB")
	}
	decoded, err := base64.RawURLEncoding.DecodeString(encoded)
	if err != nil {
		return "", fmt.Errorf("token is not unpadded base64url: %w", err)
	}
	presigned, err := url.Parse(string(decoded))
	if err != nil {
		return "", fmt.Errorf("token holds no URL: %w", err)
	}
	query := presigned.Query()
	accessKeyID, service := splitCredential(query.Get("X-Amz-Credential"))
	signed, err := time.Parse("20060102T150405Z", query.Get("X-Amz-Date"))
	switch {
	case service != "sts" || query.Get("Action") != "GetCallerIdentity" || query.Get("X-Amz-Signature") == "":
		return "", errors.New("token is not a presigned STS GetCallerIdentity request")
	case !slices.Contains(strings.Split(query.Get("X-Amz-SignedHeaders"), ";"), "x-k8s-aws-id"):
		return "", errors.New("token does not sign the x-k8s-aws-id header")
	case !query.Has("X-Amz-Expires"):
		return "", errors.New("token lacks X-Amz-Expires")
	case err != nil:
		return "", fmt.Errorf("token has a bad X-Amz-Date: %w", err)
	case s.env.now().After(signed.Add(tokenLifetime)) || signed.After(s.env.now().Add(tokenSkew)):
		return "", fmt.Errorf("token signed at %s is not valid at %s", signed.Format(time.RFC3339),
			s.env.now().Format(time.RFC3339))
	}
	return accessKeyID, nil
}
