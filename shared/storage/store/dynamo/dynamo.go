// Package dynamo keeps records in one DynamoDB table.
package dynamo

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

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

// GetMany implements store.Store.
func (s *Store) GetMany(ctx context.Context, keys ...store.Key) ([]store.Record, error) {
	if err := store.CheckReads(keys); err != nil {
		return nil, err
	}
	wanted := types.KeysAndAttributes{ConsistentRead: aws.Bool(true)}
	for _, key := range keys {
		wanted.Keys = append(wanted.Keys, encodeKey(key))
	}
	call, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	out, err := s.client.BatchGetItem(call, &dynamodb.BatchGetItemInput{RequestItems: map[string]types.KeysAndAttributes{*s.table: wanted}})
	if err != nil {
		return nil, classifyRead(ctx, err)
	}
	if len(out.UnprocessedKeys[*s.table].Keys) > 0 { // Otherwise a throttled record would look absent.
		return nil, fmt.Errorf("%w: DynamoDB read only some of the keys", store.ErrBusy)
	}
	return appendDecoded(nil, out.Responses[*s.table])
}

// List implements store.Store.
func (s *Store) List(ctx context.Context, span store.Span) ([]store.Record, error) {
	if !span.Valid() {
		return nil, nil
	}
	query := &dynamodb.QueryInput{
		TableName:                 s.table,
		ConsistentRead:            aws.Bool(true),
		KeyConditionExpression:    aws.String(partitionAttribute + " = :partition"),
		ExpressionAttributeValues: item{":partition": text(span.Partition)},
	}
	if span.After != "" {
		*query.KeyConditionExpression += " AND " + sortAttribute + " > :after"
		query.ExpressionAttributeValues[":after"] = text(span.After)
	}
	if span.Limit > 0 {
		query.Limit = aws.Int32(int32(span.Limit))
	}
	var records []store.Record
	for pages := dynamodb.NewQueryPaginator(s.client, query); pages.HasMorePages(); {
		call, cancel := context.WithTimeout(ctx, s.timeout)
		page, err := pages.NextPage(call)
		cancel()
		if err != nil {
			return nil, classifyRead(ctx, err)
		}
		if records, err = appendDecoded(records, page.Items); err != nil {
			return nil, err
		}
		if span.Limit > 0 && len(records) >= span.Limit {
			return records[:span.Limit], nil
		}
	}
	return records, nil
}

func appendDecoded(records []store.Record, items []item) ([]store.Record, error) {
	for _, it := range items {
		record, err := decode(it)
		if err != nil {
			return nil, err
		}
		records = append(records, record)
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

// ScanKeys implements store.KeyScanner. A page covers limit items of any kind.
func (s *Store) ScanKeys(ctx context.Context, prefix string, after store.Key, limit int) (keys []store.Key, next store.Key, err error) {
	input := &dynamodb.ScanInput{
		TableName: s.table, ConsistentRead: aws.Bool(true), Limit: aws.Int32(int32(limit)),
		// The template allows a scan only in this form.
		Select: types.SelectSpecificAttributes, ProjectionExpression: aws.String(partitionAttribute + ", " + sortAttribute),
	}
	if after != (store.Key{}) {
		input.ExclusiveStartKey = encodeKey(after)
	}
	page, err := s.client.Scan(ctx, input)
	if err != nil {
		return nil, next, classify(err)
	}
	for _, it := range page.Items {
		if key := decodeKey(it); strings.HasPrefix(key.Partition, prefix) {
			keys = append(keys, key)
		}
	}
	return keys, decodeKey(page.LastEvaluatedKey), nil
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
