package dynamo

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/lockstep/lockstep/shared/storage/store"
)

// TTLAttribute is the attribute that the table's time to live must name.
const TTLAttribute = "ttl"

const (
	partitionAttribute = "pk"
	sortAttribute      = "sk"
	revisionAttribute  = "rev"
	dataAttribute      = "data"
	// purgeAttribute keeps the milliseconds that TTLAttribute has to round.
	purgeAttribute = "purgeAt"
)

// shardAttribute and positionAttribute are the two keys of an index.
func shardAttribute(index store.Index) string    { return string(index) + "Shard" }
func positionAttribute(index store.Index) string { return string(index) + "At" }

// TableDefinition describes the table that a Store needs. Time to live is not
// part of a CreateTable call: turn it on for TTLAttribute afterwards.
func TableDefinition(name string) *dynamodb.CreateTableInput {
	table := &dynamodb.CreateTableInput{TableName: &name, BillingMode: types.BillingModePayPerRequest}
	keys := func(hash, sort string) []types.KeySchemaElement {
		table.AttributeDefinitions = append(table.AttributeDefinitions,
			types.AttributeDefinition{AttributeName: &hash, AttributeType: types.ScalarAttributeTypeS},
			types.AttributeDefinition{AttributeName: &sort, AttributeType: types.ScalarAttributeTypeS},
		)
		return []types.KeySchemaElement{
			{AttributeName: &hash, KeyType: types.KeyTypeHash},
			{AttributeName: &sort, KeyType: types.KeyTypeRange},
		}
	}
	table.KeySchema = keys(partitionAttribute, sortAttribute)
	for _, index := range store.Indexes {
		table.GlobalSecondaryIndexes = append(table.GlobalSecondaryIndexes, types.GlobalSecondaryIndex{
			IndexName:  aws.String(string(index)),
			KeySchema:  keys(shardAttribute(index), positionAttribute(index)),
			Projection: &types.Projection{ProjectionType: types.ProjectionTypeKeysOnly},
		})
	}
	return table
}

type item = map[string]types.AttributeValue

func text(s string) types.AttributeValue { return &types.AttributeValueMemberS{Value: s} }

func number(n int64) types.AttributeValue {
	return &types.AttributeValueMemberN{Value: strconv.FormatInt(n, 10)}
}

func encodeKey(key store.Key) item {
	return item{partitionAttribute: text(key.Partition), sortAttribute: text(key.Sort)}
}

func encode(record store.Record) item {
	it := encodeKey(record.Key)
	it[revisionAttribute] = number(int64(record.Revision))
	if len(record.Data) > 0 {
		it[dataAttribute] = &types.AttributeValueMemberB{Value: record.Data}
	}
	if at := record.Schedule.PurgeAt; !at.IsZero() {
		it[purgeAttribute] = number(at.UnixMilli())
		it[TTLAttribute] = number(at.Add(time.Second - 1).Unix()) // Rounded up: never early.
	}
	for _, index := range store.Indexes {
		if at := record.Schedule.At(index); !at.IsZero() {
			it[shardAttribute(index)] = text(shardName(index, shardOf(record.Key)))
			it[positionAttribute(index)] = text(position(store.Entry{At: at, Key: record.Key}))
		}
	}
	return it
}

func decodeKey(it item) store.Key {
	return store.Key{Partition: textOf(it[partitionAttribute]), Sort: textOf(it[sortAttribute])}
}

func decode(it item) (store.Record, error) {
	record := store.Record{Key: decodeKey(it)}
	revision, err := strconv.ParseInt(textOf(it[revisionAttribute]), 10, 64)
	if err != nil {
		return store.Record{}, fmt.Errorf("item %s has no revision, so Lockstep did not write it", record.Key.Partition)
	}
	record.Revision = store.Revision(revision)
	if data, ok := it[dataAttribute].(*types.AttributeValueMemberB); ok {
		record.Data = data.Value
	}
	record.Schedule = store.Schedule{
		PurgeAt:   timeOf(it[purgeAttribute]),
		DueAt:     timeOf(it[positionAttribute(store.Due)]),
		FailedAt:  timeOf(it[positionAttribute(store.Failed)]),
		CreatedAt: timeOf(it[positionAttribute(store.Created)]),
	}
	return record, nil
}

// textOf returns a string or a number as DynamoDB sent it, and "" for anything else.
func textOf(value types.AttributeValue) string {
	switch v := value.(type) {
	case *types.AttributeValueMemberS:
		return v.Value
	case *types.AttributeValueMemberN:
		return v.Value
	}
	return ""
}

// timeOf reads the milliseconds that a value starts with. Without any it is the zero time.
func timeOf(value types.AttributeValue) time.Time {
	digits, _, _ := strings.Cut(textOf(value), " ")
	millis, err := strconv.ParseInt(digits, 10, 64)
	if err != nil {
		return time.Time{}
	}
	return time.UnixMilli(millis).UTC()
}
