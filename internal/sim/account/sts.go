package account

import "github.com/aws/aws-sdk-go-v2/service/sts"

// securityTokenService is STS.
type securityTokenService struct{ env *Environment }

func (s securityTokenService) getCallerIdentity(*sts.GetCallerIdentityInput) (*sts.GetCallerIdentityOutput, error) {
	return &sts.GetCallerIdentityOutput{
		Account: &s.env.id, UserId: new(s.env.caller), Arn: new("arn:aws:iam::" + s.env.id + ":user/" + s.env.caller),
	}, nil
}
