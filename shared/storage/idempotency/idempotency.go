// Package idempotency gives a repeated request the answer of the first.
//
// The answer commits in the same transaction as the effect, so there is no "in
// progress" state to get stuck in. The first attempt writes the record blind,
// which keeps a key free of extra round trips unless it is really a repeat.
package idempotency

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/storage/txn"
)

const (
	defaultLifetime = 24 * time.Hour
	// VerifyLifetime is short because a replayed success is as good as a login.
	VerifyLifetime = 5 * time.Minute
)

// Key is a caller's Idempotency-Key.
type Key struct {
	// Owner identifies the API key, so that callers cannot see each other's answers.
	Owner string
	Value string
	// Route is the path that was called.
	Route string
	// Replayed is set by Run when it gives an earlier answer.
	Replayed bool
}

type contextKey struct{}

// WithKey returns a context in which Run honours key.
func WithKey(ctx context.Context, key *Key) context.Context {
	return context.WithValue(ctx, contextKey{}, key)
}

// Request describes a request, so that a repeat can be told from a reused key.
type Request struct {
	// Fields are the request's values, which must marshal to JSON. They get a
	// fast hash, so passwords go in Secrets instead.
	Fields  any
	Secrets Secrets
	// Lifetime is how long the key lasts; zero means 24 hours.
	Lifetime time.Duration
}

// Secrets are the passwords in a request.
type Secrets interface {
	// Witnesses returns a slow hash of each.
	Witnesses(ctx context.Context) ([]string, error)
	// Match reports whether witnesses were made from the same passwords.
	Match(ctx context.Context, witnesses []string) (bool, error)
}

type record struct {
	Fingerprint string    `json:"fingerprint"`
	Witnesses   []string  `json:"witnesses,omitempty"`
	ExpiresAt   time.Time `json:"expiresAt"`
	// Answer stays JSON until the fingerprint has shown what type it is.
	Answer  jsontext.Value `json:"answer,omitzero"`
	Refusal *problem.Error `json:"refusal,omitzero"`
	// RetryAfterMillis is the refusal's, which its own JSON leaves out.
	RetryAfterMillis int64 `json:"retryAfterMillis,omitzero"`
}

// Run is txn.Run for a request that may carry an idempotency key. It remembers
// the answer of a decision that wrote something, or that called Tx.Touch.
func Run[A any](ctx context.Context, db *txn.DB, request Request, decide func(tx *txn.Tx) (A, error)) (A, error) {
	key, ok := ctx.Value(contextKey{}).(*Key)
	if !ok {
		return txn.Run(ctx, db, decide)
	}
	var none A
	fields, err := json.Marshal(request.Fields, json.Deterministic(true))
	if err != nil {
		return none, fmt.Errorf("fingerprint the request: %w", err)
	}
	fingerprint := store.Digest(key.Route, string(fields))

	return txn.Run(ctx, db, func(tx *txn.Tx) (A, error) {
		answer, outcome := decide(tx)
		refusal, refused := errors.AsType[*problem.Error](outcome)
		if outcome != nil && !refused {
			return none, outcome
		}
		commits := tx.Commits(outcome)
		// The lookup follows the decision's own reads: if they saw the effect of
		// a twin that has just won, this sees the twin's answer.
		if !commits || tx.Repeated() {
			first, found, err := key.lookUp(tx)
			if err != nil {
				return none, err
			}
			if found {
				tx.Discard()
				return replay[A](ctx, first, key, fingerprint, request.Secrets)
			}
		}
		if commits {
			expiry := tx.Now().Add(cmp.Or(request.Lifetime, defaultLifetime))
			first := record{Fingerprint: fingerprint, ExpiresAt: expiry, Refusal: refusal}
			if refused {
				first.RetryAfterMillis = refusal.RetryAfter.Milliseconds()
			} else if first.Answer, err = json.Marshal(answer); err != nil {
				return none, fmt.Errorf("encode the answer: %w", err)
			}
			if request.Secrets != nil {
				if first.Witnesses, err = request.Secrets.Witnesses(ctx); err != nil {
					return none, err
				}
			}
			tx.Put(key.at(), first, store.Schedule{PurgeAt: expiry})
		}
		return answer, outcome
	})
}

// CheckUnused refuses a key that has an answer already. If a decision inside Run
// returns that refusal, a true repeat still gets the earlier answer. Run does not
// look again, so call it after every read on which the decision might refuse.
func CheckUnused(ctx context.Context, tx *txn.Tx) error {
	key, ok := ctx.Value(contextKey{}).(*Key)
	if !ok {
		return nil
	}
	_, found, err := key.lookUp(tx)
	if found {
		return reused()
	}
	return err
}

func (k *Key) at() store.Key {
	return store.Key{Partition: "idem#" + store.Digest(k.Owner, k.Value), Sort: "answer"}
}

func (k *Key) lookUp(tx *txn.Tx) (first record, found bool, err error) {
	found, err = tx.Get(k.at(), &first)
	return first, found && tx.Now().Before(first.ExpiresAt), err
}

func reused() error {
	return problem.New(problem.IdempotencyKeyReused, "this Idempotency-Key was used for a different request")
}

func replay[A any](ctx context.Context, r record, key *Key, fingerprint string, secrets Secrets) (A, error) {
	var none A
	same := r.Fingerprint == fingerprint
	if same && secrets != nil {
		var err error
		if same, err = secrets.Match(ctx, r.Witnesses); err != nil {
			return none, err
		}
	}
	if !same {
		return none, reused()
	}
	if r.Refusal != nil {
		key.Replayed = true
		return none, r.Refusal.After(time.Duration(r.RetryAfterMillis) * time.Millisecond)
	}
	var answer A
	if json.Unmarshal(r.Answer, &answer) != nil {
		// The decoder's own message could quote a secret.
		return none, fmt.Errorf("the stored answer is not a %T", answer)
	}
	key.Replayed = true
	return answer, nil
}
