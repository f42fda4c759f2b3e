# Deploys noderoll's CloudFormation stack from the unpacked archive noderoll-stack.tar.gz, as sam deploy would.

terraform {
  required_version = ">= 1.5"

  required_providers {
    aws = {
      source  = "hashicorp/aws"
      version = ">= 5.0"
    }
  }
}

locals {
  directory = coalesce(var.archive_directory, "${path.module}/..")
  template  = file("${local.directory}/template.yaml")

  # A line of the template that names a file of the archive.
  reference = "(?m)^( +(?:CodeUri|DefinitionUri): )(\\S+)$"
  files     = toset([for match in regexall(local.reference, local.template) : match[1]])
  locations = {
    for name, object in aws_s3_object.file :
    name => jsonencode({ Bucket = object.bucket, Key = object.key, Version = object.version_id })
  }
  packaged = join("\n", [
    for line in split("\n", local.template) :
    try("${regex(local.reference, line)[0]}${local.locations[regex(local.reference, line)[1]]}", line)
  ])
}

resource "aws_s3_bucket" "files" {
  bucket_prefix = "noderoll-"
  tags          = var.tags

  # The bucket holds nothing but copies of the archive's files.
  force_destroy = true
}

# CloudFormation needs the former files to roll an update back, so an upgrade adds versions and deletes nothing.
resource "aws_s3_bucket_versioning" "files" {
  bucket = aws_s3_bucket.files.id

  versioning_configuration {
    status = "Enabled"
  }
}

resource "aws_s3_object" "file" {
  for_each = local.files

  bucket      = aws_s3_bucket_versioning.files.bucket
  key         = each.key
  source      = "${local.directory}/${each.key}"
  source_hash = filesha256("${local.directory}/${each.key}")
}

resource "aws_s3_object" "template" {
  bucket  = aws_s3_bucket_versioning.files.bucket
  key     = "template.yaml"
  content = local.packaged
}

resource "aws_cloudformation_stack" "noderoll" {
  name         = var.name
  template_url = "https://${aws_s3_bucket.files.bucket_regional_domain_name}/template.yaml?versionId=${aws_s3_object.template.version_id}"
  capabilities = ["CAPABILITY_IAM", "CAPABILITY_AUTO_EXPAND"]
  tags         = var.tags

  parameters = merge(var.parameters, {
    ClusterName      = var.cluster_name
    SubnetIds        = join(",", var.subnet_ids)
    SecurityGroupIds = join(",", var.security_group_ids)
  })

  # Lambda can take 20 minutes to release its network interfaces.
  timeouts {
    update = "60m"
    delete = "60m"
  }

  lifecycle {
    precondition {
      condition     = length(var.subnet_ids) == 0 || length(var.security_group_ids) > 0
      error_message = "subnet_ids needs security_group_ids too, such as the cluster's own security group."
    }

    precondition {
      condition     = alltrue([for name in keys(var.parameters) : length(regexall("(?m)^  ${name}:\n    Type: (String|Number)$", local.template)) > 0])
      error_message = "parameters has a key that is not a parameter of the template."
    }
  }
}
