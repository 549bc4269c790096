package sqlstore

import (
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lockstep/lockstep/shared/storage/store"
)

const (
	columns = `pk, sk, revision, data, purge_at, due_at, failed_at, created_at`

	selectSpan  = `SELECT ` + columns + ` FROM lockstep_records WHERE pk = $1 AND sk > $2 ORDER BY sk LIMIT $3`
	selectKeys  = `SELECT pk, sk FROM lockstep_records WHERE (pk, sk) > ($1, $2) AND pk < $3 ORDER BY pk, sk LIMIT $4`
	selectAfter = `SELECT ` + columns + ` FROM lockstep_records WHERE (pk, sk) > ($1, $2) ORDER BY pk, sk`

	// Each of these affects one row, or none if the record is not as expected.
	insertRecord = `INSERT INTO lockstep_records (` + columns + `) VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT DO NOTHING`
	updateRecord = `UPDATE lockstep_records SET revision = $3, data = $4, purge_at = $5, due_at = $6, failed_at = $7, created_at = $8
		WHERE pk = $1 AND sk = $2 AND revision = $9`
	deleteRecord = `DELETE FROM lockstep_records WHERE pk = $1 AND sk = $2 AND revision = $3`
	lockRecord   = `SELECT FROM lockstep_records WHERE pk = $1 AND sk = $2 AND revision = $3 FOR SHARE`
)

// keysPerSelect bounds the statements that each connection prepares.
const keysPerSelect = 8

// selectMany has a statement for each number of keys, from one.
var selectMany = func() (texts []string) {
	var selects []string
	for i := range keysPerSelect {
		selects = append(selects, fmt.Sprintf(`SELECT %s FROM lockstep_records WHERE pk = $%d AND sk = $%d`, columns, 2*i+1, 2*i+2))
		texts = append(texts, strings.Join(selects, " UNION ALL "))
	}
	return texts
}()

// lookups are the statements that read some records.
func lookups(keys []store.Key) (statements []statement) {
	for some := range slices.Chunk(keys, keysPerSelect) {
		args := make([]any, 0, 2*len(some))
		for _, key := range some {
			args = append(args, key.Partition, key.Sort)
		}
		statements = append(statements, statement{selectMany[len(some)-1], args})
	}
	return statements
}

type indexOrder struct {
	index       store.Index
	newestFirst bool
}

// indexQueries take the entry to start after, the latest time and a limit.
var indexQueries = func() map[indexOrder]string {
	const text = `SELECT %[1]s_at, pk, sk FROM lockstep_records
		WHERE %[1]s_at IS NOT NULL AND (%[1]s_at, pk, sk) %[2]s ($1, $2, $3) AND %[4]s%[1]s_at <= $4
		ORDER BY %[1]s_at %[3]s, pk %[3]s, sk %[3]s LIMIT $5`
	queries := map[indexOrder]string{}
	for _, index := range store.Indexes {
		queries[indexOrder{index, false}] = fmt.Sprintf(text, index, ">", "ASC", "")
		// Going backwards there are two upper bounds. The plus sign makes the
		// planner seek to the cursor, instead of walking there from the other.
		queries[indexOrder{index, true}] = fmt.Sprintf(text, index, "<", "DESC", "+")
	}
	return queries
}()

type statement struct {
	text string
	args []any
}

func statementFor(w store.Write) statement {
	if w.Delete {
		return statement{deleteRecord, []any{w.Key.Partition, w.Key.Sort, int64(w.Expect)}}
	}
	data := w.Data
	if data == nil {
		data = []byte{} // Drivers send nil as NULL.
	}
	args := []any{
		w.Key.Partition, w.Key.Sort, int64(w.Revision), data,
		toMillis(w.Schedule.PurgeAt), toMillis(w.Schedule.DueAt), toMillis(w.Schedule.FailedAt), toMillis(w.Schedule.CreatedAt),
		int64(w.Expect),
	}
	if w.Expect == 0 {
		return statement{insertRecord, args[:len(args)-1]}
	}
	return statement{updateRecord, args}
}

type row interface{ Scan(into ...any) error }

func scanRecord(r row) (store.Record, error) {
	var record store.Record
	var purge, due, failed, created sql.NullInt64
	err := r.Scan(&record.Key.Partition, &record.Key.Sort, (*int64)(&record.Revision), &record.Data, &purge, &due, &failed, &created)
	record.Schedule = store.Schedule{PurgeAt: toTime(purge), DueAt: toTime(due), FailedAt: toTime(failed), CreatedAt: toTime(created)}
	return record, err
}

func eachRecord(visit func(store.Record) error) func(row) error {
	return func(r row) error {
		record, err := scanRecord(r)
		if err != nil {
			return err
		}
		return visit(record)
	}
}

func collectInto(records *[]store.Record) func(row) error {
	return eachRecord(func(record store.Record) error {
		*records = append(*records, record)
		return nil
	})
}

func scanEntry(r row) (store.Entry, error) {
	var key store.Key
	var at sql.NullInt64
	err := r.Scan(&at, &key.Partition, &key.Sort)
	return store.Entry{At: toTime(at), Key: key}, err
}

func toMillis(t time.Time) any {
	if t.IsZero() {
		return nil
	}
	return t.UnixMilli()
}

func toTime(millis sql.NullInt64) time.Time {
	if !millis.Valid {
		return time.Time{}
	}
	return time.UnixMilli(millis.Int64).UTC()
}
