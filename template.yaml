AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: noderoll replaces the outdated EC2 nodes of one Kubernetes cluster.

Parameters:
  ClusterName:
    Type: String
    Description: The cluster's name, as in its groups' tag kubernetes.io/cluster/NAME.
    AllowedPattern: "[0-9A-Za-z][0-9A-Za-z._-]{0,99}"
  FormerClusterName:
    Type: String
    Description: Only to move this stack to another ClusterName on purpose, the name that it has now.
    Default: ""
  KubeconfigSecretArn:
    Type: String
    Description: For a cluster that is not EKS, the ARN of a Secrets Manager secret that holds a kubeconfig.
    Default: ""
  ImageParameters:
    Type: String
    Description: Your own parameters that launch templates name in resolve:ssm:, or policies follow, as a pattern without the leading slash.
    Default: images/*
  HookFunctions:
    Type: String
    Description: The names of the Lambda functions that policies may call as hooks, as a pattern.
    Default: noderoll-hook-*
  MaxGroups:
    Type: Number
    Description: How many groups may be rotated at once, or 0 for no limit.
    Default: 0
    MinValue: 0
  MaxExtraInstances:
    Type: Number
    Description: The most extra instances that all rotations may run together, or 0 for the sum of the groups' own surges.
    Default: 0
    MinValue: 0
  FollowImages:
    Type: String
    Description: Let policies publish newer images to launch templates tagged noderoll.io/cluster=NAME.
    Default: "false"
    AllowedValues: ["true", "false"]
  Notifications:
    Type: String
    Description: Send alerts to the stack's SNS topic, events to EventBridge, and Kubernetes Events to nodes.
    Default: "true"
    AllowedValues: ["true", "false"]
  Monitoring:
    Type: String
    Description: Add metrics, five alarms and a dashboard, which cost more than the rest of an idle stack.
    Default: "true"
    AllowedValues: ["true", "false"]
  OverdueDays:
    Type: Number
    Description: With Monitoring, how long a group may stay outdated before an alarm fires.
    Default: 7
    MinValue: 1
  SubnetIds:
    Type: CommaDelimitedList
    Description: For a private endpoint, the subnets to run in. They need a NAT gateway or endpoints for the AWS APIs.
    Default: ""
  SecurityGroupIds:
    Type: CommaDelimitedList
    Description: With SubnetIds, security groups that may reach the cluster's endpoint on port 443.
    Default: ""
  PermissionsBoundaryArn:
    Type: String
    Description: A permissions boundary for every role of the stack.
    Default: ""
  LogRetentionDays:
    Type: Number
    Description: How long logs are kept.
    Default: 90
    AllowedValues: [1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1096, 1827, 2192, 2557, 2922, 3288, 3653]

Rules:
  SubnetsNeedSecurityGroups:
    RuleCondition: !Not [!Contains [!Ref SubnetIds, ""]]
    Assertions:
      - Assert: !Not [!Contains [!Ref SecurityGroupIds, ""]]
        AssertDescription: SubnetIds needs SecurityGroupIds too, such as the cluster's own security group.

Conditions:
  IsEks: !Equals [!Ref KubeconfigSecretArn, ""]
  FollowsImages: !Equals [!Ref FollowImages, "true"]
  Notifies: !Equals [!Ref Notifications, "true"]
  Monitors: !Equals [!Ref Monitoring, "true"]
  InVpc: !Not [!Equals [!Join ["", !Ref SubnetIds], ""]]
  HasBoundary: !Not [!Equals [!Ref PermissionsBoundaryArn, ""]]

Globals:
  Function:
    Runtime: provided.al2023
    Handler: bootstrap
    Architectures: [arm64]
    MemorySize: 512
    # The lease on a group outlasts this: see steps.HandlerTimeout.
    Timeout: 300
    PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
    VpcConfig: !If
      - InVpc
      - {SubnetIds: !Ref SubnetIds, SecurityGroupIds: !Ref SecurityGroupIds}
      - !Ref AWS::NoValue
    LoggingConfig:
      LogGroup: !Ref Logs
    Environment:
      Variables:
        # Makes Go collect garbage before the function runs out of memory, as a survey of 150,000 pods could.
        GOMEMLIMIT: 400MiB
        NODEROLL_STACK: !Ref AWS::StackName
        NODEROLL_CLUSTER: !Ref ClusterName
        NODEROLL_KUBECONFIG_SECRET: !Ref KubeconfigSecretArn
        NODEROLL_MAX_GROUPS: !Ref MaxGroups
        NODEROLL_MAX_EXTRA_INSTANCES: !Ref MaxExtraInstances
        NODEROLL_FOLLOW_IMAGES: !Ref FollowImages
        NODEROLL_METRICS: !Ref Monitoring
        NODEROLL_TOPIC: !If [Notifies, !Ref Alerts, ""]
        # Built from the names: a reference would form a cycle with the functions.
        NODEROLL_STATE_MACHINE: !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:${AWS::StackName}-rotation
        NODEROLL_EVACUATION_MACHINE: !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:${AWS::StackName}-evacuation
        NODEROLL_SWEEP_MACHINE: !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:${AWS::StackName}-sweep

Resources:
  # Fails an update that changes ClusterName. The policies that name the cluster wait for this, and the functions and
  # access entries wait for those, so the stack goes on serving its cluster meanwhile.
  SameCluster:
    Type: Custom::SameCluster
    Properties:
      ServiceToken: !GetAtt Guard.Arn
      ServiceTimeout: 300
      ClusterName: !Ref ClusterName
      FormerClusterName: !Ref FormerClusterName

  State:
    Type: AWS::DynamoDB::Table
    Properties:
      TableName: !Sub ${AWS::StackName}-state
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - {AttributeName: pk, AttributeType: S}
        - {AttributeName: sk, AttributeType: S}
      KeySchema:
        - {AttributeName: pk, KeyType: HASH}
        - {AttributeName: sk, KeyType: RANGE}
      TimeToLiveSpecification: {AttributeName: expires, Enabled: true}
      PointInTimeRecoverySpecification: {PointInTimeRecoveryEnabled: true}

  Logs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /noderoll/${AWS::StackName}
      RetentionInDays: !Ref LogRetentionDays

  Alerts:
    Type: AWS::SNS::Topic
    Properties:
      TopicName: !Sub ${AWS::StackName}-alerts

  DeadLetters:
    Type: AWS::SQS::Queue
    Properties:
      MessageRetentionPeriod: 1209600
      SqsManagedSseEnabled: true

  DeadLettersPolicy:
    Type: AWS::SQS::QueuePolicy
    Properties:
      Queues: [!Ref DeadLetters]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: events.amazonaws.com}
            Action: sqs:SendMessage
            Resource: !GetAtt DeadLetters.Arn
            Condition:
              ArnLike:
                aws:SourceArn: !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:rule/*

  Rotation:
    Type: AWS::Serverless::StateMachine
    Properties:
      Name: !Sub ${AWS::StackName}-rotation
      DefinitionUri: statemachine/rotation.asl.json
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      DefinitionSubstitutions:
        TriggerArn: !GetAtt Trigger.Arn
        DiscoverArn: !GetAtt Discover.Arn
        SelectBatchArn: !GetAtt SelectBatch.Arn
        StandbyArn: !GetAtt Standby.Arn
        CheckReadyArn: !GetAtt CheckReady.Arn
        DrainArn: !GetAtt Drain.Arn
        TerminateArn: !GetAtt Terminate.Arn
        FinishArn: !GetAtt Finish.Arn
      Policies:
        - Statement:
            - Effect: Allow
              Action: lambda:InvokeFunction
              Resource:
                - !GetAtt Trigger.Arn
                - !GetAtt Discover.Arn
                - !GetAtt SelectBatch.Arn
                - !GetAtt Standby.Arn
                - !GetAtt CheckReady.Arn
                - !GetAtt Drain.Arn
                - !GetAtt Terminate.Arn
                - !GetAtt Finish.Arn

  Evacuation:
    Type: AWS::Serverless::StateMachine
    Properties:
      Name: !Sub ${AWS::StackName}-evacuation
      DefinitionUri: statemachine/evacuation.asl.json
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      DefinitionSubstitutions:
        EvacuateArn: !GetAtt Evacuate.Arn
      Policies:
        - Statement:
            - Effect: Allow
              Action: lambda:InvokeFunction
              Resource: !GetAtt Evacuate.Arn

  LaterSweep:
    Type: AWS::Serverless::StateMachine
    Properties:
      Name: !Sub ${AWS::StackName}-sweep
      DefinitionUri: statemachine/sweep.asl.json
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      DefinitionSubstitutions:
        TriggerArn: !GetAtt Trigger.Arn
      Policies:
        - Statement:
            - Effect: Allow
              Action: lambda:InvokeFunction
              Resource: !GetAtt Trigger.Arn

  Trigger:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: !Sub ${AWS::StackName}-trigger
      Description: Takes requests and events, sweeps, and starts, resumes and controls rotations.
      CodeUri: build/lambda/trigger/
      DeadLetterQueue: {Type: SQS, TargetArn: !GetAtt DeadLetters.Arn}
      # The schedule is what noderoll relies on. The rules only make it look sooner, except for the three with a
      # dead-letter queue, whose news no sweep can read.
      Events:
        Sweep:
          Type: Schedule
          Properties:
            Schedule: rate(10 minutes)
            Input: '{"action": "sweep"}'
        Request:
          Type: EventBridgeRule
          Properties:
            DeadLetterConfig: {Arn: !GetAtt DeadLetters.Arn}
            Pattern:
              source: [noderoll.request]
              detail-type: [Rotation Request]
              detail:
                cluster: [!Ref ClusterName]
        Retirement:
          Type: EventBridgeRule
          Properties:
            Pattern:
              source: [aws.health]
              detail-type: [AWS Health Event]
              detail:
                service: [EC2]
                eventTypeCategory: [scheduledChange]
        Rebalance:
          Type: EventBridgeRule
          Properties:
            DeadLetterConfig: {Arn: !GetAtt DeadLetters.Arn}
            Pattern:
              source: [aws.ec2]
              detail-type: [EC2 Instance Rebalance Recommendation]
        Spot:
          Type: EventBridgeRule
          Properties:
            DeadLetterConfig: {Arn: !GetAtt DeadLetters.Arn}
            Pattern:
              source: [aws.ec2]
              detail-type: [EC2 Spot Instance Interruption Warning]
        Hook:
          Type: EventBridgeRule
          Properties:
            Pattern:
              source: [aws.autoscaling]
              detail-type: [EC2 Instance-terminate Lifecycle Action]
              detail:
                LifecycleHookName: [noderoll]
        Parameter:
          Type: EventBridgeRule
          Properties:
            Pattern:
              source: [aws.ssm]
              detail-type: [Parameter Store Change]
              detail:
                name:
                  - prefix: /noderoll/policies/
                  - wildcard: !Sub /${ImageParameters}
        Image:
          Type: EventBridgeRule
          Properties:
            Pattern:
              source: [aws.ec2]
              detail-type: [EC2 AMI State Change]
              detail:
                State: [available]
        ImageBuilder:
          Type: EventBridgeRule
          Properties:
            Pattern:
              source: [aws.imagebuilder]
              detail-type: [EC2 Image Builder Image State Change]
              detail:
                state:
                  status: [AVAILABLE]
        Template:
          Type: EventBridgeRule
          Properties:
            Pattern:
              source: [aws.ec2]
              detail-type: [AWS API Call via CloudTrail]
              detail:
                eventName: [CreateLaunchTemplateVersion, ModifyLaunchTemplate]
                errorCode: [{exists: false}]
        Group:
          Type: EventBridgeRule
          Properties:
            Pattern:
              source: [aws.autoscaling]
              detail-type: [AWS API Call via CloudTrail]
              detail:
                eventName: [UpdateAutoScalingGroup, CreateOrUpdateTags]
                errorCode: [{exists: false}]
        RotationEnded:
          Type: EventBridgeRule
          Properties:
            Pattern:
              source: [aws.states]
              detail-type: [Step Functions Execution Status Change]
              detail:
                status: [SUCCEEDED, FAILED, TIMED_OUT, ABORTED]
                stateMachineArn:
                  - !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:${AWS::StackName}-rotation
        EvacuationDied:
          Type: EventBridgeRule
          Properties:
            Pattern:
              source: [aws.states]
              detail-type: [Step Functions Execution Status Change]
              detail:
                status: [FAILED, TIMED_OUT, ABORTED]
                stateMachineArn:
                  - !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:${AWS::StackName}-evacuation
      Policies:
        - !Ref BasePolicy
        - !Ref TargetPolicy
        - !Ref TargetHealthPolicy
        - !Ref WakePolicy
        - !If [FollowsImages, !Ref FollowPolicy, !Ref AWS::NoValue]
        - Statement:
            - Effect: Allow
              Action: states:StartExecution
              Resource:
                - !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:${AWS::StackName}-rotation
                - !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:${AWS::StackName}-sweep
            - Effect: Allow
              Action: states:DescribeExecution
              Resource: !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:execution:${AWS::StackName}-rotation:*
            - Effect: Allow
              Action: ssm:GetParameter
              Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/noderoll/policies/*
            - Effect: Allow
              Action:
                - autoscaling:DescribeInstanceRefreshes
                - autoscaling:DescribeLifecycleHooks
                - cloudwatch:DescribeAlarms
                - ec2:DescribeImages
                - ec2:DescribeInstanceStatus
                - elasticloadbalancing:DescribeLoadBalancerAttributes
                - elasticloadbalancing:DescribeLoadBalancers
                - elasticloadbalancing:DescribeTargetGroupAttributes
                - elasticloadbalancing:DescribeTargetGroups
              Resource: "*"
            # For the probes of doctor and plan.
            - Effect: Allow
              Action: lambda:InvokeFunction
              Resource:
                - !GetAtt Discover.Arn
                - !GetAtt SelectBatch.Arn
                - !GetAtt Standby.Arn
                - !GetAtt CheckReady.Arn
                - !GetAtt Drain.Arn
                - !GetAtt Terminate.Arn
                - !GetAtt Finish.Arn
                - !GetAtt Evacuate.Arn

  Discover:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: !Sub ${AWS::StackName}-discover
      Description: Reads the group and the cluster, and says which steps have work.
      CodeUri: build/lambda/discover/
      Policies:
        - !Ref BasePolicy
        - !Ref TargetPolicy
        - !Ref TargetHealthPolicy
        - Statement:
            - Effect: Allow
              Action: cloudwatch:DescribeAlarms
              Resource: "*"

  SelectBatch:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: !Sub ${AWS::StackName}-select-batch
      Description: Fills the free places with outdated nodes.
      CodeUri: build/lambda/select-batch/
      Policies:
        - !Ref BasePolicy
        - !Ref TargetPolicy
        - !Ref TargetHealthPolicy
        - Statement:
            - Effect: Allow
              Action:
                - autoscaling:DescribeInstanceRefreshes
                - elasticloadbalancing:DescribeLoadBalancers
                - elasticloadbalancing:DescribeTargetGroups
              Resource: "*"

  Standby:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: !Sub ${AWS::StackName}-standby
      Description: Parks instances so that their replacements launch, and puts them back.
      CodeUri: build/lambda/standby/
      Policies:
        - !Ref BasePolicy
        - !Ref TargetPolicy
        - !Ref TargetHealthPolicy
        - !Ref StandbyPolicy

  CheckReady:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: !Sub ${AWS::StackName}-check-ready
      Description: Clears a node to go once it has a usable replacement of its own.
      CodeUri: build/lambda/check-ready/
      Policies:
        - !Ref BasePolicy
        - !Ref TargetPolicy
        - !Ref TargetHealthPolicy

  Drain:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: !Sub ${AWS::StackName}-drain
      Description: Cordons nodes and evicts their pods.
      CodeUri: build/lambda/drain/
      Policies:
        - !Ref BasePolicy
        - !Ref TargetPolicy
        - !Ref TargetHealthPolicy
        - !Ref HookPolicy

  Terminate:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: !Sub ${AWS::StackName}-terminate
      Description: Terminates instances that are cordoned and empty.
      CodeUri: build/lambda/terminate/
      Policies:
        - !Ref BasePolicy
        - !Ref TargetPolicy
        - !Ref TargetHealthPolicy
        - !Ref HookPolicy
        - !Ref TerminatePolicy

  Finish:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: !Sub ${AWS::StackName}-finish
      Description: Removes every trace and records the outcome.
      CodeUri: build/lambda/finish/
      Policies:
        - !Ref BasePolicy
        - !Ref TargetPolicy
        - !Ref FinishPolicy

  Evacuate:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: !Sub ${AWS::StackName}-evacuate
      Description: Drains instances that a lifecycle hook holds or that have had a Spot notice.
      CodeUri: build/lambda/evacuate/
      # In a VPC a function goes Inactive after 14 idle days, and waking it can outlast a Spot notice.
      Events:
        KeepActive:
          Type: Schedule
          Properties:
            Schedule: rate(1 day)
            Input: '{"probe": {}}'
            State: !If [InVpc, ENABLED, DISABLED]
      Policies:
        - !Ref BasePolicy
        - !Ref WakePolicy
        - !Ref EvacuatePolicy

  RunScript:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: !Sub ${AWS::StackName}-run-script
      Description: Runs the shell scripts of policy hooks, with none of noderoll's permissions.
      CodeUri: build/lambda/run-script/
      MemorySize: 128
      # SAM would give a role of its own making the right to manage network interfaces.
      Role: !GetAtt ScriptRole.Arn
      VpcConfig: !Ref AWS::NoValue

  Guard:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: !Sub ${AWS::StackName}-guard
      Description: Keeps a deployment for another cluster from taking this stack over.
      CodeUri: build/lambda/guard/
      MemorySize: 128
      Role: !GetAtt ScriptRole.Arn
      # It answers CloudFormation through S3, to which a VPC may have no route.
      VpcConfig: !Ref AWS::NoValue

  ScriptRole:
    Type: AWS::IAM::Role
    Properties:
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: sts:AssumeRole}
      ManagedPolicyArns:
        - !Sub arn:${AWS::Partition}:iam::aws:policy/service-role/AWSLambdaBasicExecutionRole

  TargetPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Read what instances run and what groups launch.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          # Describe calls take no resource.
          - Effect: Allow
            Action:
              - autoscaling:DescribeLaunchConfigurations
              - autoscaling:DescribeWarmPool
              - ec2:DescribeInstances
              - ec2:DescribeLaunchTemplates
              - ec2:DescribeLaunchTemplateVersions
            Resource: "*"
          # EC2 resolves a template's resolve:ssm: image with the caller's permissions.
          - Effect: Allow
            Action: ssm:GetParameters
            Resource:
              - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}::parameter/aws/service/*
              - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/${ImageParameters}

  BasePolicy:
    Type: AWS::IAM::ManagedPolicy
    DependsOn: SameCluster
    Properties:
      Description: Read groups, reach the cluster, keep state and tell people.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action:
              - autoscaling:DescribeAutoScalingGroups
              - autoscaling:DescribeScalingActivities
            Resource: "*"
          # SAM grants these for Lambda's own use in a VPC. The functions' code has no need of them.
          - Effect: Deny
            Action: ["ec2:*NetworkInterface*", "ec2:*PrivateIpAddresses"]
            Resource: "*"
            Condition:
              "Null": {lambda:SourceFunctionArn: "false"}
          - Effect: Allow
            Action: sns:Publish
            Resource: !Ref Alerts
          - Effect: Allow
            Action: events:PutEvents
            Resource: !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:event-bus/default
            Condition:
              ForAllValues:StringEquals: {events:source: noderoll}
          - Effect: Allow
            Action:
              - dynamodb:GetItem
              - dynamodb:PutItem
              - dynamodb:Query
            Resource: !GetAtt State.Arn
          - !If
            - IsEks
            - Effect: Allow
              Action: eks:DescribeCluster
              Resource: !Sub arn:${AWS::Partition}:eks:${AWS::Region}:${AWS::AccountId}:cluster/${ClusterName}
            - Effect: Allow
              Action: secretsmanager:GetSecretValue
              Resource: !Ref KubeconfigSecretArn

  WakePolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Start the evacuation state machine.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: states:StartExecution
            Resource: !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:${AWS::StackName}-evacuation

  FollowPolicy:
    Type: AWS::IAM::ManagedPolicy
    DependsOn: SameCluster
    Condition: FollowsImages
    Properties:
      Description: Publish images to the launch templates that are tagged for this cluster.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: ssm:GetParameter
            Resource:
              - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}::parameter/aws/service/*
              - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/${ImageParameters}
          - Effect: Allow
            Action:
              - ec2:CreateLaunchTemplateVersion
              - ec2:ModifyLaunchTemplate
            Resource: !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:launch-template/*
            Condition:
              StringEquals:
                aws:ResourceTag/noderoll.io/cluster: !Ref ClusterName

  TargetHealthPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Read which instances a load balancer sends to.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action:
              - elasticloadbalancing:DescribeInstanceHealth
              - elasticloadbalancing:DescribeTargetHealth
            Resource: "*"

  HookPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Call the hooks that policies name.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: lambda:InvokeFunction
            Resource:
              - !GetAtt RunScript.Arn
              - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${HookFunctions}

  # Writes reach only groups that are enrolled and carry this cluster's tag. These documents are text because the
  # cluster's name is part of a condition key, where CloudFormation substitutes nothing.
  StandbyPolicy:
    Type: AWS::IAM::ManagedPolicy
    DependsOn: SameCluster
    Properties:
      Description: Park instances of enrolled groups and put them back.
      PolicyDocument: !Sub |
        {
          "Version": "2012-10-17",
          "Statement": [
            {
              "Effect": "Allow",
              "Action": [
                "autoscaling:EnterStandby",
                "autoscaling:ExitStandby",
                "autoscaling:LaunchInstances",
                "autoscaling:PutWarmPool",
                "autoscaling:ResumeProcesses",
                "autoscaling:SetDesiredCapacity",
                "autoscaling:SuspendProcesses",
                "autoscaling:UpdateAutoScalingGroup"
              ],
              "Resource": "arn:${AWS::Partition}:autoscaling:${AWS::Region}:${AWS::AccountId}:autoScalingGroup:*",
              "Condition": {
                "Null": {
                  "aws:ResourceTag/noderoll.io/policy": "false",
                  "aws:ResourceTag/kubernetes.io/cluster/${ClusterName}": "false"
                }
              }
            },
            {
              "Effect": "Allow",
              "Action": [
                "autoscaling:CreateOrUpdateTags"
              ],
              "Resource": "arn:${AWS::Partition}:autoscaling:${AWS::Region}:${AWS::AccountId}:autoScalingGroup:*",
              "Condition": {
                "Null": {
                  "aws:ResourceTag/noderoll.io/policy": "false",
                  "aws:ResourceTag/kubernetes.io/cluster/${ClusterName}": "false"
                },
                "ForAllValues:StringEquals": {"aws:TagKeys": ["noderoll.io/rotation"]}
              }
            },
            {
              "Sid": "RequiredByLaunchInstances",
              "Effect": "Allow",
              "Action": [
                "ec2:CreateFleet"
              ],
              "Resource": "*",
              "Condition": {"Bool": {"aws:ViaAWSService": "true"}}
            }
          ]
        }

  TerminatePolicy:
    Type: AWS::IAM::ManagedPolicy
    DependsOn: SameCluster
    Properties:
      Description: Terminate instances of enrolled groups.
      PolicyDocument: !Sub |
        {
          "Version": "2012-10-17",
          "Statement": [
            {
              "Effect": "Allow",
              "Action": [
                "autoscaling:TerminateInstanceInAutoScalingGroup"
              ],
              "Resource": "arn:${AWS::Partition}:autoscaling:${AWS::Region}:${AWS::AccountId}:autoScalingGroup:*",
              "Condition": {
                "Null": {
                  "aws:ResourceTag/noderoll.io/policy": "false",
                  "aws:ResourceTag/kubernetes.io/cluster/${ClusterName}": "false"
                }
              }
            }
          ]
        }

  FinishPolicy:
    Type: AWS::IAM::ManagedPolicy
    DependsOn: SameCluster
    Properties:
      Description: Undo what a rotation changed on an enrolled group.
      PolicyDocument: !Sub |
        {
          "Version": "2012-10-17",
          "Statement": [
            {
              "Effect": "Allow",
              "Action": [
                "autoscaling:PutWarmPool",
                "autoscaling:ResumeProcesses",
                "autoscaling:UpdateAutoScalingGroup"
              ],
              "Resource": "arn:${AWS::Partition}:autoscaling:${AWS::Region}:${AWS::AccountId}:autoScalingGroup:*",
              "Condition": {
                "Null": {
                  "aws:ResourceTag/noderoll.io/policy": "false",
                  "aws:ResourceTag/kubernetes.io/cluster/${ClusterName}": "false"
                }
              }
            },
            {
              "Effect": "Allow",
              "Action": [
                "autoscaling:DeleteTags"
              ],
              "Resource": "arn:${AWS::Partition}:autoscaling:${AWS::Region}:${AWS::AccountId}:autoScalingGroup:*",
              "Condition": {
                "Null": {
                  "aws:ResourceTag/noderoll.io/policy": "false",
                  "aws:ResourceTag/kubernetes.io/cluster/${ClusterName}": "false"
                },
                "ForAllValues:StringEquals": {"aws:TagKeys": ["noderoll.io/rotation"]}
              }
            }
          ]
        }

  EvacuatePolicy:
    Type: AWS::IAM::ManagedPolicy
    DependsOn: SameCluster
    Properties:
      Description: Keep and complete the lifecycle hooks of enrolled groups.
      PolicyDocument: !Sub |
        {
          "Version": "2012-10-17",
          "Statement": [
            {"Effect": "Allow", "Action": "autoscaling:DescribeLifecycleHooks", "Resource": "*"},
            {"Effect": "Allow", "Action": "dynamodb:DeleteItem", "Resource": "${State.Arn}"},
            {
              "Effect": "Allow",
              "Action": [
                "autoscaling:CompleteLifecycleAction",
                "autoscaling:RecordLifecycleActionHeartbeat"
              ],
              "Resource": "arn:${AWS::Partition}:autoscaling:${AWS::Region}:${AWS::AccountId}:autoScalingGroup:*",
              "Condition": {
                "Null": {
                  "aws:ResourceTag/noderoll.io/policy": "false",
                  "aws:ResourceTag/kubernetes.io/cluster/${ClusterName}": "false"
                }
              }
            }
          ]
        }

  # EKS access policies cannot grant node patches and evictions alone, so each role joins the group of deploy/rbac.yaml.
  # EKS refuses a role that IAM has yet to spread. Each entry waits for its function, which Lambda creates only once it
  # can assume the role.
  TriggerAccess:
    Type: AWS::EKS::AccessEntry
    DependsOn: Trigger
    Condition: IsEks
    Properties:
      ClusterName: !Ref ClusterName
      PrincipalArn: !GetAtt TriggerRole.Arn
      KubernetesGroups: [noderoll]

  DiscoverAccess:
    Type: AWS::EKS::AccessEntry
    DependsOn: Discover
    Condition: IsEks
    Properties:
      ClusterName: !Ref ClusterName
      PrincipalArn: !GetAtt DiscoverRole.Arn
      KubernetesGroups: [noderoll]

  SelectBatchAccess:
    Type: AWS::EKS::AccessEntry
    DependsOn: SelectBatch
    Condition: IsEks
    Properties:
      ClusterName: !Ref ClusterName
      PrincipalArn: !GetAtt SelectBatchRole.Arn
      KubernetesGroups: [noderoll]

  StandbyAccess:
    Type: AWS::EKS::AccessEntry
    DependsOn: Standby
    Condition: IsEks
    Properties:
      ClusterName: !Ref ClusterName
      PrincipalArn: !GetAtt StandbyRole.Arn
      KubernetesGroups: [noderoll]

  CheckReadyAccess:
    Type: AWS::EKS::AccessEntry
    DependsOn: CheckReady
    Condition: IsEks
    Properties:
      ClusterName: !Ref ClusterName
      PrincipalArn: !GetAtt CheckReadyRole.Arn
      KubernetesGroups: [noderoll]

  DrainAccess:
    Type: AWS::EKS::AccessEntry
    DependsOn: Drain
    Condition: IsEks
    Properties:
      ClusterName: !Ref ClusterName
      PrincipalArn: !GetAtt DrainRole.Arn
      KubernetesGroups: [noderoll]

  TerminateAccess:
    Type: AWS::EKS::AccessEntry
    DependsOn: Terminate
    Condition: IsEks
    Properties:
      ClusterName: !Ref ClusterName
      PrincipalArn: !GetAtt TerminateRole.Arn
      KubernetesGroups: [noderoll]

  FinishAccess:
    Type: AWS::EKS::AccessEntry
    DependsOn: Finish
    Condition: IsEks
    Properties:
      ClusterName: !Ref ClusterName
      PrincipalArn: !GetAtt FinishRole.Arn
      KubernetesGroups: [noderoll]

  EvacuateAccess:
    Type: AWS::EKS::AccessEntry
    DependsOn: Evacuate
    Condition: IsEks
    Properties:
      ClusterName: !Ref ClusterName
      PrincipalArn: !GetAtt EvacuateRole.Arn
      KubernetesGroups: [noderoll]

  # The functions alert the topic of failures and blocks themselves, so these two alarms have no action.
  FailedAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: Monitors
    Properties:
      AlarmDescription: A rotation failed or was incomplete. Run noderoll history.
      Namespace: noderoll
      MetricName: Failed
      Dimensions: [{Name: Cluster, Value: !Ref ClusterName}]
      Statistic: Maximum
      Period: 1800
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching

  BlockedAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: Monitors
    Properties:
      AlarmDescription: A drain is blocked. Run noderoll status.
      Namespace: noderoll
      MetricName: Blocked
      Dimensions: [{Name: Cluster, Value: !Ref ClusterName}]
      Statistic: Maximum
      Period: 1800
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching

  OverdueAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: Monitors
    Properties:
      AlarmDescription: A group has been outdated for too long. Run noderoll status.
      Namespace: noderoll
      MetricName: OldestOutdatedDays
      Dimensions: [{Name: Cluster, Value: !Ref ClusterName}]
      Statistic: Maximum
      Period: 1800
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: !Ref OverdueDays
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alerts]

  SilentAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: Monitors
    Properties:
      AlarmDescription: No sweep has worked for an hour. Run noderoll doctor.
      Namespace: noderoll
      MetricName: Sweeps
      Dimensions: [{Name: Cluster, Value: !Ref ClusterName}]
      Statistic: Sum
      Period: 1800
      EvaluationPeriods: 2
      ComparisonOperator: LessThanThreshold
      Threshold: 1
      TreatMissingData: breaching
      AlarmActions: [!Ref Alerts]

  DeadLettersAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: Monitors
    Properties:
      AlarmDescription: An event could not be handled. It is in the stack's dead-letter queue.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{Name: QueueName, Value: !GetAtt DeadLetters.QueueName}]
      Statistic: Maximum
      Period: 1800
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alerts]

  Dashboard:
    Type: AWS::CloudWatch::Dashboard
    Condition: Monitors
    Properties:
      DashboardName: !Sub ${AWS::StackName}-${AWS::Region}
      DashboardBody: !Sub |
        {"widgets": [
          {"type": "alarm", "width": 24, "height": 3, "properties": {"title": "Alarms", "alarms": [
            "${FailedAlarm.Arn}", "${BlockedAlarm.Arn}", "${OverdueAlarm.Arn}", "${SilentAlarm.Arn}", "${DeadLettersAlarm.Arn}"]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Outdated", "region": "${AWS::Region}", "stat": "Maximum", "period": 600, "metrics": [
              ["noderoll", "OutdatedNodes", "Cluster", "${ClusterName}"],
              ["noderoll", "OldestOutdatedDays", "Cluster", "${ClusterName}", {"yAxis": "right"}]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Blocked, refused and failed", "region": "${AWS::Region}", "stat": "Maximum", "period": 600, "metrics": [
              ["noderoll", "Blocked", "Cluster", "${ClusterName}"],
              ["noderoll", "RefusedGroups", "Cluster", "${ClusterName}"],
              ["noderoll", "Failed", "Cluster", "${ClusterName}"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Slowest run of each step, in seconds", "region": "${AWS::Region}", "metrics": [
              [{"id": "steps", "expression": "SEARCH('{noderoll,Cluster,Step} Cluster=\"${ClusterName}\"', 'Maximum', 600)"}]]}}
        ]}

Outputs:
  AlertTopic:
    Description: Subscribe to this SNS topic to hear of failures, blocks and approvals.
    Value: !Ref Alerts
  DeadLetterQueue:
    Description: Where events go that could not be handled.
    Value: !Ref DeadLetters
  StateMachine:
    Description: The state machine that runs rotations.
    Value: !Ref Rotation
