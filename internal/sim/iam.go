package sim

import (
	"net/http"
	"slices"

	"github.com/noderoll/noderoll/internal/sim/account"
	"github.com/noderoll/noderoll/internal/sim/scenario"
	"github.com/noderoll/noderoll/internal/sim/stack"
)

// iam decides what the stack's roles may do, in the account and in the cluster.
type iam struct {
	stack  *deployment
	record *Record
	eks    *account.EKS
	access scenario.Access
}

// Permission is a question that IAM has answered for a role.
type Permission struct {
	account.Permission
	RoleARN string
	Allowed bool
}

// authorize refuses a call unless the caller's role allows all that the call needs.
func (i *iam) authorize(call *account.Call) error {
	for _, needed := range call.Permissions {
		if !i.allows(i.stack.roleOf(call.AccessKeyID), needed) {
			return account.AccessDenied(needed)
		}
	}
	return nil
}

func (i *iam) allows(role *stack.Role, needed account.Permission) bool {
	allowed := role.Allows(needed.Action, needed.Resource, needed.Keys)
	if !slices.ContainsFunc(i.record.Permissions, func(p Permission) bool {
		return p.Action == needed.Action && p.RoleARN == role.ARN && p.Resource == needed.Resource &&
			p.Allowed == allowed
	}) {
		i.record.Permissions = append(i.record.Permissions, Permission{needed, role.ARN, allowed})
	}
	return allowed
}

// authenticate returns the status that the cluster refuses a token with, or 0 if the token's holder has the shipped
// role.
func (i *iam) authenticate(token string) int {
	if i.access == scenario.Kubeconfig {
		if token != kubeconfigToken {
			return http.StatusUnauthorized
		}
		return 0
	}
	accessKeyID, err := i.eks.CheckToken(token)
	if err != nil || len(i.stack.roleOf(accessKeyID).KubernetesGroups) == 0 {
		return http.StatusUnauthorized
	}
	return 0
}
