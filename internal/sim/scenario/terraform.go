package scenario

import "github.com/noderoll/noderoll/internal/strictyaml"

// The attributes of aws_autoscaling_group that a rotation changes, besides its tags.
const (
	DesiredCapacity    = "desired_capacity"
	MaxSize            = "max_size"
	SuspendedProcesses = "suspended_processes"
)

// TerraformApply is an apply of a configuration that describes the group as it began.
type TerraformApply struct {
	// IgnoreChanges is the resource's ignore_changes, and IgnoreTags the keys of the provider's ignore_tags.
	IgnoreChanges []string `json:"ignoreChanges"`
	IgnoreTags    []string `json:"ignoreTags"`
	// Undeclared are the keys of tags that the group began with and that the configuration lacks.
	Undeclared []string `json:"undeclared"`
}

// SetDefaults implements strictyaml.Defaulter, with what terraform-aws-modules/eks ignores.
func (t *TerraformApply) SetDefaults() { t.IgnoreChanges = []string{DesiredCapacity} }

// Validate implements strictyaml.Validator.
func (t *TerraformApply) Validate() error {
	for i, name := range t.IgnoreChanges {
		err := strictyaml.OneOf(strictyaml.Index("ignoreChanges", i), name, DesiredCapacity, MaxSize, SuspendedProcesses)
		if err != nil {
			return err
		}
	}
	return nil
}
