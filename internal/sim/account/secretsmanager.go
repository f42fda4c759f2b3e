package account

import (
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
)

// SecretsManager holds secrets.
type SecretsManager struct {
	env     *Environment
	secrets map[string]string // by ARN
}

// PutSecret sets a secret's value and returns its ARN.
func (s *SecretsManager) PutSecret(name, value string) string {
	arn := s.env.secretARN(name)
	s.secrets[arn] = value
	return arn
}

func (s *SecretsManager) getSecretValue(
	in *secretsmanager.GetSecretValueInput,
) (*secretsmanager.GetSecretValueOutput, error) {
	arn := s.env.secretARN(aws.ToString(in.SecretId))
	value, ok := s.secrets[arn]
	if !ok {
		return nil, refusal("ResourceNotFoundException", "Secrets Manager can't find the specified secret.")
	}
	return &secretsmanager.GetSecretValueOutput{ARN: &arn, SecretString: &value}, nil
}
