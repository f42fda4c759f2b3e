# A cluster of terraform-aws-modules/eks whose self-managed nodes noderoll rotates.

terraform {
  required_providers {
    aws = {
      source  = "hashicorp/aws"
      version = ">= 6.28"
    }
  }
}

provider "aws" {
  # This tag claims a group during a rotation, and an apply would remove it.
  ignore_tags {
    keys = ["noderoll.io/rotation"]
  }
}

module "eks" {
  source  = "terraform-aws-modules/eks/aws"
  version = "~> 21.19"

  name               = var.cluster_name
  kubernetes_version = var.kubernetes_version
  vpc_id             = var.vpc_id
  subnet_ids         = var.private_subnet_ids

  enable_cluster_creator_admin_permissions = true

  addons = {
    coredns    = {}
    kube-proxy = {}
    vpc-cni    = { before_compute = true }
  }

  self_managed_node_groups = {
    workers = {
      ami_type      = "AL2023_x86_64_STANDARD"
      instance_type = "m7i.large"
      min_size      = 3
      desired_size  = 3

      # Leave room for maxSurge above the largest size. Without it noderoll raises the maximum for a while, and an
      # apply in that time would lower it again.
      max_size = 30

      # Off. Left out or null, the module starts a refresh on every new image, and no rotation starts beside one.
      instance_refresh = {}

      # The module cannot ignore this attribute, so an apply would resume AZRebalance in the middle of a rotation.
      suspended_processes = ["AZRebalance"]

      # Enrol the group here and not with noderoll enroll, whose tag the next apply would remove.
      autoscaling_group_tags = { "noderoll.io/policy" = "default" }
    }
  }
}

# Holds any termination until the node is drained. The module's initial_lifecycle_hooks reach only a new group.
resource "aws_autoscaling_lifecycle_hook" "noderoll" {
  name                   = "noderoll"
  autoscaling_group_name = module.eks.self_managed_node_groups["workers"].autoscaling_group_name
  lifecycle_transition   = "autoscaling:EC2_INSTANCE_TERMINATING"
  heartbeat_timeout      = 1800
  default_result         = "CONTINUE"

  # Destroying in this order leaves no hook without a stack to complete it.
  depends_on = [module.noderoll]
}

# Unpack noderoll-stack.tar.gz beside this file. After the first apply, run: noderoll rbac | kubectl apply -f -
module "noderoll" {
  source = "./noderoll-stack/terraform"

  cluster_name = module.eks.cluster_name

  # The module's endpoint is private by default.
  subnet_ids         = var.private_subnet_ids
  security_group_ids = [module.eks.cluster_primary_security_group_id]
}
