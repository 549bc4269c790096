package dynamo

import (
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
