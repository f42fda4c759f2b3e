package cloud

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/aws/aws-sdk-go-v2/service/ssm/types"

	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/policy"
)

// The most bytes that a parameter holds in each tier.
const (
	standardSize = 4 << 10
	advancedSize = 8 << 10
)

// Policies are those that Parameter Store keeps under fleet.PolicyPath.
type Policies struct{ Client *ssm.Client }

// StoredPolicy is what Parameter Store says of a policy besides its text. Version is 0 for one not yet stored.
type StoredPolicy struct {
	Name     string    `json:"name"`
	Version  int64     `json:"version"`
	Advanced bool      `json:"advanced"`
	Modified time.Time `json:"modified,omitzero"`
	// key is the KMS key of a SecureString.
	key *string
}

// Text reads a policy as it was stored.
func (p Policies) Text(ctx context.Context, name string) (string, error) {
	return Parameter(ctx, p.Client, fleet.PolicyPath+name)
}

// Get reads and validates a policy.
func (p Policies) Get(ctx context.Context, name string) (policy.Policy, error) {
	text, err := p.Text(ctx, name)
	if err != nil {
		return policy.Policy{}, err
	}
	return policy.Parse(fleet.PolicyPath+name, []byte(text))
}

// List describes every policy, by name.
func (p Policies) List(ctx context.Context) ([]StoredPolicy, error) {
	return p.describe(ctx, "Path", "Recursive", strings.TrimSuffix(fleet.PolicyPath, "/"))
}

// Find describes one policy and reads its text, which is empty if there is none.
func (p Policies) Find(ctx context.Context, name string) (StoredPolicy, string, error) {
	found, err := p.describe(ctx, "Name", "Equals", fleet.PolicyPath+name)
	if len(found) == 0 {
		return StoredPolicy{Name: name}, "", err
	}
	text, err := p.Text(ctx, name)
	return found[0], text, err
}

func (p Policies) describe(ctx context.Context, key, option, value string) ([]StoredPolicy, error) {
	var found []StoredPolicy
	input := &ssm.DescribeParametersInput{
		ParameterFilters: []types.ParameterStringFilter{{Key: &key, Option: &option, Values: []string{value}}},
		MaxResults:       aws.Int32(50),
	}
	for pages := ssm.NewDescribeParametersPaginator(p.Client, input); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, wrap(err, "look up", value)
		}
		for _, parameter := range page.Parameters {
			found = append(found, StoredPolicy{
				Name: strings.TrimPrefix(aws.ToString(parameter.Name), fleet.PolicyPath), Version: parameter.Version,
				Advanced: parameter.Tier == types.ParameterTierAdvanced, Modified: aws.ToTime(parameter.LastModifiedDate),
				key: parameter.KeyId,
			})
		}
	}
	slices.SortFunc(found, func(a, b StoredPolicy) int { return strings.Compare(a.Name, b.Name) })
	return found, nil
}

var parameterReference = regexp.MustCompile(`\{\{.*?\}\}`)

// Unstorable says why Parameter Store would not take the text in the policy's tier, or is empty.
func (s StoredPolicy) Unstorable(text string) string {
	const shorten = "drop comments, or move a script into a function hook"
	switch reference := parameterReference.FindString(text); {
	case reference != "":
		return fmt.Sprintf("holds %.40q, and Parameter Store takes nothing in double braces; "+
			"part them, as in {''{ in a script", reference)
	case len(text) > advancedSize:
		return fmt.Sprintf("is %d bytes, and Parameter Store holds at most %d; %s", len(text), advancedSize, shorten)
	case len(text) > standardSize && !s.Advanced:
		return fmt.Sprintf("is %d bytes, and a standard parameter holds %d; %s, or add --advanced, "+
			"which AWS charges for and which cannot be taken back", len(text), standardSize, shorten)
	}
	return ""
}

// Put stores the text as the policy's next version, in its tier and under its key.
func (p Policies) Put(ctx context.Context, s StoredPolicy, text string) (version int64, err error) {
	input := &ssm.PutParameterInput{
		Name: aws.String(fleet.PolicyPath + s.Name), Value: &text, Overwrite: aws.Bool(s.Version > 0),
		Type: types.ParameterTypeString, Tier: types.ParameterTierStandard, KeyId: s.key,
	}
	if s.key != nil {
		input.Type = types.ParameterTypeSecureString
	}
	if s.Advanced {
		input.Tier = types.ParameterTierAdvanced
	}
	out, err := p.Client.PutParameter(ctx, input)
	if err != nil {
		return 0, wrap(err, "store", *input.Name)
	}
	return out.Version, nil
}
