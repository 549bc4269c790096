package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/lockstep/lockstep/shared/access/apikey"
	"github.com/lockstep/lockstep/shared/account"
	"github.com/lockstep/lockstep/shared/password/record"
	"github.com/lockstep/lockstep/shared/storage/keyring"
	"github.com/lockstep/lockstep/shared/storage/kind"
	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/storage/txn"
	"github.com/lockstep/lockstep/shared/target"
)

var (
	// ErrNotEmpty means that a restore would have mixed two deployments.
	ErrNotEmpty = errors.New("the store is not empty; restore into a new one")
	errNotFinal = errors.New("--move needs a backup made with --final: this one's store went on serving, so its codes may have been spent since")
)

// Mode says what a restore may assume about the time since the backup.
type Mode string

const (
	// Recover assumes that anything that could be spent has been.
	Recover Mode = "recover"
	// Move assumes that nothing has happened, and keeps every record as it is.
	Move Mode = "move"
)

// Archive is a backup that has been read to its end and found whole.
type Archive struct {
	Manifest
	file io.ReadSeeker
	ring *keyring.Keyring
	// unknownKind is set if this release has no restore rule for one of the records.
	unknownKind error
}

// Check reads a whole backup, so that a bad one is refused before anything is written.
func Check(file io.ReadSeeker, ring *keyring.Keyring) (Archive, error) {
	archive := Archive{file: file, ring: ring}
	var err error
	archive.Manifest, err = read(file, ring, func(_ Manifest, items []kind.Item) error {
		for _, item := range items {
			if _, err := kind.Of(item.Key); err != nil {
				archive.unknownKind = err
			}
		}
		return nil
	})
	return archive, err
}

// Allows says why the archive cannot be restored in a mode, or is nil if it can.
func (a Archive) Allows(mode Mode) error {
	if mode == Move && !a.Final {
		return errNotFinal
	}
	if mode == Recover && a.unknownKind != nil {
		return fmt.Errorf("the backup holds an %w; restore it with the release that made it, or a later one", a.unknownKind)
	}
	return nil
}

// Restore fills an empty store, sealing under that store's own keyring. Until it
// has finished, no node starts on the store or writes to it, and calling it again
// with the same archive goes on with the work.
func (d Deployment) Restore(ctx context.Context, archive Archive, mode Mode) error {
	if err := archive.Allows(mode); err != nil {
		return err
	}
	keyID, err := d.begin(ctx, archive.ID+" "+string(mode))
	if err != nil {
		return err
	}
	if err := d.fill(ctx, keyID, archive, mode); err != nil {
		return errors.Join(err, txn.ErrRestoring)
	}
	gate, err := d.DB.Gate(ctx)
	if err != nil {
		return err
	}
	gate.Restoring = ""
	return d.DB.SetGate(ctx, gate)
}

// begin closes the store's gate, and records the restore's name in it. A deployment that
// has only been started counts as empty, and loses its first admin key.
func (d Deployment) begin(ctx context.Context, name string) (keyID string, err error) {
	gate, err := d.DB.Gate(ctx)
	switch {
	case err != nil || gate.Restoring == name:
		return gate.KeyID, err
	case gate.Restoring != "":
		return "", errors.New("the store holds part of a restore with another file or other flags; finish that one, or restore into a new store")
	}
	var started []store.Record
	err = d.Scanner.Scan(ctx, store.Key{}, func(record store.Record) error {
		if record.Key == txn.GateKey() {
			return nil
		}
		if item, err := d.DB.Open(record); err != nil || !apikey.FromBootstrap(item) && !target.IsStamp(item.Key) && item.Key != account.BackfillKey {
			return ErrNotEmpty
		}
		started = append(started, record)
		return nil
	})
	if err != nil {
		return "", err
	}
	gate.KeyID, gate.Restoring, gate.Frozen = cmp.Or(gate.KeyID, d.DB.Keyring.Current()), name, false
	return gate.KeyID, d.DB.SetGate(ctx, gate, started...)
}

func (d Deployment) fill(ctx context.Context, keyID string, archive Archive, mode Mode) error {
	if _, err := archive.file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	_, err := read(archive.file, archive.ring, func(manifest Manifest, items []kind.Item) (err error) {
		if manifest.ID != archive.ID {
			return errors.New("the file was replaced during the restore")
		}
		if mode == Recover {
			if items, err = recovered(items, kind.Gap{BackupAt: manifest.TakenAt, RestoreAt: d.DB.Now()}); err != nil {
				return err
			}
		}
		for batch := range slices.Chunk(items, txn.BulkSize) {
			if err := d.DB.Insert(ctx, keyID, batch); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil || mode != Recover {
		return err
	}
	// This comes last, so that the backup's own floor wins.
	floor, err := record.VersionFloor(kind.Gap{BackupAt: archive.TakenAt, RestoreAt: d.DB.Now()})
	if err != nil {
		return err
	}
	return d.DB.Insert(ctx, keyID, []kind.Item{floor})
}

// recovered applies each kind's rule for what may have happened since the backup.
func recovered(items []kind.Item, gap kind.Gap) ([]kind.Item, error) {
	var kept []kind.Item
	for _, item := range items {
		keep, err := kind.Restore(&item, gap)
		if err != nil {
			return nil, err
		}
		if keep {
			kept = append(kept, item)
		}
	}
	return kept, nil
}
