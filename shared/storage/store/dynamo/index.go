package dynamo

import (
	"context"
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"golang.org/x/sync/errgroup"

	"github.com/lockstep/lockstep/shared/storage/store"
)

// shards spreads each index over several partitions, since one takes only
// 1,000 writes a second. It is part of the stored format: it may never shrink.
const shards = 8

func shardOf(key store.Key) int {
	return int(crc32.ChecksumIEEE([]byte(key.Partition+key.Sort)) % shards)
}

func shardName(index store.Index, shard int) string { return string(index) + "#" + strconv.Itoa(shard) }

// position is text that sorts as store.Entry.Compare does, because a space
// comes before every character of a key.
func position(entry store.Entry) string {
	return fmt.Sprintf("%015d %s %s", entry.At.UnixMilli(), entry.Key.Partition, entry.Key.Sort)
}

// Index implements store.Store. It takes the start of every shard and merges
// them. Positions are unique, so one entry is the cursor for all of the shards.
func (s *Store) Index(ctx context.Context, query store.Query) (store.Page, error) {
	if err := store.CheckQuery(query); err != nil {
		return store.Page{}, err
	}
	var found [shards][]store.Entry
	group, ctx := errgroup.WithContext(ctx)
	for shard := range shards {
		group.Go(func() (err error) {
			found[shard], err = s.readShard(ctx, query, shard)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return store.Page{}, classify(err)
	}
	entries := slices.Concat(found[:]...)
	slices.SortFunc(entries, store.Entry.Compare)
	if query.NewestFirst {
		slices.Reverse(entries)
	}
	return store.FirstPage(entries, query.Limit), nil
}

// readShard returns more entries than the query's limit, or all that there are.
// DynamoDB may end a page early or send an empty one, so only the lack of a
// cursor means the end.
func (s *Store) readShard(ctx context.Context, query store.Query, shard int) ([]store.Entry, error) {
	low, high := bounds(query)
	if low > high {
		return nil, nil
	}
	pages := dynamodb.NewQueryPaginator(s.client, &dynamodb.QueryInput{
		TableName:                 s.table,
		IndexName:                 aws.String(string(query.Index)),
		KeyConditionExpression:    aws.String(shardAttribute(query.Index) + " = :shard AND " + positionAttribute(query.Index) + " BETWEEN :low AND :high"),
		ExpressionAttributeValues: item{":shard": text(shardName(query.Index, shard)), ":low": text(low), ":high": text(high)},
		ScanIndexForward:          aws.Bool(!query.NewestFirst),
		// The two extra are the cursor's own entry and the sign of another page.
		Limit: aws.Int32(int32(query.Limit) + 2),
	})
	var entries []store.Entry
	for len(entries) <= query.Limit && pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, it := range page.Items {
			entry := store.Entry{At: timeOf(it[positionAttribute(query.Index)]), Key: decodeKey(it)}
			if query.After == nil || entry.Compare(*query.After) != 0 {
				entries = append(entries, entry)
			}
		}
	}
	return entries, nil
}

// bounds returns the first and last position that a query may return.
func bounds(query store.Query) (low, high string) {
	const afterEveryKey = "\x7f"
	low, high = "0", afterEveryKey
	if !query.Until.IsZero() {
		high = position(store.Entry{At: query.Until, Key: store.Key{Partition: afterEveryKey}})
	}
	switch {
	case query.After == nil:
		return low, high
	case query.NewestFirst:
		return low, min(high, position(*query.After))
	default:
		return position(*query.After), high
	}
}
