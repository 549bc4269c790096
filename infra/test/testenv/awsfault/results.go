package awsfault

import (
	"context"
	"errors"
	"maps"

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
// scan, and ends the real pages early, at size items.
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
		in.ExclusiveStartKey, in.Limit = cursor, &size
		return call(in)
	})
	return func(stack *middleware.Stack) error { return errors.Join(query(stack), scan(stack)) }
}

// toggle marks a cursor as that of an empty page, or takes the mark off again.
func toggle(cursor item) (next item, marked bool) {
	const mark = "awsfault"
	next = item{mark: &types.AttributeValueMemberBOOL{}}
	maps.Copy(next, cursor)
	if cursor[mark] == nil {
		return next, true
	}
	if delete(next, mark); len(next) == 0 {
		return nil, false
	}
	return next, false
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
	return func(stack *middleware.Stack) error { return errors.Join(query(stack), get(stack)) }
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
