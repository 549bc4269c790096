package dynamo

import (
	"context"
	"errors"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/lockstep/lockstep/shared/storage/store"
)

// Time reads DynamoDB's clock, which was between earliest and latest at some
// moment of the call. It comes from an answer's Date header, in whole seconds.
// An emulator that sends none gives errors.ErrUnsupported.
func (s *Store) Time(ctx context.Context) (earliest, latest time.Time, err error) {
	// A read of a record that doesn't exist is the cheapest call that needs no further right.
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
