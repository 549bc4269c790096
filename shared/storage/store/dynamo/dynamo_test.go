package dynamo_test

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/smithy-go/middleware"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/infra/test/testenv"
	"github.com/lockstep/lockstep/infra/test/testenv/awsfault"
	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/storage/store/dynamo"
	"github.com/lockstep/lockstep/shared/storage/store/storetest"
)

func record(sort string) store.Write { return storetest.Create("a#1", sort, store.Schedule{}) }

func TestConformance(t *testing.T) {
	server := testenv.AWS(t)
	storetest.Run(t, func(t *testing.T) storetest.Backend { return dynamo.New(server.DynamoDB(), server.Table(t)) })
}

func TestConformanceWithShortAndEmptyPages(t *testing.T) {
	server := testenv.AWS(t).With(awsfault.EmptyPages(2))
	storetest.Run(t, func(t *testing.T) storetest.Backend { return dynamo.New(server.DynamoDB(), server.Table(t)) })
}

func TestACommitIsSentOnceAndItsErrorSaysWhatIsKnown(t *testing.T) {
	var faults awsfault.Injector
	server := testenv.AWS(t).With(faults.Install)
	// AWS_MAX_ATTEMPTS sets this, and must not bring the retries back.
	s := dynamo.New(server.DynamoDB(func(o *dynamodb.Options) { o.RetryMaxAttempts = 5 }), server.Table(t))
	for name, test := range map[string]struct {
		fault awsfault.Fault
		busy  bool
	}{
		"transaction conflict":   {awsfault.TransactionConflict, true},
		"throttled":              {awsfault.Throttle, true},
		"over the capacity":      {awsfault.Refuse(http.StatusBadRequest, "ProvisionedThroughputExceededException"), true},
		"over the account limit": {awsfault.Refuse(http.StatusBadRequest, "RequestLimitExceeded"), true},
		"half of it shows":       {awsfault.Cancel("ConditionalCheckFailed", "TransactionConflict"), true},
		"lost request":           {awsfault.LoseRequest, false},
		"lost reply":             {awsfault.LoseReply, false},
		"500 after the write":    {awsfault.FailAfterEffect, false},
	} {
		t.Run(name, func(t *testing.T) {
			old := storetest.Create("a#"+t.Name(), "old", store.Schedule{})
			require.NoError(t, s.Commit(t.Context(), old))
			create := func(sort string) store.Write { return storetest.Create(old.Key.Partition, sort, store.Schedule{}) }
			for _, writes := range [][]store.Write{{create("1")}, {create("2"), create("3")}, {storetest.Remove(old.Record)}} {
				faults.Plan(awsfault.Writes, test.fault, awsfault.None)
				err := s.Commit(t.Context(), writes...)
				if err == nil || errors.Is(err, store.ErrConflict) || errors.Is(err, store.ErrBusy) != test.busy {
					t.Errorf("got %v; want busy to be %v, and no conflict", err, test.busy)
				}
				if left := faults.Clear(); left != 1 {
					t.Errorf("the commit was sent %d times", 2-left)
				}
			}
		})
	}
}

func TestAReadIsRetriedAndIsNeverStale(t *testing.T) {
	var faults awsfault.Injector
	server := testenv.AWS(t)
	empty := server.Table(t)
	s := dynamo.New(server.With(faults.Install, awsfault.Lag(func() string { return empty })).DynamoDB(), server.Table(t))
	write := record("s")
	require.NoError(t, s.Commit(t.Context(), write))
	faults.Plan([]string{"GetItem"}, awsfault.LoseReply)
	_, err := s.Get(t.Context(), write.Key)
	require.NoError(t, err)
	faults.Plan([]string{"BatchGetItem"}, awsfault.LoseReply)
	records, err := s.GetMany(t.Context(), write.Key, record("absent").Key)
	require.NoError(t, err)
	require.Len(t, records, 1)
	if records, err := s.List(t.Context(), store.Span{Partition: write.Key.Partition}); len(records) != 1 || err != nil || faults.Clear() != 0 {
		t.Errorf("listed %v, %v", records, err)
	}
}

