// Package idempotency gives a repeated request the answer of the first.
//
// The answer commits in the same transaction as the effect, so there is no "in
// progress" state to get stuck in. The first attempt writes the record without
// reading it, so a key costs an extra round trip only when it is a repeat.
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
	"github.com/lockstep/lockstep/shared/storage/kind"
	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/storage/txn"
)

const (
	defaultLifetime = 24 * time.Hour
	// VerifyLifetime is short because a replayed success is as good as a login.
	VerifyLifetime = 5 * time.Minute
)

// Key is a caller's Idempotency-Key. A nil *Key stands for a request without one.
type Key struct {
	// Owner identifies the API key, so that callers cannot see each other's answers.
	Owner string
	Value string
	// Route is the path that was called.
	Route string
	// Replayed is set by Run when it gives an earlier answer.
	Replayed bool
}

// WasReplayed is Replayed for a key that may be nil.
func (k *Key) WasReplayed() bool { return k != nil && k.Replayed }

// Request describes a request, so that a repeat can be told from a reused key.
type Request struct {
	// Fields are the request's values, which must marshal to JSON. They get a
	// fast hash, so passwords go in Secrets instead.
	Fields  any
	Secrets Secrets
	// Lifetime is how long the key lasts; zero means 24 hours.
	Lifetime time.Duration
	// Guard is nil if the answer stays good for the key's whole lifetime.
	Guard Guard
}

// Guard keeps an answer from being given again after an event that voids it, such as
// the erasure of its account.
type Guard interface {
	// Stamp returns a count of such events, as the transaction leaves it.
	Stamp(tx *txn.Tx) (int64, error)
	// Check returns the refusal that takes the place of an answer with this stamp, or nil.
	Check(tx *txn.Tx, stamp int64) error
}

// Secrets are the passwords in a request.
type Secrets interface {
	// Hashes returns a slow hash of each.
	Hashes(ctx context.Context) ([]string, error)
	// Match reports whether the hashes were made from the same passwords.
	Match(ctx context.Context, hashes []string) (bool, error)
}

var answers = kind.Declare("idem", restore, kind.ByExpiry)

// restore drops the answers that accepted a credential, since a replay of one is
// as good as a login.
func restore(item *kind.Item, _ kind.Gap) (keep bool, err error) {
	var r record
	var answer struct {
		Valid bool `json:"valid"`
	}
	accepted := json.Unmarshal(item.Body, &r) == nil && json.Unmarshal(r.Answer, &answer) == nil && answer.Valid
	return !accepted, nil
}

type record struct {
	Fingerprint  string    `json:"fingerprint"`
	SecretHashes []string  `json:"witnesses,omitempty"`
	ExpiresAt    time.Time `json:"expiresAt"`
	Stamp        int64     `json:"stamp,omitzero"`
	// Answer stays JSON until the fingerprint has shown what type it is.
	Answer  jsontext.Value `json:"answer,omitzero"`
	Refusal *problem.Error `json:"refusal,omitzero"`
	// RetryAfterMillis is the refusal's, which its own JSON leaves out.
	RetryAfterMillis int64 `json:"retryAfterMillis,omitzero"`
}

// Run is txn.Run for a request that may carry an idempotency key. It remembers
// the answer of a transaction that wrote something, or that called Tx.Touch.
func Run[A any](ctx context.Context, db *txn.DB, key *Key, request Request, decide func(tx *txn.Tx) (A, error)) (A, error) {
	if key == nil {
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
		// The lookup comes after decide's reads. If they saw the effect of a
		// concurrent copy of this request, it sees that copy's answer.
		if !commits || tx.Repeated() {
			first, found, err := key.lookUp(tx)
			if err != nil {
				return none, err
			}
			if found {
				tx.Discard()
				return replay[A](ctx, tx, first, key, fingerprint, request)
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
				if first.SecretHashes, err = request.Secrets.Hashes(ctx); err != nil {
					return none, err
				}
			}
			if request.Guard != nil {
				if first.Stamp, err = request.Guard.Stamp(tx); err != nil {
					return none, err
				}
			}
			tx.Create(key.recordKey(), first, store.Schedule{PurgeAt: expiry})
		}
		return answer, outcome
	})
}

// CheckUnused refuses a key that has an answer already. If a transaction inside Run
// returns that refusal, a true repeat still gets the earlier answer. The lookup is
// cached for the attempt, so call it after every read that could make the transaction
// refuse.
func (k *Key) CheckUnused(tx *txn.Tx) error {
	if k == nil {
		return nil
	}
	_, found, err := k.lookUp(tx)
	if found {
		return reused()
	}
	return err
}

func (k *Key) recordKey() store.Key {
	return answers.Key(store.Digest(k.Owner, k.Value), "answer")
}

func (k *Key) lookUp(tx *txn.Tx) (first record, found bool, err error) {
	found, err = tx.Get(k.recordKey(), &first)
	return first, found && tx.Now().Before(first.ExpiresAt), err
}

func reused() error {
	return problem.New(problem.IdempotencyKeyReused, "this Idempotency-Key was used for a different request")
}

func replay[A any](ctx context.Context, tx *txn.Tx, r record, key *Key, fingerprint string, request Request) (A, error) {
	var none A
	same := r.Fingerprint == fingerprint
	if same && request.Secrets != nil {
		var err error
		if same, err = request.Secrets.Match(ctx, r.SecretHashes); err != nil {
			return none, err
		}
	}
	if !same {
		return none, reused()
	}
	if request.Guard != nil {
		if err := request.Guard.Check(tx, r.Stamp); err != nil {
			return none, err
		}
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
