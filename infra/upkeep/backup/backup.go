// Package backup copies a store to one sealed file, and that file to any store.
package backup

import (
	"context"
	"errors"
	"io"

	"github.com/lockstep/lockstep/shared/storage/kind"
	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/storage/txn"
)

var (
	// ErrMoved means that a backup would have copied a store that a move has frozen.
	ErrMoved = errors.New("the store was frozen by `lockstep backup --final`; name the one that it moved to with --store or LOCKSTEP_STORE, " +
		"or repeat the final backup, or call off the move with `lockstep unfreeze`")
	errUnused = errors.New("no Lockstep has ever run on this store; check --data and --store")
)

// Deployment is a store to back up or to restore into.
type Deployment struct {
	DB      *txn.DB
	Scanner store.Scanner
	// AwaitGate returns once every node obeys the gate, as txn.AwaitGate does.
	AwaitGate func(context.Context) error
}

// Backup writes every record to out while the nodes go on serving. It refuses a
// frozen store, whose deployment may have moved on without it.
func (d Deployment) Backup(ctx context.Context, out io.Writer) (Manifest, error) {
	gate, err := d.usedGate(ctx)
	if err != nil {
		return Manifest{}, err
	}
	if gate.Frozen {
		return Manifest{}, ErrMoved
	}
	return d.write(ctx, out, Manifest{TakenAt: d.DB.Now(), KeyID: gate.KeyID}, func() error { return nil })
}

// FinalBackup first freezes the store, and waits until every node has stopped writing.
// So nothing in the file can be spent afterwards.
func (d Deployment) FinalBackup(ctx context.Context, out io.Writer) (Manifest, error) {
	gate, err := d.setFrozen(ctx, true)
	if err != nil {
		return Manifest{}, err
	}
	frozen, err := d.DB.Store.Get(ctx, txn.GateKey())
	if err != nil {
		return Manifest{}, err
	}
	if err := d.AwaitGate(ctx); err != nil {
		return Manifest{}, err
	}
	return d.write(ctx, out, Manifest{TakenAt: d.DB.Now(), KeyID: gate.KeyID, Final: true}, func() error {
		now, err := d.DB.Store.Get(ctx, txn.GateKey())
		if err == nil && now.Revision != frozen.Revision {
			return errors.New("the store was unfrozen, or its key switched, during the backup")
		}
		return err
	})
}

// Unfreeze lets the nodes write again after FinalBackup.
func (d Deployment) Unfreeze(ctx context.Context) error {
	_, err := d.setFrozen(ctx, false)
	return err
}

func (d Deployment) setFrozen(ctx context.Context, frozen bool) (txn.Gate, error) {
	gate, err := d.usedGate(ctx)
	if err != nil {
		return gate, err
	}
	gate.Frozen = frozen
	return gate, d.DB.SetGate(ctx, gate)
}

func (d Deployment) usedGate(ctx context.Context) (txn.Gate, error) {
	gate, err := d.DB.Gate(ctx)
	switch {
	case err != nil:
		return gate, err
	case gate.KeyID == "":
		return gate, errUnused
	case gate.Restoring != "":
		return gate, txn.ErrRestoring
	}
	return gate, nil
}

// write leaves the file without its end, and so useless, unless check passes.
func (d Deployment) write(ctx context.Context, out io.Writer, manifest Manifest, check func() error) (Manifest, error) {
	w, err := newWriter(out, d.DB.Keyring, manifest)
	if err != nil {
		return Manifest{}, err
	}
	err = d.Scanner.Scan(ctx, store.Key{}, func(record store.Record) error {
		if kind.IsLocal(record.Key) {
			return nil
		}
		item, err := d.DB.Open(record)
		if err != nil {
			return err
		}
		return w.add(item)
	})
	if err != nil {
		return Manifest{}, err
	}
	if err := check(); err != nil {
		return Manifest{}, err
	}
	return w.manifest, w.flush(true)
}
