AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: Lockstep - one-time codes, rotating tokens, authenticators and password sync

Parameters:
  AlarmEmail:
    Type: String
    Default: ""
    Description: Address to subscribe to the alarms. Leave it empty to subscribe to the topic yourself.
  RateLimit:
    Type: Number
    Default: 500
    MinValue: 1
    Description: Requests a second that the API admits on each of its routes.
  BurstLimit:
    Type: Number
    Default: 1000
    MinValue: 1
    Description: Requests that the API admits at once on each of its routes.
  SendRateLimit:
    Type: Number
    Default: 50
    MinValue: 1
    Description: Sends a second that the API admits, in place of RateLimit.
  SendBurstLimit:
    Type: Number
    Default: 200
    MinValue: 1
    Description: Sends that the API admits at once, in place of BurstLimit.
  MaxRetries:
    Type: Number
    Default: 3
    MinValue: 0
    MaxValue: 12
    Description: Attempts at a sync task after the first.
  RetryDelaySeconds:
    Type: Number
    Default: 5
    MinValue: 1
    MaxValue: 900
    Description: Wait before the first retry. It grows fourfold each time, up to 15 minutes.
  InFlightTimeoutSeconds:
    Type: Number
    Default: 30
    MinValue: 5
    MaxValue: 50
    Description: Time that a worker has to report on a task.
  MinPasswordLength:
    Type: Number
    Default: 8
    MinValue: 1
    MaxValue: 256
    Description: Fewest characters in a new password.
  AllowCommonPasswords:
    Type: String
    Default: "false"
    AllowedValues: ["false", "true"]
    Description: Accept a new password that is common, one character repeated, the user's ID or the old password.
  WorkerConcurrency:
    Type: Number
    Default: 10
    MinValue: 2
    MaxValue: 1000
    Description: Most workers at once. Each takes up to 10 tasks, and makes 2 calls at a time to a database or directory.
  LogRetentionDays:
    Type: Number
    Default: 90
    AllowedValues: [7, 14, 30, 60, 90, 180, 365, 731, 1827, 3653]
    Description: How long logs are kept. They include the audit log.
  SubnetIds:
    Type: CommaDelimitedList
    Default: ""
    Description: Private subnets from which to reach targets inside a VPC. Leave it empty for none.
  SecurityGroupIds:
    Type: CommaDelimitedList
    Default: ""
    Description: Security groups to use in those subnets.

Conditions:
  HasAlarmEmail: !Not [!Equals [!Ref AlarmEmail, ""]]
  InVpc: !Not [!Equals [!Join ["", !Ref SubnetIds], ""]]

Globals:
  Function:
    # The whole repository, so that `sam build --cached` sees an edit under shared/.
    # Each function's Metadata has make run here, and keeps SAM from copying it all.
    CodeUri: .
    Runtime: provided.al2023
    Handler: bootstrap
    Architectures: [arm64]
    MemorySize: 512
    # API Gateway gives up after 30 s.
    Timeout: 29
    LoggingConfig:
      LogGroup: !Ref FunctionLogs
    Environment:
      Variables:
        LOCKSTEP_STACK: !Ref AWS::StackName
        LOCKSTEP_TABLE: !Ref Table
        LOCKSTEP_KEYRING_SECRET: !Ref Keyring
        LOCKSTEP_QUEUE: !Ref SyncQueue
        LOCKSTEP_MAX_RETRIES: !Ref MaxRetries
        LOCKSTEP_RETRY_DELAY: !Sub ${RetryDelaySeconds}s
        LOCKSTEP_INFLIGHT_TIMEOUT: !Sub ${InFlightTimeoutSeconds}s
        LOCKSTEP_MIN_PASSWORD_LENGTH: !Ref MinPasswordLength
        LOCKSTEP_ALLOW_COMMON_PASSWORDS: !Ref AllowCommonPasswords
        # Empty on AWS. `sam local` can set only variables that are declared.
        AWS_ENDPOINT_URL_DYNAMODB: ""
        AWS_ENDPOINT_URL_SQS: ""
        AWS_ENDPOINT_URL_SECRETS_MANAGER: ""

