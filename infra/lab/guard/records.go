package guard

import (
	"context"
	"crypto/rand"
	"errors"
	"hash/maphash"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/lockstep/lockstep/infra/lab/history"
	"github.com/lockstep/lockstep/shared/access/apikey"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/storage/keyring"
	"github.com/lockstep/lockstep/shared/storage/lease"
	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/storage/txn"
	"github.com/lockstep/lockstep/shared/token"
)

// Records runs the modes on one of Lockstep's stores.
type Records struct{ Store store.Store }

// Modes implements Backend.
func (Records) Modes() []Mode { return []Mode{Naive, Lock, Atomic, Lockstep} }

// Scratch implements Backend. The keyring lives only as long as the token.
func (r Records) Scratch(mode Mode, options Options) (Token, func(context.Context) error, error) {
	ring, err := keyring.Parse(keyring.Generate())
	if err != nil {
		return nil, nil, err
	}
	space := newScratch(r.Store, options.Delay)
	db := &txn.DB{Store: space, Keyring: ring}
	if mode == Lockstep {
		return product{service: token.Service{DB: db}, grace: options.Grace}, space.remove, nil
	}
	cells := &recordCells{db: db, seed: maphash.MakeSeed()}
	return handmade{cells: cells, mode: mode, deleteFirst: options.DeleteFirst}, space.remove, nil
}

// recordCells keeps each cell in a record.
type recordCells struct {
	db   *txn.DB
	seed maphash.Seed
	rows sync.Map // name → *row
}

// row stands in for a database's row lock; see write.
type row struct {
	sync.Mutex
	holds entry
}

func cellKey(name string) store.Key { return store.Key{Partition: name, Sort: "cell"} }

// revision is derived from the entry, since no value is ever written twice.
func (c *recordCells) revision(e entry) store.Revision {
	if e == (entry{}) {
		return 0
	}
	return store.Revision(maphash.Comparable(c.seed, e)>>1 | 1)
}

func (c *recordCells) read(ctx context.Context, name string) (current entry, err error) {
	err = retry(ctx, func() (bool, error) {
		record, err := c.db.Store.Get(ctx, cellKey(name))
		switch {
		case errors.Is(err, store.ErrNotFound):
			return true, nil
		case err != nil:
			return doneUnlessTransient(err)
		}
		return true, json.Unmarshal(record.Data, &current)
	})
	return current, err
}

// write is a plain "last writer wins". Lockstep's stores have no such write, and
// retrying a conditional one would make this mode slower than it really is. So
// writers queue for the row, as in a database, and each names what the one
// before left: one call to the store, which succeeds.
func (c *recordCells) write(ctx context.Context, name string, next entry) error {
	found, _ := c.rows.LoadOrStore(name, &row{})
	r := found.(*row)
	r.Lock()
	defer r.Unlock()
	return retry(ctx, func() (bool, error) {
		done, err := c.swap(ctx, name, r.holds, next)
		switch {
		case done:
			r.holds = next
		case err == nil: // The store was busy, or an unanswered write had landed.
			r.holds, err = c.read(ctx, name)
		}
		return done, err
	})
}

func (c *recordCells) swap(ctx context.Context, name string, old, next entry) (bool, error) {
	if old == next {
		return true, nil
	}
	data, err := json.Marshal(next)
	if err != nil {
		return false, err
	}
	done, err := doneUnlessTransient(c.db.Store.Commit(ctx, store.Write{
		Record: store.Record{Key: cellKey(name), Revision: c.revision(next), Data: data},
		Expect: c.revision(old),
		Delete: next == entry{},
	}))
	return done && err == nil, err
}

func (c *recordCells) ifFree(ctx context.Context, name string, work func(context.Context) error) (bool, error) {
	err := lease.Hold(ctx, c.db, name, rand.Text(), leaseTerm, func(held context.Context, _ lease.Grant) error { return work(held) })
	if _, taken := errors.AsType[*lease.HeldError](err); taken {
		return false, nil
	}
	return true, err
}

// product is the service that answers Lockstep's token routes.
type product struct {
	service token.Service
	grace   time.Duration
}

func (p product) Refresh(ctx context.Context) (Issued, error) {
	made, err := p.service.Refresh(ctx, apikey.Caller{}, wire.RefreshRequest{
		Subject: tokenCell, Kind: new(wire.KindRotating), GraceSeconds: new(int(p.grace / time.Second)),
	})
	return Issued{Version: made.Version, Value: made.Value}, err
}

func (p product) Verify(ctx context.Context, value string) (history.Outcome, error) {
	return p.show(ctx, tokenCell, value)
}

func (p product) IssueCode(ctx context.Context, number int64) (string, error) {
	made, err := p.service.Refresh(ctx, apikey.Caller{}, wire.RefreshRequest{Subject: codeCell(number)})
	return made.Value, err
}

func (p product) Spend(ctx context.Context, number int64, code string) (history.Outcome, error) {
	return p.show(ctx, codeCell(number), code)
}

func (p product) show(ctx context.Context, subject, value string) (history.Outcome, error) {
	_, err := p.service.Verify(ctx, apikey.Caller{}, wire.VerifyTokenRequest{Subject: subject, Value: value})
	switch problem.CodeOf(err) {
	case "":
		return history.OK, nil
	case problem.Unavailable:
		return history.Unanswered, err
	case problem.NotIssued:
		return history.Empty, nil
	default:
		return history.Refused, nil
	}
}
