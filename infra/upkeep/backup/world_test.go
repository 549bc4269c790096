package backup_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/infra/test/fixture"
	"github.com/lockstep/lockstep/infra/upkeep/backup"
	"github.com/lockstep/lockstep/shared/authenticator"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/password"
	"github.com/lockstep/lockstep/shared/password/delivery"
	"github.com/lockstep/lockstep/shared/password/hash"
	"github.com/lockstep/lockstep/shared/platform/metrics"
	"github.com/lockstep/lockstep/shared/platform/queue"
	"github.com/lockstep/lockstep/shared/storage/keyring"
	"github.com/lockstep/lockstep/shared/storage/kind"
	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/storage/store/memstore"
	"github.com/lockstep/lockstep/shared/storage/txn"
	"github.com/lockstep/lockstep/shared/target"
	"github.com/lockstep/lockstep/shared/token"
)

type backend interface {
	store.Store
	store.Scanner
}

// world is a deployment's real services on a clock that the test sets.
type world struct {
	*testing.T
	backup.Deployment
	now       time.Time
	tokens    token.Service
	devices   authenticator.Service
	passwords *password.Service
}

var start = time.Date(2026, 12, 1, 9, 0, 0, 0, time.UTC)

func newWorld(t *testing.T, s backend, ring *keyring.Keyring) *world {
	w := &world{T: t, now: start}
	db := &txn.DB{Store: s, Keyring: ring, Clock: func() time.Time { return w.now }}
	w.Deployment = backup.Deployment{DB: db, Scanner: s, AwaitGate: func(context.Context) error { return nil }}
	w.tokens, w.devices = token.Service{DB: db}, authenticator.Service{DB: db}
	w.passwords = fixture.Passwords(db, hash.New(), lostMessages{}, metrics.Discard{})
	return w
}

// emptyWorld has a keyring of its own, and has never been started.
func emptyWorld(t *testing.T, s backend) *world {
	ring, err := keyring.Parse(keyring.Generate())
	if err != nil {
		t.Fatal(err)
	}
	return newWorld(t, s, ring)
}

func startedWorld(t *testing.T) *world {
	w := emptyWorld(t, &memstore.Store{})
	require.NoError(w, w.DB.CheckKeyring(t.Context()))
	return w
}

func (w *world) refuses(err error, cause string) {
	w.Helper()
	if err == nil || !strings.Contains(err.Error(), cause) {
		w.Fatalf("got %v, want an error that says %q", err, cause)
	}
}

// outcome is what a call came to: "ok", or a problem's code.
type outcome string

func outcomeOf[A any](_ A, err error) outcome {
	if refusal, ok := errors.AsType[*problem.Error](err); ok {
		return outcome(refusal.Code)
	} else if err != nil {
		return outcome(err.Error())
	}
	return "ok"
}

func (w *world) want(what string, want, got outcome) {
	w.Helper()
	if got != want {
		w.Errorf("%s: got %s, want %s", what, got, want)
	}
}

// ok is for the calls that set a test up. It panics so that it can wrap a call directly.
func ok[A any](answer A, err error) A {
	if err != nil {
		panic(err)
	}
	return answer
}

func (w *world) archive(take func(context.Context, io.Writer) (backup.Manifest, error)) backup.Archive {
	var file bytes.Buffer
	ok(take(w.Context(), &file))
	return ok(backup.Check(bytes.NewReader(file.Bytes()), w.DB.Keyring))
}

func (w *world) backUp() backup.Archive { return w.archive(w.Backup) }

func (w *world) backUpFinally() backup.Archive { return w.archive(w.FinalBackup) }

// recovered is a new deployment, made from the archive at w's time.
func (w *world) recovered(archive backup.Archive) *world {
	next := emptyWorld(w.T, &memstore.Store{})
	next.now = w.now
	require.NoError(w, next.Restore(w.Context(), archive, backup.Recover))
	return next
}

func (w *world) records() (all []store.Record) {
	require.NoError(w, w.Scanner.Scan(w.Context(), store.Key{}, func(record store.Record) error {
		all = append(all, record)
		return nil
	}))
	return all
}

// items are the records, opened, but for the store's own key check.
func (w *world) items() map[store.Key]kind.Item {
	items := map[store.Key]kind.Item{}
	for _, record := range w.records() {
		items[record.Key] = ok(w.DB.Open(record))
	}
	delete(items, txn.GateKey())
	return items
}

func (w *world) addTarget(name string) {
	settings := wire.TargetSettings{Type: wire.TargetPostgres, URL: "postgres://sync@127.0.0.1:1/app", Accounts: []string{"*"}}
	ok(target.Registry{DB: w.DB}.Put(w.Context(), name, wire.TargetRequest{TargetSettings: settings, Secret: new("connection password")}))
}

func (w *world) reset(userID, password string, targets ...string) wire.Task {
	return ok(w.passwords.Reset(w.Context(), fixture.Named("admin"), wire.ResetRequest{UserID: userID, NewPassword: password, Targets: targets})).Task
}

// deliver makes one attempt at a task, and returns it as it is then.
func (w *world) deliver(taskID string, to target.Connector) wire.Task {
	ok(delivery.Worker{Service: w.passwords.Delivery, Targets: to}.Handle(w.Context(), queue.Message{TaskID: taskID}))
	return ok(w.passwords.Delivery.Task(w.Context(), taskID, 0))
}

func (w *world) retry(taskID string, force bool, to target.Connector) wire.Task {
	return w.deliver(ok(w.passwords.Delivery.Retry(w.Context(), fixture.Named("admin"), taskID, wire.RetryRequest{Force: force})).TaskID, to)
}

type lostMessages struct{}

func (lostMessages) Send(context.Context, ...queue.Message) error { return nil }

// account stands for a target that holds one user, and obeys the fence.
type account struct {
	target.Target
	Held target.Stored
	// refusal, if set, is the answer to every delivery.
	refusal error
	// before, if set, runs while the task is in flight.
	before func()
}

func (a *account) Connect(target.Config) (target.Target, error) { return a, nil }

func (a *account) Deliver(ctx context.Context, delivery target.Delivery) error {
	if a.before != nil {
		a.before()
	}
	if a.refusal != nil {
		return a.refusal
	}
	version, err := delivery.Fence.Admit(ctx, a.Held)
	if err == nil {
		a.Held = target.Stored{Fingerprint: delivery.Verifier.Fingerprint(), Version: version}
	}
	return err
}
