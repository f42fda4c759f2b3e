variable "cluster_name" {
  description = "The name of the cluster to create."
  type        = string
}

variable "kubernetes_version" {
  description = "The cluster's version, which also chooses the nodes' image."
  type        = string
  default     = "1.34"
}

variable "vpc_id" {
  description = "The cluster's VPC."
  type        = string
}

variable "private_subnet_ids" {
  description = "Subnets with a route to a NAT gateway, for the nodes and for noderoll's functions."
  type        = list(string)
}
