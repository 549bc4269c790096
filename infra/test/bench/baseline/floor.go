package main

import (
	"context"
	"strconv"
	"time"

	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/storage/store/sqlstore"
)

// floor makes one durable conditional write for each call, and no read: the code
// is the record's revision, so the condition is the comparison.
type floor struct{ store *sqlstore.Store }

const spent store.Revision = 1 << 40

func openFloor(file string) (floor, error) {
	s, err := sqlstore.OpenSQLite(context.Background(), file)
	return floor{s}, err
}

func (f floor) issue(ctx context.Context, subject, code string) error {
	return f.write(ctx, subject, 0, revisionOf(code))
}

func (f floor) verify(ctx context.Context, subject, code string) error {
	return f.write(ctx, subject, revisionOf(code), spent)
}

func (f floor) write(ctx context.Context, subject string, from, to store.Revision) error {
	return f.store.Commit(ctx, store.Write{Expect: from, Record: store.Record{
		Key: store.Key{Partition: "tok#" + store.Digest(subject), Sort: "code"}, Revision: to,
		Schedule: store.Schedule{PurgeAt: time.Now().Add(time.Hour).Truncate(time.Hour)},
	}})
}

func revisionOf(code string) store.Revision {
	number, _ := strconv.Atoi(code)
	return store.Revision(number + 1)
}
