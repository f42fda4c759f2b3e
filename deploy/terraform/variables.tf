variable "cluster_name" {
  description = "The cluster's name, as in its groups' tag kubernetes.io/cluster/NAME."
  type        = string
}

variable "name" {
  description = "The stack's name. Each cluster in an account and Region needs its own."
  type        = string
  default     = "noderoll"

  validation {
    condition     = can(regex("^[A-Za-z][A-Za-z0-9-]{0,50}$", var.name))
    error_message = "A name starts with a letter, and has at most 51 letters, digits and hyphens."
  }
}

variable "subnet_ids" {
  description = "For a private endpoint, the subnets to run in. They need a NAT gateway or endpoints for the AWS APIs."
  type        = list(string)
  default     = []
}

variable "security_group_ids" {
  description = "With subnet_ids, security groups that may reach the cluster's endpoint on port 443."
  type        = list(string)
  default     = []
}

variable "parameters" {
  description = "The template's other parameters, such as { MaxGroups = 3 }."
  type        = map(string)
  default     = {}

  validation {
    condition     = length(setintersection(keys(var.parameters), ["ClusterName", "SubnetIds", "SecurityGroupIds"])) == 0
    error_message = "Set ClusterName, SubnetIds and SecurityGroupIds with the variables of those names."
  }
}

variable "tags" {
  description = "Tags for the bucket, the stack and its resources."
  type        = map(string)
  default     = {}
}

variable "archive_directory" {
  description = "Where noderoll-stack.tar.gz was unpacked. By default, the directory that holds this module."
  type        = string
  default     = null
}
