// Package dynamo keeps records in one DynamoDB table.
package dynamo

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/lockstep/lockstep/shared/storage/store"
)

// callTimeout ends a call on a connection that has silently died, while the
// request that made it still has time for another. The SDK has no such limit.
const callTimeout = 5 * time.Second

// Store is a store.Store and a store.Scanner.
type Store struct {
	client  *dynamodb.Client
	table   *string
	timeout time.Duration
}

// New returns the store in a table that matches TableDefinition. The client's
// retries apply to reads only.
func New(client *dynamodb.Client, table string) *Store {
	return &Store{client: client, table: &table, timeout: callTimeout}
}

// Get implements store.Store.
func (s *Store) Get(ctx context.Context, key store.Key) (store.Record, error) {
	if !key.Valid() {
		return store.Record{}, store.ErrNotFound
	}
	call, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	out, err := s.client.GetItem(call, &dynamodb.GetItemInput{TableName: s.table, Key: encodeKey(key), ConsistentRead: aws.Bool(true)})
	if err != nil {
		return store.Record{}, classifyRead(ctx, err)
	}
	if len(out.Item) == 0 {
		return store.Record{}, store.ErrNotFound
	}
	return decode(out.Item)
}

// List implements store.Store.
func (s *Store) List(ctx context.Context, partition string) ([]store.Record, error) {
	if !store.ValidKeyPart(partition) {
		return nil, nil
	}
	pages := dynamodb.NewQueryPaginator(s.client, &dynamodb.QueryInput{
		TableName:                 s.table,
		ConsistentRead:            aws.Bool(true),
		KeyConditionExpression:    aws.String(partitionAttribute + " = :partition"),
		ExpressionAttributeValues: item{":partition": text(partition)},
	})
	var records []store.Record
	for pages.HasMorePages() {
		call, cancel := context.WithTimeout(ctx, s.timeout)
		page, err := pages.NextPage(call)
		cancel()
		if err != nil {
			return nil, classifyRead(ctx, err)
		}
		for _, it := range page.Items {
			record, err := decode(it)
			if err != nil {
				return nil, err
			}
			records = append(records, record)
		}
	}
	return records, nil
}

// classifyRead turns a read's timeout into store.ErrBusy, so that it is retried.
func classifyRead(ctx context.Context, err error) error {
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		return fmt.Errorf("%w: %w", store.ErrBusy, err)
	}
	return classify(err)
}

// Scan implements store.Scanner. It is no snapshot: each record is as it was
// when the scan reached it.
func (s *Store) Scan(ctx context.Context, after store.Key, visit func(store.Record) error) error {
	input := &dynamodb.ScanInput{TableName: s.table, ConsistentRead: aws.Bool(true)}
	if after != (store.Key{}) {
		input.ExclusiveStartKey = encodeKey(after)
	}
	for pages := dynamodb.NewScanPaginator(s.client, input); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return classify(err)
		}
		for _, it := range page.Items {
			record, err := decode(it)
			if err != nil {
				return err
			}
			if err := visit(record); err != nil {
				return err
			}
		}
	}
	return nil
}

// Time reads DynamoDB's clock, which was between earliest and latest at some
// moment of the call. It comes from an answer's Date header, in whole seconds.
// An emulator that sends none gives errors.ErrUnsupported.
func (s *Store) Time(ctx context.Context) (earliest, latest time.Time, err error) {
	// A read of a record that doesn't exist is the cheapest call that needs no further permission.
	out, err := s.client.GetItem(ctx, &dynamodb.GetItemInput{TableName: s.table, Key: encodeKey(store.Key{Partition: "meta#clock", Sort: "none"})})
	if err != nil {
		return earliest, latest, classify(err)
	}
	date, ok := middleware.GetServerTime(out.ResultMetadata)
	if !ok {
		return earliest, latest, errors.ErrUnsupported
	}
	return date, date.Add(time.Second), nil
}
