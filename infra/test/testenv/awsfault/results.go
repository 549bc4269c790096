package awsfault

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	sqstypes "github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/aws/smithy-go/middleware"
)

// Option is an entry for a client's APIOptions. Those in this file shape the
// results of calls that succeed.
type Option = func(*middleware.Stack) error

type item = map[string]types.AttributeValue

// EmptyPages puts an empty page with a cursor before each page of a query or a
// scan, and ends the real pages early, at size items. A scan that sets a limit keeps it.
func EmptyPages(size int32) Option {
	query := around("awsfault.EmptyQueryPages", func(in dynamodb.QueryInput, call func(dynamodb.QueryInput) (*dynamodb.QueryOutput, error)) (*dynamodb.QueryOutput, error) {
		cursor, empty := toggle(in.ExclusiveStartKey)
		if empty {
			return &dynamodb.QueryOutput{LastEvaluatedKey: cursor}, nil
		}
		in.ExclusiveStartKey, in.Limit = cursor, &size
		return call(in)
	})
	scan := around("awsfault.EmptyScanPages", func(in dynamodb.ScanInput, call func(dynamodb.ScanInput) (*dynamodb.ScanOutput, error)) (*dynamodb.ScanOutput, error) {
		cursor, empty := toggle(in.ExclusiveStartKey)
		if empty {
			return &dynamodb.ScanOutput{LastEvaluatedKey: cursor}, nil
		}
		in.ExclusiveStartKey, in.Limit = cursor, cmp.Or(in.Limit, &size)
		return call(in)
	})
	return func(stack *middleware.Stack) error { return errors.Join(query(stack), scan(stack)) }
}

// toggle marks a cursor as that of an empty page, or takes the mark off again. The mark
// is in the sort key, since a caller may keep nothing of a cursor but its key.
func toggle(cursor item) (next item, marked bool) {
	const mark = "awsfault:"
	var sort string
	if text, ok := cursor["sk"].(*types.AttributeValueMemberS); ok {
		sort = text.Value
	}
	sort, wasMarked := strings.CutPrefix(sort, mark)
	if !wasMarked {
		sort = mark + sort
	}
	if sort == "" {
		return nil, false
	}
	next = item{}
	maps.Copy(next, cursor)
	next["sk"] = &types.AttributeValueMemberS{Value: sort}
	return next, !wasMarked
}

// Lag answers every read that is not strongly consistent, and so every query of
// an index, from the table that stale names: an earlier copy of the real one.
func Lag(stale func() string) Option {
	query := around("awsfault.LagQuery", func(in dynamodb.QueryInput, call func(dynamodb.QueryInput) (*dynamodb.QueryOutput, error)) (*dynamodb.QueryOutput, error) {
		if !aws.ToBool(in.ConsistentRead) {
			in.TableName = new(stale())
		}
		return call(in)
	})
	get := around("awsfault.LagGet", func(in dynamodb.GetItemInput, call func(dynamodb.GetItemInput) (*dynamodb.GetItemOutput, error)) (*dynamodb.GetItemOutput, error) {
		if !aws.ToBool(in.ConsistentRead) {
			in.TableName = new(stale())
		}
		return call(in)
	})
	batch := around("awsfault.LagBatch", func(in dynamodb.BatchGetItemInput, call func(dynamodb.BatchGetItemInput) (*dynamodb.BatchGetItemOutput, error)) (*dynamodb.BatchGetItemOutput, error) {
		table, wanted := onlyTable(in)
		if aws.ToBool(wanted.ConsistentRead) {
			return call(in)
		}
		from := stale()
		in.RequestItems = map[string]types.KeysAndAttributes{from: wanted}
		out, err := call(in)
		if err == nil {
			out.Responses = map[string][]item{table: out.Responses[from]}
		}
		return out, err
	})
	return func(stack *middleware.Stack) error { return errors.Join(query(stack), get(stack), batch(stack)) }
}

// Unprocessed leaves out of a batch read the keys whose partitions skips picks, as DynamoDB
// does when it throttles only some. The call still succeeds.
func Unprocessed(skips func(partition string) bool) Option {
	return around("awsfault.Unprocessed", func(in dynamodb.BatchGetItemInput, call func(dynamodb.BatchGetItemInput) (*dynamodb.BatchGetItemOutput, error)) (*dynamodb.BatchGetItemOutput, error) {
		table, wanted := onlyTable(in)
		read, left := wanted, wanted
		read.Keys, left.Keys = nil, nil
		for _, key := range wanted.Keys {
			if skips(key["pk"].(*types.AttributeValueMemberS).Value) {
				left.Keys = append(left.Keys, key)
			} else {
				read.Keys = append(read.Keys, key)
			}
		}
		in.RequestItems = map[string]types.KeysAndAttributes{table: read}
		out, err := call(in)
		if err == nil && len(left.Keys) > 0 {
			out.UnprocessedKeys = map[string]types.KeysAndAttributes{table: left}
		}
		return out, err
	})
}

// onlyTable returns the one entry of a batch: Lockstep has one table.
func onlyTable(in dynamodb.BatchGetItemInput) (string, types.KeysAndAttributes) {
	for table, wanted := range in.RequestItems {
		return table, wanted
	}
	return "", types.KeysAndAttributes{}
}

// FailEntries fails the entries of a batch send whose bodies fails picks, inside
// a call that succeeds.
func FailEntries(fails func(body string) bool) Option {
	return around("awsfault.FailEntries", func(in sqs.SendMessageBatchInput, call func(sqs.SendMessageBatchInput) (*sqs.SendMessageBatchOutput, error)) (*sqs.SendMessageBatchOutput, error) {
		var failed []sqstypes.BatchResultErrorEntry
		entries := in.Entries
		in.Entries = nil
		for _, entry := range entries {
			if fails(*entry.MessageBody) {
				failed = append(failed, sqstypes.BatchResultErrorEntry{Id: entry.Id, Code: new("InternalError")})
			} else {
				in.Entries = append(in.Entries, entry)
			}
		}
		if len(in.Entries) == 0 {
			return &sqs.SendMessageBatchOutput{Failed: failed}, nil
		}
		out, err := call(in)
		if err == nil {
			out.Failed = append(out.Failed, failed...)
		}
		return out, err
	})
}

// around puts handle in the place of the operation whose input is an In.
func around[In, Out any](id string, handle func(in In, call func(In) (*Out, error)) (*Out, error)) Option {
	return func(stack *middleware.Stack) error {
		return stack.Initialize.Add(middleware.InitializeMiddlewareFunc(id,
			func(ctx context.Context, input middleware.InitializeInput, next middleware.InitializeHandler) (out middleware.InitializeOutput, meta middleware.Metadata, err error) {
				in, ok := input.Parameters.(*In)
				if !ok {
					return next.HandleInitialize(ctx, input)
				}
				out.Result, err = handle(*in, func(in In) (*Out, error) {
					out, meta, err = next.HandleInitialize(ctx, middleware.InitializeInput{Parameters: &in})
					result, _ := out.Result.(*Out)
					return result, err
				})
				return out, meta, err
			}), middleware.Before)
	}
}