func TestABatchThatIsNotReadInFullIsBusyAndShowsNothing(t *testing.T) {
	var faults awsfault.Injector
	server := testenv.AWS(t)
	table, first, second := server.Table(t), record("s"), storetest.Create("b#1", "s", store.Schedule{})
	require.NoError(t, dynamo.New(server.DynamoDB(), table).Commit(t.Context(), first, second))
	faults.Plan([]string{"BatchGetItem"}, awsfault.Throttle)
	for name, fault := range map[string]awsfault.Option{
		"throttled":   faults.Install,
		"unprocessed": awsfault.Unprocessed(func(partition string) bool { return partition == second.Key.Partition }),
	} {
		s := dynamo.New(server.With(fault).DynamoDB(func(o *dynamodb.Options) { o.RetryMaxAttempts = 1 }), table)
		records, err := s.GetMany(t.Context(), first.Key, second.Key)
		require.ErrorIs(t, err, store.ErrBusy, name)
		require.Empty(t, records, name)
	}
}

func TestACallThatHangsEndsBeforeItsRequestDoes(t *testing.T) {
	server := testenv.AWS(t)
	hang := func(stack *middleware.Stack) error {
		return stack.Finalize.Add(middleware.FinalizeMiddlewareFunc("hang",
			func(ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler) (middleware.FinalizeOutput, middleware.Metadata, error) {
				<-ctx.Done()
				return next.HandleFinalize(ctx, in)
			}), middleware.After)
	}
	s, write := dynamo.New(server.With(hang).DynamoDB(), server.Table(t)), record("s")
	s.SetTimeout(time.Millisecond)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	_, getErr := s.Get(ctx, write.Key)
	_, listErr := s.List(ctx, store.Span{Partition: write.Key.Partition})
	_, batchErr := s.GetMany(ctx, write.Key, record("other").Key)
	if !errors.Is(getErr, store.ErrBusy) || !errors.Is(listErr, store.ErrBusy) || !errors.Is(batchErr, store.ErrBusy) {
		t.Errorf("the reads gave %v, %v and %v, want busy", getErr, listErr, batchErr)
	}
	if err := s.Commit(ctx, write); err == nil || errors.Is(err, store.ErrBusy) {
		t.Errorf("the commit gave %v, want an unknown outcome", err)
	}
	require.NoError(t, ctx.Err())
}

func TestAnIndexPageFailsIfOneShardDoes(t *testing.T) {
	var faults awsfault.Injector
	server := testenv.AWS(t).With(faults.Install)
	faults.Plan([]string{"Query"}, awsfault.None, awsfault.Refuse(http.StatusBadRequest, "AccessDeniedException"))
	if page, err := dynamo.New(server.DynamoDB(), server.Table(t)).Index(t.Context(), store.Query{Index: store.Due, Limit: 1}); err == nil {
		t.Errorf("got %v, want an error", page)
	}
}

// The layout is a stored format, and docs/storage.md shows it.
func TestItemLayout(t *testing.T) {
	server := testenv.AWS(t)
	client, table := server.DynamoDB(), server.Table(t)
	write := storetest.Create("task#1", "task", store.Schedule{PurgeAt: time.UnixMilli(1_800_000_000_001), DueAt: time.UnixMilli(1_700_000_000_000)})
	write.Revision = 7
	require.NoError(t, dynamo.New(client, table).Commit(t.Context(), write))
	out, err := client.Scan(t.Context(), &dynamodb.ScanInput{TableName: &table})
	require.NoError(t, err)
	type (
		text   = types.AttributeValueMemberS
		number = types.AttributeValueMemberN
		binary = types.AttributeValueMemberB
	)
	want := []map[string]types.AttributeValue{{
		"pk": &text{Value: "task#1"}, "sk": &text{Value: "task"}, "rev": &number{Value: "7"}, "data": &binary{Value: []byte("task")},
		"purgeAt": &number{Value: "1800000000001"}, "ttl": &number{Value: "1800000001"},
		"dueShard": &text{Value: "due#0"}, "dueAt": &text{Value: "001700000000000 task#1 task"},
	}}
	if diff := cmp.Diff(want, out.Items, cmpopts.IgnoreUnexported(text{}, number{}, binary{})); diff != "" {
		t.Error(diff)
	}
}
