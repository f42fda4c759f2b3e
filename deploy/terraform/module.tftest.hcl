# make lint runs these on the archive's layout, with the provider's schema and no AWS.

mock_provider "aws" {
  mock_resource "aws_s3_bucket" {
    defaults = { id = "files", bucket_regional_domain_name = "files.s3.us-east-1.amazonaws.com" }
  }

  mock_resource "aws_s3_object" {
    defaults = { version_id = "v1" }
  }
}

variables {
  cluster_name = "prod"
}

run "every_file_is_uploaded_and_named_by_version" {
  variables {
    subnet_ids         = ["subnet-1", "subnet-2"]
    security_group_ids = ["sg-1"]
    parameters         = { MaxGroups = 3 }
  }

  assert {
    condition     = toset(keys(aws_s3_object.file)) == fileset("..", "{functions,statemachine}/*")
    error_message = "The uploads are not the archive's files."
  }

  assert {
    condition = (
      length(regexall("Uri: [^{]", aws_s3_object.template.content)) == 0 &&
      strcontains(aws_s3_object.template.content, "CodeUri: {\"Bucket\":\"files\",\"Key\":\"functions/drain.zip\",\"Version\":\"v1\"}\n")
    )
    error_message = "The template still names a local file."
  }

  assert {
    condition = aws_cloudformation_stack.noderoll.parameters == tomap({
      ClusterName = "prod", SubnetIds = "subnet-1,subnet-2", SecurityGroupIds = "sg-1", MaxGroups = "3"
    })
    error_message = "The parameters are wrong."
  }
}

run "subnets_need_security_groups" {
  command = plan

  variables {
    subnet_ids = ["subnet-1"]
  }

  expect_failures = [aws_cloudformation_stack.noderoll]
}

run "a_misspelt_parameter_is_refused" {
  command = plan

  variables {
    parameters = { MaxGroup = 3 }
  }

  expect_failures = [aws_cloudformation_stack.noderoll]
}
