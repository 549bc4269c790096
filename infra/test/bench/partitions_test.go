package bench

import (
	"context"
	"crypto/rand"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/password/hash"
	"github.com/lockstep/lockstep/shared/storage/store"
)

// visits counts the reads and writes of each partition.
type visits struct {
	store.Store
	counts map[string]int
}

func (v *visits) Get(ctx context.Context, key store.Key) (store.Record, error) {
	v.counts[key.Partition]++
	return v.Store.Get(ctx, key)
}

func (v *visits) GetMany(ctx context.Context, keys ...store.Key) ([]store.Record, error) {
	for _, key := range keys {
		v.counts[key.Partition]++
	}
	return v.Store.GetMany(ctx, keys...)
}

func (v *visits) List(ctx context.Context, span store.Span) ([]store.Record, error) {
	v.counts[span.Partition]++
	return v.Store.List(ctx, span)
}

func (v *visits) Commit(ctx context.Context, writes ...store.Write) error {
	for _, write := range writes {
		v.counts[write.Key.Partition]++
	}
	return v.Store.Commit(ctx, writes...)
}

func TestChangesAndTheirDeliveriesShareNoPartition(t *testing.T) {
	const users = 200
	_, db := meteredDB(t)
	sync, deliver := stackPasswords(t, db, quickHasher{hash.New()})
	reset := func(user string) (wire.Changed, error) {
		return sync.Reset(t.Context(), withKey(), wire.ResetRequest{UserID: user, NewPassword: password})
	}
	change := func(user string) (wire.Changed, error) {
		return sync.Change(t.Context(), withKey(), wire.ChangeRequest{UserID: user, OldPassword: password, NewPassword: "another password"})
	}
	seen := &visits{Store: db.Store}
	db.Store = seen
	for i, work := range []func(string) (wire.Changed, error){reset, reset, change} {
		seen.counts = map[string]int{}
		for user := range users {
			changed, err := work(fmt.Sprint("user ", user))
			require.NoError(t, err)
			deliver(changed)
		}
		if i == 0 {
			delete(seen.counts, "pwd#restore") // A user who has no record yet gets their first version from there.
		}
		for partition, count := range seen.counts {
			if count > users/2 {
				t.Errorf("round %d: %d changes came to %s %d times", i, users, partition, count)
			}
		}
	}
}

// quickHasher skips the slow hash, and takes any guess.
type quickHasher struct{ *hash.Hasher }

func (quickHasher) Hash(context.Context, string) (string, error) {
	return "sha256:" + store.Digest(rand.Text()), nil
}

func (quickHasher) Check(_ context.Context, stored, _ string) (bool, string, error) {
	return true, stored, nil
}
