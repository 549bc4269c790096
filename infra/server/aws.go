package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	dynamotypes "github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	awssqs "github.com/aws/aws-sdk-go-v2/service/sqs"
	sqstypes "github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/aws/smithy-go/logging"

	"github.com/lockstep/lockstep/shared/platform/awsconfig/profile"
	"github.com/lockstep/lockstep/shared/platform/queue/sqs"
	"github.com/lockstep/lockstep/shared/storage/store/dynamo"
	"github.com/lockstep/lockstep/shared/storage/txn"
)

const queueCheckTimeout = 5 * time.Second

// awsConfig reads the region and credentials from where the AWS CLI does.
func awsConfig(ctx context.Context) (aws.Config, error) {
	settings, err := profile.Load(ctx)
	if err != nil {
		return aws.Config{}, err
	}
	if settings.Region == "" {
		return aws.Config{}, errors.New("no AWS region is set; set AWS_REGION")
	}
	// The SDK's own logger writes straight to standard error, which can block.
	settings.Logger = logging.LoggerFunc(func(_ logging.Classification, format string, args ...any) {
		slog.Warn("the AWS SDK warns", "warning", fmt.Sprintf(format, args...))
	})
	return settings, nil
}

func openDynamo(ctx context.Context, table string) (Store, error) {
	settings, err := awsConfig(ctx)
	if err != nil {
		return nil, err
	}
	records := dynamo.New(dynamodb.NewFromConfig(settings), table)
	// DynamoDB's own message does not name the table.
	_, err = txn.Sealed(ctx, records)
	if _, missing := errors.AsType[*dynamotypes.ResourceNotFoundException](err); missing {
		return nil, fmt.Errorf("the DynamoDB table %s does not exist in the region %s", table, settings.Region)
	}
	if err != nil {
		return nil, fmt.Errorf("read the DynamoDB table %s: %w", table, err)
	}
	return dynamoStore{records}, nil
}

type dynamoStore struct{ *dynamo.Store }

func (dynamoStore) Close() error { return nil }

func openSQS(ctx context.Context, c Config, log *slog.Logger) (queues, error) {
	settings, err := awsConfig(ctx)
	if err != nil {
		return queues{}, err
	}
	client := awssqs.NewFromConfig(settings)
	if err := checkQueue(ctx, client, "--queue", c.Queue); err != nil {
		return queues{}, err
	}
	q := queues{work: sqs.New(client, c.Queue, log)}
	if c.DeadLetterQueue != "" {
		q.deadLetters = sqs.NewSender(client, c.DeadLetterQueue)
		err = checkQueue(ctx, client, "--dead-letter-queue", c.DeadLetterQueue)
	}
	return q, err
}

// checkQueue catches a mistyped URL. It ignores any other error, so that an outage of
// SQS does not keep a node from serving logins.
func checkQueue(ctx context.Context, client *awssqs.Client, flag, url string) error {
	if !strings.HasPrefix(url, "https://") && !strings.HasPrefix(url, "http://") {
		return fmt.Errorf("%s must be the URL of an SQS queue, as in https://sqs.REGION.amazonaws.com/ACCOUNT/NAME", flag)
	}
	ctx, cancel := context.WithTimeout(ctx, queueCheckTimeout)
	defer cancel()
	_, err := client.GetQueueAttributes(ctx, &awssqs.GetQueueAttributesInput{QueueUrl: &url})
	if _, missing := errors.AsType[*sqstypes.QueueDoesNotExist](err); missing {
		return fmt.Errorf("%s: the queue %s does not exist in the region %s", flag, url, client.Options().Region)
	}
	return nil
}
