package api_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/infra/test/fixture"
	"github.com/lockstep/lockstep/shared/access/apikey"
	"github.com/lockstep/lockstep/shared/api"
	"github.com/lockstep/lockstep/shared/contract/route"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/platform/metrics"
	"github.com/lockstep/lockstep/shared/storage/kind"
	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/storage/store/memstore"
	"github.com/lockstep/lockstep/shared/storage/txn"
)

const adminKey = "an-admin-key-of-at-least-32-characters"

func newDB(t *testing.T) *txn.DB {
	t.Helper()
	db := fixture.NewDB(t, &memstore.Store{})
	require.NoError(t, apikey.Registry{DB: db}.Bootstrap(t.Context(), adminKey))
	return db
}

// handler serves work at POST /work.
func handler(db *txn.DB, log io.Writer, work func(context.Context) error) http.Handler {
	server := api.Server{Keys: apikey.NewChecker(db), Log: slog.New(slog.NewJSONHandler(log, nil)), Metrics: metrics.Discard{}}
	r := route.Route[wire.Empty, wire.Empty]{Spec: route.Spec{Pattern: "POST /work", Status: http.StatusOK}}
	return server.Handler(api.Bind(r, func(ctx context.Context, _ apikey.Caller, _ wire.Empty) (wire.Empty, error) {
		return wire.Empty{}, work(ctx)
	}))
}

// stalledStore answers no read before a given time.
type stalledStore struct {
	store.Store
	until time.Time
}

func (s stalledStore) Get(ctx context.Context, key store.Key) (store.Record, error) {
	select {
	case <-ctx.Done():
		return store.Record{}, ctx.Err()
	case <-time.After(time.Until(s.until)):
		return s.Store.Get(ctx, key)
	}
}

// pipeListener hands out connections in memory, whose deadlines follow simulated time.
type pipeListener chan net.Conn

func (l pipeListener) Accept() (net.Conn, error) {
	if conn, open := <-l; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (l pipeListener) Close() error   { close(l); return nil }
func (l pipeListener) Addr() net.Addr { return &net.TCPAddr{} }

func TestOnlyASlowCallerIsBlamedForASlowBody(t *testing.T) {
	const readTimeout = 15 * time.Second
	for name, test := range map[string]struct {
		stall, bodyDelay time.Duration
		want             int
	}{
		"the store stalls past the read timeout": {stall: readTimeout + time.Second, want: http.StatusOK},
		"the store stalls for good":              {stall: time.Hour, want: http.StatusServiceUnavailable},
		"the caller stalls":                      {bodyDelay: readTimeout + time.Second, want: http.StatusBadRequest},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				db := newDB(t)
				db.Store = stalledStore{db.Store, time.Now().Add(test.stall)}
				server := &http.Server{ReadTimeout: readTimeout, Handler: handler(db, io.Discard, context.Context.Err)}
				listener := make(pipeListener)
				go func() { _ = server.Serve(listener) }()
				defer server.Close()
				caller, served := net.Pipe()
				defer caller.Close()
				listener <- served

				fmt.Fprintf(caller, "POST /work HTTP/1.1\r\nHost: lockstep\r\nAuthorization: Bearer %s\r\nContent-Length: 2\r\n\r\n", adminKey)
				defer time.AfterFunc(test.bodyDelay, func() { fmt.Fprint(caller, "{}") }).Stop()
				response, err := http.ReadResponse(bufio.NewReader(caller), nil)
				require.NoError(t, err)
				defer response.Body.Close()
				if body, _ := io.ReadAll(response.Body); response.StatusCode != test.want {
					t.Errorf("got %d %s, want %d", response.StatusCode, body, test.want)
				}
				time.Sleep(time.Second) // net/http lingers before it closes a connection.
			})
		})
	}
}

func TestA503SaysWhetherARetryMayHelp(t *testing.T) {
	key := testRecords.Key("record", "a")
	// readAfter stores a text, damages its record, and reads it as a number.
	readAfter := func(damage func(*store.Record)) func(context.Context, *txn.DB) error {
		return func(ctx context.Context, db *txn.DB) error {
			require.NoError(t, db.Update(ctx, func(tx *txn.Tx) error {
				tx.Put(key, "hunter2", store.Schedule{})
				return nil
			}))
			record, err := db.Store.Get(ctx, key)
			require.NoError(t, err)
			damage(&record)
			damaged := &txn.DB{Store: oneRecord{record: record}, Keyring: db.Keyring}
			return damaged.Update(ctx, func(tx *txn.Tx) error {
				_, err := tx.Get(key, new(int))
				return err
			})
		}
	}
	for name, test := range map[string]struct {
		work           func(context.Context, *txn.DB) error
		detail, logged string
		transient      bool
	}{
		"a panic":          {work: func(context.Context, *txn.DB) error { panic("hunter2") }, detail: "internal error", logged: "server_test.go"},
		"a changed byte":   {work: readAfter(func(r *store.Record) { r.Data[len(r.Data)-1] ^= 1 }), detail: "damaged", logged: "seal"},
		"a cut record":     {work: readAfter(func(r *store.Record) { r.Data = r.Data[:2] }), detail: "damaged", logged: "seal"},
		"a later format":   {work: readAfter(func(r *store.Record) { r.Data[0]++ }), detail: "newer version", logged: "format"},
		"another revision": {work: readAfter(func(r *store.Record) { r.Revision-- }), detail: "damaged", logged: "revision"},
		"another type":     {work: readAfter(func(*store.Record) {}), detail: "damaged", logged: "int"},
		"an unknown key":   {work: readAfter(func(r *store.Record) { r.Data[2]++ }), detail: "keyring", logged: "l1"},
		"a store that is down": {
			work:   func(context.Context, *txn.DB) error { return errors.New("connection reset") },
			detail: "retry with the same Idempotency-Key", logged: "connection reset", transient: true,
		},
	} {
		var log strings.Builder
		db, answer, request := newDB(t), httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/work", nil)
		request.Header.Set("Authorization", "Bearer "+adminKey)
		handler(db, &log, func(ctx context.Context) error { return test.work(ctx, db) }).ServeHTTP(answer, request)

		var got api.Problem
		require.NoError(t, json.Unmarshal(answer.Body.Bytes(), &got))
		id := answer.Header().Get("X-Request-Id")
		if got.Status != http.StatusServiceUnavailable || !strings.Contains(got.Detail, test.detail) || strings.Contains(got.Detail, key.Partition) {
			t.Errorf("%s: got %+v", name, got)
		}
		invitesRetry := answer.Header().Get("Retry-After") != "" || strings.Contains(got.Detail, "retry") || strings.Contains(got.Detail, "busy")
		if invitesRetry != test.transient || !test.transient && !strings.Contains(got.Detail, id) {
			t.Errorf("%s: request %s got %q with %v", name, id, got.Detail, answer.Header())
		}
		_, cause, _ := strings.Cut(log.String(), `"error":`)
		if !strings.Contains(log.String(), id) || !strings.Contains(cause, test.logged) || strings.Contains(log.String()+got.Detail, "hunter2") {
			t.Errorf("%s: the log has %s", name, &log)
		}
	}
}

// oneRecord is a store that answers every read with the same record.
type oneRecord struct {
	store.Store
	record store.Record
}

func (s oneRecord) Get(context.Context, store.Key) (store.Record, error) { return s.record, nil }

var testRecords = kind.Declare("test", kind.Keep, kind.Nameless)
