output "name" {
  description = "The stack's name, for the CLI's --stack."
  value       = aws_cloudformation_stack.noderoll.name
}

output "alert_topic_arn" {
  description = "Subscribe to this SNS topic to hear of failures, blocks and approvals."
  value       = lookup(aws_cloudformation_stack.noderoll.outputs, "AlertTopic", null)
}

output "outputs" {
  description = "Every output of the stack."
  value       = aws_cloudformation_stack.noderoll.outputs
}
