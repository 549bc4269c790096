package dynamo

import (
	"context"
	"errors"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/smithy-go"

	"github.com/lockstep/lockstep/shared/storage/store"
)

const (
	isAbsent    = "attribute_not_exists(" + partitionAttribute + ")"
	isUnchanged = revisionAttribute + " = :expected"
)

// Commit implements store.Store. One write avoids a transaction, which costs double.
func (s *Store) Commit(ctx context.Context, writes ...store.Write) error {
	if err := store.CheckWrites(writes); err != nil || len(writes) == 0 {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	if len(writes) == 1 && !writes[0].CheckOnly {
		return classify(s.commitOne(ctx, writes[0]))
	}
	actions := make([]types.TransactWriteItem, len(writes))
	for i, write := range writes {
		condition, values := conditionOf(write)
		switch {
		case write.CheckOnly:
			actions[i].ConditionCheck = &types.ConditionCheck{
				TableName: s.table, Key: encodeKey(write.Key), ConditionExpression: condition, ExpressionAttributeValues: values,
			}
		case write.Delete:
			actions[i].Delete = &types.Delete{
				TableName: s.table, Key: encodeKey(write.Key), ConditionExpression: condition, ExpressionAttributeValues: values,
			}
		default:
			actions[i].Put = &types.Put{
				TableName: s.table, Item: encode(write.Record), ConditionExpression: condition, ExpressionAttributeValues: values,
			}
		}
	}
	_, err := s.client.TransactWriteItems(ctx, &dynamodb.TransactWriteItemsInput{TransactItems: actions}, sendOnce)
	return classify(err)
}

func (s *Store) commitOne(ctx context.Context, write store.Write) error {
	condition, values := conditionOf(write)
	if write.Delete {
		_, err := s.client.DeleteItem(ctx, &dynamodb.DeleteItemInput{
			TableName: s.table, Key: encodeKey(write.Key), ConditionExpression: condition, ExpressionAttributeValues: values,
		}, sendOnce)
		return err
	}
	_, err := s.client.PutItem(ctx, &dynamodb.PutItemInput{
		TableName: s.table, Item: encode(write.Record), ConditionExpression: condition, ExpressionAttributeValues: values,
	}, sendOnce)
	return err
}

func conditionOf(write store.Write) (*string, item) {
	if write.Expect == 0 {
		return aws.String(isAbsent), nil
	}
	return aws.String(isUnchanged), item{":expected": number(int64(write.Expect))}
}

// sendOnce turns the SDK's retries off. After a lost reply they would report a write's
// conflict with itself, and the caller would apply its effect again.
func sendOnce(options *dynamodb.Options) { options.Retryer = aws.NopRetryer{} }

// classify marks the errors after which certainly nothing was written.
func classify(err error) error {
	var codes []string
	if cancelled, ok := errors.AsType[*types.TransactionCanceledException](err); ok {
		for _, reason := range cancelled.CancellationReasons {
			codes = append(codes, aws.ToString(reason.Code))
		}
	} else if refused, ok := errors.AsType[smithy.APIError](err); ok {
		codes = append(codes, refused.ErrorCode())
	}
	verdict := err
	for _, code := range codes {
		switch code {
		case "ConditionalCheckFailedException", "ConditionalCheckFailed":
			verdict = store.ErrConflict
		case "TransactionConflictException", "ThrottlingException", "ProvisionedThroughputExceededException", "RequestLimitExceeded",
			"TransactionConflict", "ThrottlingError", "ProvisionedThroughputExceeded":
			// This outranks a failed condition on another item: both may come from
			// an earlier copy of this commit, of which only a part shows so far.
			return fmt.Errorf("%w: %w", store.ErrBusy, err)
		}
	}
	return verdict
}
