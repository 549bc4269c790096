package bulkimport

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/shared/client"
	"github.com/lockstep/lockstep/shared/storage/store"
)

// passwordStretch is the most users that are put in order together. More would
// save few writes, and cost memory and a longer wait for their results.
const passwordStretch = 1 << 15

// Sender takes rows to a server.
type Sender[Request any] struct {
	// send gets from 1 to batch rows, and returns a result for each.
	send  func(context.Context, []Request) []error
	batch int
	// Up to stretch rows at a time are sent in the order of their rank.
	stretch int
	rank    func(Request) string
}

// OneByOne gives each row a request of its own, in the file's order.
func OneByOne[Request any](send func(context.Context, Request) error) Sender[Request] {
	return Sender[Request]{
		send:  func(ctx context.Context, rows []Request) []error { return []error{send(ctx, rows[0])} },
		batch: 1, stretch: 1, rank: func(Request) string { return "" },
	}
}

// PasswordBatches gives send as many users at a time as SendPasswords takes.
//
// They go in the order of their records' keys, so that a commit changes a few pages of a SQL store's
// index, and not four for each user. The order skips a key's first character, which picks one of the
// partitions that list the accounts: on DynamoDB, one at a time would be hot.
func PasswordBatches(send func(context.Context, []Password) []error) Sender[Password] {
	return Sender[Password]{
		send: send, batch: client.MaxImportBatch,
		stretch: passwordStretch, rank: func(p Password) string { return store.Digest(p.UserID)[1:] },
	}
}

// batches groups the indexes of the rows that have no Err, in the order in which to send them.
func (s Sender[Request]) batches(rows []Row[Request]) [][]int {
	var good []int
	ranks := make([]string, len(rows))
	for i, row := range rows {
		if row.Err == nil {
			good, ranks[i] = append(good, i), s.rank(row.Request)
		}
	}
	slices.SortFunc(good, func(a, b int) int { return strings.Compare(ranks[a], ranks[b]) })
	return slices.Collect(slices.Chunk(good, s.batch))
}

// SendPasswords imports up to client.MaxImportBatch users, and returns a result for each.
func SendPasswords(ctx context.Context, api *client.Client, rows []Password) []error {
	answer, err := api.ImportPasswords(ctx, client.ImportPasswordsRequest{Users: rows})
	if len(rows) > 1 && oneRowMayCause(err) {
		return sendEachAlone(ctx, api, rows)
	}
	results := make([]error, len(rows))
	for i := range results {
		if err != nil {
			results[i] = err
		} else if result := answer.Results[i]; result.Code != "" {
			results[i] = &client.Error{Code: result.Code, Detail: result.Detail}
		}
	}
	return results
}

func sendEachAlone(ctx context.Context, api *client.Client, rows []Password) []error {
	results := slices.Repeat([]error{errNotSent}, len(rows))
	for i := range rows {
		if results[i] = SendPasswords(ctx, api, rows[i:i+1])[0]; stopsImport(results[i]) {
			break
		}
	}
	return results
}

// oneRowMayCause reports whether a single row can fail a whole batch like this: by its size or its
// text, or by a damaged record. That is a 503 of Lockstep's own, without Retry-After.
func oneRowMayCause(err error) bool {
	e, ok := errors.AsType[*client.Error](err)
	return ok && (e.Code == client.InvalidRequest || e.Code == client.TooLarge ||
		e.Status == http.StatusServiceUnavailable && e.RetryAfter == 0 && e.RequestID != "")
}
