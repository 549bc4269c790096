package token

import (
	"context"

	"github.com/lockstep/lockstep/shared/access/apikey"
	"github.com/lockstep/lockstep/shared/contract/field"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/storage/idempotency"
	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/storage/txn"
)

// Revoke ends the values of one purpose, or of all of a subject's.
func (s Service) Revoke(ctx context.Context, caller apikey.Caller, request wire.RevokeRequest) (wire.Empty, error) {
	switch err := field.Check(&request); {
	case err != nil:
		return wire.Empty{}, err
	case request.All && request.Purpose != nil:
		return wire.Empty{}, problem.Invalid("purpose", "must be left out when all is true")
	case !request.All && request.Purpose == nil:
		return wire.Empty{}, problem.Invalid("purpose", "is required unless all is true")
	}
	if request.All {
		return wire.Empty{}, s.revokeAll(ctx, caller.Idempotency, request)
	}
	return idempotency.Run(ctx, s.DB, caller.Idempotency, idempotency.Request{Fields: request}, func(tx *txn.Tx) (wire.Empty, error) {
		tx.Touch() // A late repeat must not end a value issued since.
		return wire.Empty{}, revokeEach(tx, []store.Key{nameOf(request.Subject, request.Purpose).key()})
	})
}

// revokeAll is one commit unless the subject has more tokens than a commit
// takes. Then they go in batches and the idempotency record last, so that a
// request that was cut short is finished by its retry.
func (s Service) revokeAll(ctx context.Context, key *idempotency.Key, request wire.RevokeRequest) error {
	repeatable := idempotency.Request{Fields: request}
	var listed *txn.Tx
	remaining, err := idempotency.Run(ctx, s.DB, key, repeatable, func(tx *txn.Tx) ([]store.Key, error) {
		keys, err := tx.List(partition(request.Subject))
		if err != nil || len(keys) >= store.MaxWrites { // The idempotency record takes one write.
			listed = tx
			return keys, err
		}
		tx.Touch()
		return nil, revokeEach(tx, keys)
	})
	if err != nil || len(remaining) == 0 {
		return err
	}
	err = s.DB.UpdateInBatches(ctx, listed, remaining, func(tx *txn.Tx, batch []store.Key) error {
		if err := revokeEach(tx, batch); err != nil || !tx.Repeated() {
			return err
		}
		// If a concurrent copy of this request has answered meanwhile, these values are newer than that.
		return key.CheckUnused(tx)
	})
	if err != nil && problem.CodeOf(err) != problem.IdempotencyKeyReused {
		return err
	}
	_, err = idempotency.Run(ctx, s.DB, key, repeatable, func(tx *txn.Tx) ([]store.Key, error) {
		tx.Touch()
		return nil, nil
	})
	return err
}

func revokeEach(tx *txn.Tx, keys []store.Key) error {
	for _, key := range keys {
		var r record
		found, err := tx.Get(key, &r)
		if err != nil {
			return err
		}
		if found && r.revoke(tx.Now()) {
			tx.Put(key, r, r.schedule())
		}
	}
	return nil
}
