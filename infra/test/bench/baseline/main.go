// Command baseline serves what Lockstep is measured against. No baseline checks
// an API key, encrypts a record or writes a log.
//
//	baseline ADDRESS empty
//	baseline ADDRESS floor SQLITE-FILE
//	baseline ADDRESS redis HOST:PORT
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log"
	"math/big"
	"net/http"
	"os"
	"runtime"
	"runtime/debug"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/redis/go-redis/v9"

	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/storage/store/sqlstore"
)

// codes keeps one-time codes.
type codes interface {
	issue(ctx context.Context, subject, code string) error
	verify(ctx context.Context, subject, code string) error
}

func main() {
	// The same settings as Lockstep's, to space out collections.
	defer runtime.KeepAlive(make([]byte, 64<<20))
	debug.SetGCPercent(70)
	handler, err := choose(os.Args[2], os.Args[3:])
	if err != nil {
		log.Fatal(err)
	}
	log.Fatal(http.ListenAndServe(os.Args[1], handler))
}

func choose(kind string, args []string) (http.Handler, error) {
	switch kind {
	case "empty":
		return http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }), nil
	case "floor":
		store, err := openFloor(args[0])
		return routes(store), err
	case "redis":
		return routes(openRedis(args[0])), nil
	}
	return nil, errors.New("the baselines are empty, floor and redis")
}

func routes(store codes) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST /v1/tokens/refresh", serve(func(ctx context.Context, in wire.RefreshRequest) (wire.Token, error) {
		number, err := rand.Int(rand.Reader, big.NewInt(1e6))
		if err != nil {
			return wire.Token{}, err
		}
		code := fmt.Sprintf("%06d", number.Int64())
		return wire.Token{Value: code}, store.issue(ctx, in.Subject, code)
	}))
	mux.Handle("POST /v1/tokens/verify", serve(func(ctx context.Context, in wire.VerifyTokenRequest) (wire.TokenVerified, error) {
		return wire.TokenVerified{Valid: true}, store.verify(ctx, in.Subject, in.Value)
	}))
	return mux
}

func serve[In, Out any](handle func(context.Context, In) (Out, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var in In
		var out Out
		err := json.UnmarshalRead(r.Body, &in)
		if err == nil {
			out, err = handle(r.Context(), in)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusUnprocessableEntity)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.MarshalWrite(w, out)
	}
}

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

// handMade is the usual service: one script for each call, with limits on sends and guesses.
type handMade struct{ client *redis.Client }

var (
	issueScript = redis.NewScript(`
		if redis.call('HINCRBY', KEYS[1], 'sends', 1) > 5 then return redis.error_reply('rate limited') end
		redis.call('HSET', KEYS[1], 'code', ARGV[1])
		return redis.call('EXPIRE', KEYS[1], 300)`)
	verifyScript = redis.NewScript(`
		local held = redis.call('HMGET', KEYS[1], 'code', 'guesses')
		if not held[1] then return redis.error_reply('not issued') end
		if tonumber(held[2] or 0) >= 5 then return redis.error_reply('locked') end
		if held[1] == ARGV[1] then return redis.call('DEL', KEYS[1]) end
		redis.call('HINCRBY', KEYS[1], 'guesses', 1)
		return redis.error_reply('mismatch')`)
)

// openRedis has a connection for every caller, so that all of them can share one fsync.
func openRedis(address string) handMade {
	return handMade{redis.NewClient(&redis.Options{Addr: address, PoolSize: 128, MinIdleConns: 64})}
}

func (h handMade) issue(ctx context.Context, subject, code string) error {
	return issueScript.Run(ctx, h.client, []string{"code:" + subject}, code).Err()
}

func (h handMade) verify(ctx context.Context, subject, code string) error {
	return verifyScript.Run(ctx, h.client, []string{"code:" + subject}, code).Err()
}