Resources:
  # State

  Table:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      PointInTimeRecoverySpecification: {PointInTimeRecoveryEnabled: true}
      TimeToLiveSpecification: {AttributeName: ttl, Enabled: true}
      AttributeDefinitions:
        - {AttributeName: pk, AttributeType: S}
        - {AttributeName: sk, AttributeType: S}
        - {AttributeName: dueShard, AttributeType: S}
        - {AttributeName: dueAt, AttributeType: S}
        - {AttributeName: failedShard, AttributeType: S}
        - {AttributeName: failedAt, AttributeType: S}
        - {AttributeName: createdShard, AttributeType: S}
        - {AttributeName: createdAt, AttributeType: S}
      KeySchema:
        - {AttributeName: pk, KeyType: HASH}
        - {AttributeName: sk, KeyType: RANGE}
      GlobalSecondaryIndexes:
        - IndexName: due
          KeySchema:
            - {AttributeName: dueShard, KeyType: HASH}
            - {AttributeName: dueAt, KeyType: RANGE}
          Projection: {ProjectionType: KEYS_ONLY}
        - IndexName: failed
          KeySchema:
            - {AttributeName: failedShard, KeyType: HASH}
            - {AttributeName: failedAt, KeyType: RANGE}
          Projection: {ProjectionType: KEYS_ONLY}
        - IndexName: created
          KeySchema:
            - {AttributeName: createdShard, KeyType: HASH}
            - {AttributeName: createdAt, KeyType: RANGE}
          Projection: {ProjectionType: KEYS_ONLY}

  # Never edit GenerateSecretString. CloudFormation would generate a new keyring,
  # which opens nothing in the table.
  Keyring:
    Type: AWS::SecretsManager::Secret
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      Description: Lockstep's keyring. The table cannot be read without it.
      GenerateSecretString:
        SecretStringTemplate: '{"current": "k1"}'
        GenerateStringKey: k1
        PasswordLength: 64
        ExcludePunctuation: true

  AdminKey:
    Type: AWS::SecretsManager::Secret
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      Description: Lockstep's first admin key. It is read once, when the table is new.
      GenerateSecretString:
        PasswordLength: 52
        ExcludePunctuation: true

  SyncQueue:
    Type: AWS::SQS::Queue
    Properties:
      SqsManagedSseEnabled: true
      # Six times the worker's timeout, as AWS advises.
      VisibilityTimeout: 360
      MessageRetentionPeriod: 345600
      RedrivePolicy:
        deadLetterTargetArn: !GetAtt DeadLetterQueue.Arn
        # Above the worker's maxWaitingReceives, so that a task that only waits leaves no dead letter.
        maxReceiveCount: 20

  DeadLetterQueue:
    Type: AWS::SQS::Queue
    Properties:
      SqsManagedSseEnabled: true
      MessageRetentionPeriod: 1209600

  # The API and its logs

  Api:
    Type: AWS::Serverless::HttpApi
    Properties:
      # No FailOnWarnings: the OpenAPI that SAM generates is not strictly valid. It
      # has operations without responses, and path parameters without a schema.
      DefaultRouteSettings:
        ThrottlingRateLimit: !Ref RateLimit
        ThrottlingBurstLimit: !Ref BurstLimit
      AccessLogSettings:
        DestinationArn: !GetAtt AccessLogs.Arn
        Format: >-
          {"requestId": "$context.requestId", "time": "$context.requestTime", "ip": "$context.identity.sourceIp",
          "method": "$context.httpMethod", "route": "$context.routeKey", "status": "$context.status",
          "ms": "$context.responseLatency", "error": "$context.integrationErrorMessage"}

  AccessLogs:
    Type: AWS::Logs::LogGroup
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      # Under any other prefix, the group takes room in the account's log policy, and
      # a full policy fails the deployment. The group outlives the stack, so the
      # stack's UUID keeps a later stack of the same name from colliding with it.
      LogGroupName: !Sub
        - /aws/vendedlogs/apigateway/${AWS::StackName}-${Uuid}
        - Uuid: !Select [2, !Split ["/", !Ref AWS::StackId]]
      RetentionInDays: !Ref LogRetentionDays

  FunctionLogs:
    Type: AWS::Logs::LogGroup
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      RetentionInDays: !Ref LogRetentionDays

  # Functions. Each has a role of its own, because the roles that SAM generates
  # reach every log group and queue in the account. A partition key starts with
  # its record's kind, which confines each function to its own records. Whoever
  # writes a record may also read it, to check a write whose reply was lost.
  #
  # A role has one statement for each action on the table. ForAllValues refuses a
  # call with several keys, such as a batch, unless one statement lists them all.

  CommonPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: Log
            Effect: Allow
            Action: [logs:CreateLogStream, logs:PutLogEvents]
            Resource: !GetAtt FunctionLogs.Arn
          - Sid: ReadKeyring
            Effect: Allow
            Action: secretsmanager:GetSecretValue
            Resource: !Ref Keyring
          - Sid: ReadKeyCheck
            Effect: Allow
            Action: [dynamodb:GetItem]
            Resource: !GetAtt Table.Arn
            Condition:
              ForAllValues:StringLike:
                dynamodb:LeadingKeys: ["meta#keycheck"]

  VpcPolicy:
    Type: AWS::IAM::ManagedPolicy
    Condition: InVpc
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: LetLambdaJoinTheVpc
            Effect: Allow
            Action:
              - ec2:CreateNetworkInterface
              - ec2:DeleteNetworkInterface
              - ec2:DescribeNetworkInterfaces
              - ec2:DescribeSubnets
              - ec2:AssignPrivateIpAddresses
              - ec2:UnassignPrivateIpAddresses
            Resource: "*"
            # This key is present only in calls from the function's own code.
            Condition:
              "Null": {"lambda:SourceFunctionArn": "true"}

  TokenRefreshFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile, ProjectRootDirectory: functions/token-refresh, ContextPath: ., WorkingDirectory: .}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-token-refresh
      Description: Issues, lists and revokes tokens
      Role: !GetAtt TokenRefreshRole.Arn
      Events:
        Refresh:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: POST, Path: "/v1/tokens/refresh"}
        Revoke:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: POST, Path: "/v1/tokens/revoke"}
        List:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: POST, Path: "/v1/tokens/list"}

  TokenRefreshRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: "sts:AssumeRole", Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns: [!Ref CommonPolicy]
      Policies:
        - PolicyName: token-refresh
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: Read
                Effect: Allow
                Action: dynamodb:GetItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["key#*", "tok#*", "acct#*", "idem#*"]
              - Sid: ReadTogether
                Effect: Allow
                Action: dynamodb:BatchGetItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["tok#*", "acct#*"]
              - Sid: List
                Effect: Allow
                Action: dynamodb:Query
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["tok#*"]
              # A revoke of all is one write to the account's state.
              - Sid: Write
                Effect: Allow
                Action: dynamodb:PutItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["tok#*", "acct#*", "idem#*"]
              # A token must not be tied to a password that has just been replaced.
              - Sid: Depend
                Effect: Allow
                Action: dynamodb:ConditionCheckItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["acct#*"]

  TokenVerifyFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile, ProjectRootDirectory: functions/token-verify, ContextPath: ., WorkingDirectory: .}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-token-verify
      Description: Verifies tokens
      Role: !GetAtt TokenVerifyRole.Arn
      Events:
        Verify:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: POST, Path: "/v1/tokens/verify"}

  TokenVerifyRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: "sts:AssumeRole", Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns: [!Ref CommonPolicy]
      Policies:
        - PolicyName: token-verify
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: Read
                Effect: Allow
                Action: dynamodb:GetItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["key#*", "tok#*", "idem#*"]
              - Sid: ReadTogether
                Effect: Allow
                Action: dynamodb:BatchGetItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["tok#*", "acct#*"]
              - Sid: Write
                Effect: Allow
                Action: dynamodb:PutItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["tok#*", "idem#*"]

  # It stays outside the VPC, so that a provider needs no NAT gateway.
  TokenSendFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile, ProjectRootDirectory: functions/token-send, ContextPath: ., WorkingDirectory: .}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-token-send
      Description: Sends codes and links by e-mail and SMS, and checks senders
      Role: !GetAtt TokenSendRole.Arn
      Environment:
        Variables:
          AWS_ENDPOINT_URL_SESV2: ""
          AWS_ENDPOINT_URL_SNS: ""
      Events:
        Send:
          Type: HttpApi
          Properties:
            ApiId: !Ref Api
            Method: POST
            Path: "/v1/tokens/send"
            # Sends that wait for a hung provider must leave the verifies some of the account's
            # concurrency. Reserving it would fail the deployment in an account with a low quota.
            RouteSettings: {ThrottlingRateLimit: !Ref SendRateLimit, ThrottlingBurstLimit: !Ref SendBurstLimit}
        Check:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: POST, Path: "/v1/senders/{name}/check"}

  TokenSendRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: "sts:AssumeRole", Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns: [!Ref CommonPolicy]
      Policies:
        - PolicyName: token-send
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: Read
                Effect: Allow
                Action: dynamodb:GetItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["key#*", "sender#*", "tok#*", "acct#*", "tally#*", "send#*", "idem#*"]
              - Sid: ReadTogether
                Effect: Allow
                Action: dynamodb:BatchGetItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["tok#*", "acct#*", "tally#*"]
              - Sid: Write
                Effect: Allow
                Action: dynamodb:PutItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["tok#*", "tally#*", "send#*", "idem#*"]
              # As for a refresh. And near a dailyLimit, or once it is lowered, a send depends on all of the day's counts.
              - Sid: Depend
                Effect: Allow
                Action: dynamodb:ConditionCheckItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["acct#*", "tally#*"]
              # SES also judges an identity's default configuration set, so identity/* would not do.
              - Sid: SendEmail
                Effect: Allow
                Action: ses:SendEmail
                Resource: !Sub arn:${AWS::Partition}:ses:${AWS::Region}:${AWS::AccountId}:*
              # A phone number has no ARN. Every topic and every app's endpoint has one.
              - Sid: SendSms
                Effect: Allow
                Action: sns:Publish
                NotResource: !Sub arn:${AWS::Partition}:sns:*:*:*
              - Sid: CheckIdentity
                Effect: Allow
                Action: ses:GetEmailIdentity
                Resource: !Sub arn:${AWS::Partition}:ses:${AWS::Region}:${AWS::AccountId}:identity/*
              # These read the account as a whole. SNS reads its answers from sms-voice, with its caller's rights.
              - Sid: CheckAccount
                Effect: Allow
                Action:
                  - ses:GetAccount
                  - sns:GetSMSSandboxAccountStatus
                  - sns:ListOriginationNumbers
                  - sms-voice:DescribeAccountAttributes
                  - sms-voice:DescribePhoneNumbers
                Resource: "*"

  AuthenticatorFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile, ProjectRootDirectory: functions/authenticator, ContextPath: ., WorkingDirectory: .}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-authenticator
      Description: Enrols and verifies TOTP, HOTP and recovery codes
      Role: !GetAtt AuthenticatorRole.Arn
      Events:
        Authenticators:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: POST, Path: "/v1/authenticators/{operation}"}

  AuthenticatorRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: "sts:AssumeRole", Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns: [!Ref CommonPolicy]
      Policies:
        - PolicyName: authenticator
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: Read
                Effect: Allow
                Action: dynamodb:GetItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["key#*", "auth#*", "acct#*", "idem#*"]
              - Sid: ReadTogether
                Effect: Allow
                Action: dynamodb:BatchGetItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["auth#*", "acct#*"]
              - Sid: Write
                Effect: Allow
                Action: dynamodb:PutItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["auth#*", "idem#*"]
              # An enrolment must not land after an erase.
              - Sid: Depend
                Effect: Allow
                Action: dynamodb:ConditionCheckItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["acct#*"]

  PasswordFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile, ProjectRootDirectory: functions/password, ContextPath: ., WorkingDirectory: .}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-password
      Description: Changes and verifies passwords
      Role: !GetAtt PasswordRole.Arn
      # One whole vCPU for argon2, with room for an imported hash of 256 MiB.
      MemorySize: 1769
      Environment:
        Variables:
          # It stays outside the VPC, and so hands Active Directory's passwords to the worker.
          LOCKSTEP_WORKER_FUNCTION: !Ref SyncWorkerFunction
          AWS_ENDPOINT_URL_LAMBDA: ""
      Events:
        Passwords:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: POST, Path: "/v1/passwords/{operation}"}

  PasswordRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: "sts:AssumeRole", Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns: [!Ref CommonPolicy]
      Policies:
        - PolicyName: password
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: Read
                Effect: Allow
                Action: dynamodb:GetItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["key#*", "target#*", "pwd#*", "guess#*", "task#*", "acct#*", "list#*", "tok#*", "idem#*"]
              - Sid: ReadTogether
                Effect: Allow
                Action: dynamodb:BatchGetItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["guess#*", "acct#*", "target#*"]
              - Sid: List
                Effect: Allow
                Action: dynamodb:Query
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["pwd#*", "tok#*"]
              # A recover spends a code. It and a disable end the tokens.
              - Sid: Write
                Effect: Allow
                Action: dynamodb:PutItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["pwd#*", "guess#*", "task#*", "acct#*", "list#*", "tok#*", "idem#*"]
              - Sid: Delete
                Effect: Allow
                Action: dynamodb:DeleteItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["pwd#*", "list#*"]
              # A login's catch-up must not land after a disable.
              - Sid: Depend
                Effect: Allow
                Action: dynamodb:ConditionCheckItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["acct#*"]
              - Sid: WakeWorker
                Effect: Allow
                Action: sqs:SendMessage
                Resource: !GetAtt SyncQueue.Arn
              - Sid: HandOver
                Effect: Allow
                Action: lambda:InvokeFunction
                Resource: !GetAtt SyncWorkerFunction.Arn

  PasswordSyncFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile, ProjectRootDirectory: functions/password-sync, ContextPath: ., WorkingDirectory: .}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-password-sync
      Description: Takes password changes from sources and peers, and answers the terminals
      Role: !GetAtt PasswordSyncRole.Arn
      Events:
        Deltas:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: POST, Path: "/v1/deltas/{source}"}
        Join:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: POST, Path: "/v1/terminals/{name}/join"}
        Poll:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: POST, Path: "/v1/terminals/{name}/poll"}

  PasswordSyncRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: "sts:AssumeRole", Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns: [!Ref CommonPolicy]
      Policies:
        - PolicyName: password-sync
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: Read
                Effect: Allow
                Action: dynamodb:GetItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["source#*", "term#*", "target#*", "pwd#*", "guess#*", "task#*", "acct#*", "list#*", "msg#*"]
              - Sid: ReadTogether
                Effect: Allow
                Action: dynamodb:BatchGetItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["msg#*", "acct#*", "target#*"]
              - Sid: List
                Effect: Allow
                Action: dynamodb:Query
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["pwd#*"]
              - Sid: Write
                Effect: Allow
                Action: dynamodb:PutItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["term#*", "pwd#*", "guess#*", "task#*", "acct#*", "list#*", "msg#*"]
              # A delta can take a user off the lists of those who are disabled or out of sync.
              - Sid: Delete
                Effect: Allow
                Action: dynamodb:DeleteItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["list#*"]
              # A terminal's change must not land after its deletion, or after a disable.
              - Sid: Depend
                Effect: Allow
                Action: dynamodb:ConditionCheckItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["term#all", "acct#*"]
              - Sid: WakeWorker
                Effect: Allow
                Action: sqs:SendMessage
                Resource: !GetAtt SyncQueue.Arn

  AdminFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile, ProjectRootDirectory: functions/admin, ContextPath: ., WorkingDirectory: .}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-admin
      Description: Serves accounts, tasks, targets, senders, terminals, sources, keys, the audit and the console
      Role: !GetAtt AdminRole.Arn
      VpcConfig: !If
        - InVpc
        - {SubnetIds: !Ref SubnetIds, SecurityGroupIds: !Ref SecurityGroupIds}
        - !Ref AWS::NoValue
      Environment:
        Variables:
          LOCKSTEP_ADMIN_KEY_SECRET: !Ref AdminKey
      Events:
        # The audit reads targets, and only this function and the worker reach them.
        Audit:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: POST, Path: "/v1/passwords/audit"}
        EveryOtherRoute:
          Type: HttpApi
          Properties: {ApiId: !Ref Api}
        # In a VPC, a function that is idle for 14 days goes inactive, and its next calls fail.
        KeepAwake:
          Type: ScheduleV2
          Properties:
            Name: !Sub ${AWS::StackName}-wake-admin
            ScheduleExpression: rate(1 day)
            Input: '{"keepAwake": true}'

  AdminRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: "sts:AssumeRole", Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns:
        - !Ref CommonPolicy
        - !If [InVpc, !Ref VpcPolicy, !Ref AWS::NoValue]
      Policies:
        - PolicyName: admin
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: Read
                Effect: Allow
                Action: dynamodb:GetItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["key#*", "source#*", "term#*", "upstream#*", "target#*", "sender#*", "task#*", "pwd#*", "guess#*", "tok#*", "auth#*", "acct#*", "list#*", "watch#*", "idem#*"]
              - Sid: ReadTogether
                Effect: Allow
                Action: dynamodb:BatchGetItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["acct#*", "pwd#*", "tok#*", "tally#*", "target#*"]
              - Sid: List
                Effect: Allow
                Action: dynamodb:Query
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["key#*", "source#*", "term#all", "pwd#*", "tok#*", "list#*", "watch#*"]
              - Sid: Write
                Effect: Allow
                Action: dynamodb:PutItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["key#*", "source#*", "term#*", "target#*", "sender#*", "task#*", "pwd#*", "guess#*", "tok#*", "auth#*", "acct#*", "list#*", "watch#*", "idem#*", "meta#keycheck"]
              - Sid: Delete
                Effect: Allow
                Action: dynamodb:DeleteItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["key#*", "source#*", "term#all", "task#*", "pwd#*", "tok#*", "auth#*", "list#*"]
              # The stamps of the list of targets must be of the list as it is.
              - Sid: Depend
                Effect: Allow
                Action: dynamodb:ConditionCheckItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["target#*"]
              - Sid: ListTasks
                Effect: Allow
                Action: dynamodb:Query
                Resource:
                  - !Sub ${Table.Arn}/index/due
                  - !Sub ${Table.Arn}/index/failed
                  - !Sub ${Table.Arn}/index/created
              - Sid: WakeWorker
                Effect: Allow
                Action: sqs:SendMessage
                Resource: !GetAtt SyncQueue.Arn
              - Sid: ReadFirstAdminKey
                Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: !Ref AdminKey

  SyncWorkerFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile, ProjectRootDirectory: functions/sync-worker, ContextPath: ., WorkingDirectory: .}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-sync-worker
      Description: Delivers password changes to targets, scans them, counts users and terminals, and reopens tasks
      Role: !GetAtt SyncWorkerRole.Arn
      Timeout: 60
      # For the schedule, whose next run is the retry. The queue has its own rules.
      # Add no destination or dead-letter queue here: a hand-over's event has a password.
      EventInvokeConfig: {MaximumRetryAttempts: 0, MaximumEventAgeInSeconds: 60}
      VpcConfig: !If
        - InVpc
        - {SubnetIds: !Ref SubnetIds, SecurityGroupIds: !Ref SecurityGroupIds}
        - !Ref AWS::NoValue
      Environment:
        Variables:
          LOCKSTEP_DEAD_LETTER_QUEUE: !Ref DeadLetterQueue
      Events:
        Tasks:
          Type: SQS
          Properties:
            Queue: !GetAtt SyncQueue.Arn
            # A larger batch would wait too long for its connections; see maxCalls in the worker.
            BatchSize: 10
            FunctionResponseTypes: [ReportBatchItemFailures]
            # Reserved concurrency would throttle, and each throttle uses up a receive.
            ScalingConfig: {MaximumConcurrency: !Ref WorkerConcurrency}
        # The watcher's jobs. They also keep the function active in a VPC.
        Watch:
          Type: ScheduleV2
          Properties:
            Name: !Sub ${AWS::StackName}-watch
            ScheduleExpression: rate(1 minute)
            Input: '{"watch": true}'
            RetryPolicy: {MaximumRetryAttempts: 0, MaximumEventAgeInSeconds: 60}

  SyncWorkerRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: "sts:AssumeRole", Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns:
        - !Ref CommonPolicy
        - !If [InVpc, !Ref VpcPolicy, !Ref AWS::NoValue]
      Policies:
        - PolicyName: sync-worker
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: Read
                Effect: Allow
                Action: dynamodb:GetItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["target#*", "task#*", "pwd#*", "lease#*", "acct#*", "list#*", "watch#*"]
              - Sid: List
                Effect: Allow
                Action: dynamodb:Query
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["pwd#*", "list#*", "term#all", "watch#*"]
              - Sid: Write
                Effect: Allow
                Action: dynamodb:PutItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["task#*", "pwd#*", "lease#*", "list#*", "watch#*"]
              - Sid: Delete
                Effect: Allow
                Action: dynamodb:DeleteItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["list#*", "watch#*"]
              # A count or a scan must not list a user as they were before a change.
              - Sid: Depend
                Effect: Allow
                Action: dynamodb:ConditionCheckItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["pwd#*"]
              - Sid: ListFailedTasks
                Effect: Allow
                Action: dynamodb:Query
                Resource: !Sub ${Table.Arn}/index/failed
              # For the tasks that a scheduled run starts or reopens.
              - Sid: WakeWorker
                Effect: Allow
                Action: sqs:SendMessage
                Resource: !GetAtt SyncQueue.Arn
              - Sid: Consume
                Effect: Allow
                Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes, sqs:ChangeMessageVisibility]
                Resource: !GetAtt SyncQueue.Arn
              - Sid: SendDeadLetters
                Effect: Allow
                Action: sqs:SendMessage
                Resource: !GetAtt DeadLetterQueue.Arn

  SyncSweeperFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile, ProjectRootDirectory: functions/sync-sweeper, ContextPath: ., WorkingDirectory: .}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-sync-sweeper
      Description: Fails overdue tasks, resends lost messages, counts open failures and finishes erases
      Role: !GetAtt SyncSweeperRole.Arn
      Timeout: 55
      # The next sweep is the retry.
      EventInvokeConfig: {MaximumRetryAttempts: 0, MaximumEventAgeInSeconds: 60}
      Events:
        EveryMinute:
          Type: ScheduleV2
          Properties:
            Name: !Sub ${AWS::StackName}-sync-sweeper
            ScheduleExpression: rate(1 minute)

  SyncSweeperRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: "sts:AssumeRole", Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns: [!Ref CommonPolicy]
      Policies:
        - PolicyName: sync-sweeper
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: Read
                Effect: Allow
                Action: dynamodb:GetItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["task#*", "pwd#*", "guess#*", "tok#*", "auth#*", "acct#*", "list#*", "meta#backfill"]
              - Sid: List
                Effect: Allow
                Action: dynamodb:Query
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["pwd#*", "tok#*"]
              - Sid: Write
                Effect: Allow
                Action: dynamodb:PutItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["task#*", "pwd#*", "guess#*", "acct#*", "list#*", "meta#backfill"]
              # It finishes erases.
              - Sid: Delete
                Effect: Allow
                Action: dynamodb:DeleteItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["task#*", "pwd#*", "tok#*", "auth#*", "list#*"]
              # The backfill must not list a user who has just been erased.
              - Sid: Depend
                Effect: Allow
                Action: dynamodb:ConditionCheckItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["pwd#*"]
              # The backfill finds the users of release 1. LeadingKeys can't confine a scan, so it
              # gets only the keys. Without the Select, a scan that names no attribute would get all.
              - Sid: ScanKeys
                Effect: Allow
                Action: dynamodb:Scan
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringEquals:
                    dynamodb:Attributes: [pk, sk]
                  StringEquals:
                    dynamodb:Select: SPECIFIC_ATTRIBUTES
              - Sid: ListTasks
                Effect: Allow
                Action: dynamodb:Query
                Resource:
                  - !Sub ${Table.Arn}/index/due
                  - !Sub ${Table.Arn}/index/failed
              - Sid: WakeWorker
                Effect: Allow
                Action: sqs:SendMessage
                Resource: !GetAtt SyncQueue.Arn

  # Alarms. docs/aws.md says what to do about each.

  AlarmTopic:
    Type: AWS::SNS::Topic

  AlarmSubscription:
    Type: AWS::SNS::Subscription
    Condition: HasAlarmEmail
    Properties:
      TopicArn: !Ref AlarmTopic
      Protocol: email
      Endpoint: !Ref AlarmEmail

  OpenFailedTasksAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-OpenFailedTasks
      AlarmDescription: A password differs between systems until its task is retried or cancelled.
      Namespace: Lockstep
      MetricName: OpenFailedTasks
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Maximum
      Period: 120
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: ignore
      AlarmActions: [!Ref AlarmTopic]
      OKActions: [!Ref AlarmTopic]

  NewFailedTasksAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-NewFailedTasks
      AlarmDescription: A sync task has just failed.
      Namespace: Lockstep
      MetricName: TasksFailed
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 60
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  # The other states of OutOfSync raise no alarm: a failure has its own, and the rest wait for a login or were chosen.
  DriftAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-Drift
      AlarmDescription: A user's account on a target has a password that someone else set, or is gone.
      Namespace: Lockstep
      MetricName: OutOfSync
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}, {Name: State, Value: drifted}]
      Statistic: Maximum
      Period: 120
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: ignore
      AlarmActions: [!Ref AlarmTopic]
      OKActions: [!Ref AlarmTopic]

  NewDriftAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-NewDrift
      AlarmDescription: A scan has just found drift.
      Namespace: Lockstep
      MetricName: DriftFound
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 60
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  StalledScansAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-StalledScans
      AlarmDescription: A target cannot be scanned, so drift there would go unseen.
      Namespace: Lockstep
      MetricName: StalledScans
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Maximum
      Period: 120
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: ignore
      AlarmActions: [!Ref AlarmTopic]
      OKActions: [!Ref AlarmTopic]

  CountSilentAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-CountSilent
      AlarmDescription: No count of users has reported for 10 minutes, so drift may go unreported.
      Namespace: Lockstep
      MetricName: OutOfSync
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}, {Name: State, Value: drifted}]
      Statistic: SampleCount
      Period: 300
      EvaluationPeriods: 2
      ComparisonOperator: LessThanThreshold
      Threshold: 1
      TreatMissingData: breaching
      AlarmActions: [!Ref AlarmTopic]
      OKActions: [!Ref AlarmTopic]

  # Each refused send reports the limit again. The long period makes one alarm of them all.
  DailyLimitAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-DailyLimit
      AlarmDescription: A sender has reached its dailyLimit, and sends no more codes until midnight UTC.
      Namespace: Lockstep
      MetricName: DailyLimitReached
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 3600
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  DeadLettersAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-DeadLetters
      AlarmDescription: The dead-letter queue holds messages.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{Name: QueueName, Value: !GetAtt DeadLetterQueue.QueueName}]
      Statistic: Maximum
      Period: 60
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]
      OKActions: [!Ref AlarmTopic]

  ServerErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-ServerErrors
      AlarmDescription: The API answered with 5xx, as it does when the table, a function or a sender's provider fails.
      Namespace: AWS/ApiGateway
      MetricName: 5xx
      Dimensions: [{Name: ApiId, Value: !Ref Api}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 4
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]
      OKActions: [!Ref AlarmTopic]

  SweeperSilentAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-SweeperSilent
      AlarmDescription: No sweep has finished for 10 minutes, so failed tasks may go unreported.
      Namespace: Lockstep
      MetricName: OpenFailedTasks
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: SampleCount
      Period: 300
      EvaluationPeriods: 2
      ComparisonOperator: LessThanThreshold
      Threshold: 1
      TreatMissingData: breaching
      AlarmActions: [!Ref AlarmTopic]
      OKActions: [!Ref AlarmTopic]

  SweeperErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-SweeperErrors
      AlarmDescription: Sweeps keep ending in an error.
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{Name: FunctionName, Value: !Ref SyncSweeperFunction}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 2
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]
      OKActions: [!Ref AlarmTopic]

  WorkerErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-WorkerErrors
      AlarmDescription: The worker cannot start, crashes or times out.
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{Name: FunctionName, Value: !Ref SyncWorkerFunction}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]
      OKActions: [!Ref AlarmTopic]

Outputs:
  Url:
    Description: Base URL of the API, for LOCKSTEP_URL
    Value: !Sub https://${Api}.execute-api.${AWS::Region}.${AWS::URLSuffix}
  AdminKeyCommand:
    Description: Step 1. Run this to put the first admin key in your shell
    Value: !Sub >-
      export LOCKSTEP_API_KEY=$(aws secretsmanager get-secret-value --region ${AWS::Region}
      --secret-id ${AdminKey} --query SecretString --output text)
  FirstCall:
    Description: Step 2. Run this to make a key for your application
    Value: !Sub >-
      curl https://${Api}.execute-api.${AWS::Region}.${AWS::URLSuffix}/v1/keys
      -H "Authorization: Bearer $LOCKSTEP_API_KEY" -H "Content-Type: application/json"
      -d '{"name": "app", "scopes": ["tokens"]}'
  RedriveCommand:
    Description: Retries every failed task that has a dead letter
    Value: !Sub >-
      aws sqs start-message-move-task --region ${AWS::Region}
      --source-arn ${DeadLetterQueue.Arn} --destination-arn ${SyncQueue.Arn}
  TableName:
    Description: The table, for --store dynamodb://NAME
    Value: !Ref Table
  KeyringArn:
    Description: The secret that holds the keyring
    Value: !Ref Keyring
  AdminKeyArn:
    Description: The secret that holds the first admin key
    Value: !Ref AdminKey
  QueueUrl:
    Description: The worker's queue
    Value: !Ref SyncQueue
  DeadLetterQueueUrl:
    Description: Its dead-letter queue
    Value: !Ref DeadLetterQueue
  AlarmTopicArn:
    Description: The topic that every alarm notifies
    Value: !Ref AlarmTopic
  LogGroup:
    Description: The logs of all the functions
    Value: !Ref FunctionLogs
  AccessLogGroup:
    Description: The API's access log
    Value: !Ref AccessLogs
