package server

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/lockstep/lockstep/infra/server/clock"
	"github.com/lockstep/lockstep/shared/access/apikey"
	"github.com/lockstep/lockstep/shared/platform/atomicfile"
	"github.com/lockstep/lockstep/shared/platform/textfile"
	"github.com/lockstep/lockstep/shared/storage/keyring"
	"github.com/lockstep/lockstep/shared/storage/txn"
)

// State is an open deployment, whose keyring is known to fit its store.
type State struct {
	DB    *txn.DB
	Store Store
	// New says that the store was empty when it was opened.
	New bool

	// guard is nil for a store without a clock of its own.
	guard *clock.Guard
}

// Close disconnects from the store.
func (s *State) Close() error { return s.Store.Close() }

// OpenOrCreate opens a deployment to serve it. An empty store gets a keyring and
// an admin key: those in the data folder, or else new ones.
func (l Location) OpenOrCreate(ctx context.Context) (*State, error) {
	backend, err := l.OpenStore(ctx)
	if err != nil {
		return nil, err
	}
	state := &State{Store: backend}
	if err := l.open(ctx, state); err != nil {
		return nil, errors.Join(err, backend.Close())
	}
	return state, nil
}

func (l Location) open(ctx context.Context, s *State) error {
	sealed, err := txn.Sealed(ctx, s.Store)
	if err != nil {
		return fmt.Errorf("read the store: %w", err)
	}
	if s.New = !sealed; s.New {
		err = l.create(ctx, s)
	} else {
		err = l.unseal(ctx, s)
	}
	if err != nil {
		return err
	}
	// A frozen store that --store names serves 503s until its move is finished or called off.
	if l.Store == "" {
		if gate, err := s.DB.Gate(ctx); err != nil {
			return err
		} else if gate.Frozen {
			return l.FrozenError()
		}
	}
	if err := l.registerAdminKey(ctx, s.DB); err != nil {
		return err
	}
	if s.guard, err = l.GuardClock(ctx, s.DB, s.Store); err != nil {
		return err
	}
	return l.RememberStore()
}

// create writes the folder's files before it initialises the store, so that they exist once
// the store is sealed, even after a crash or a concurrent start.
func (l Location) create(ctx context.Context, s *State) error {
	if l.SQLite() {
		// A first start records its kind of store before it makes a keyring, so this one came
		// from elsewhere.
		if l.keyringWithoutStore() && l.lastKind() != kindSQLite {
			return l.NoDatabaseError()
		}
		if err := l.RememberStore(); err != nil {
			return err
		}
		if err := l.writePurgeTime(l.now()); err != nil {
			return l.unwritable(err)
		}
	}
	created, err := l.createSecrets()
	if err != nil {
		return l.unwritable(err)
	}
	if err = l.unseal(ctx, s); errors.Is(err, txn.ErrWrongKeyring) {
		// A node with another folder initialised the store first.
		for _, file := range created {
			err = errors.Join(err, os.Remove(file))
		}
	}
	return err
}

func (l Location) unseal(ctx context.Context, s *State) error {
	ring, err := keyring.Load(ctx, l.KeyringFile().Read)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("the store is sealed, but its keyring %s is missing; copy it from a backup or another node", l.KeyringFile())
	}
	if err == nil {
		s.DB = &txn.DB{Store: s.Store, Keyring: ring}
		err = s.DB.CheckKeyring(ctx)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", l.KeyringFile(), err)
	}
	return nil
}

// registerAdminKey allows the file to be missing, since an operator may have moved it to
// a safer place.
func (l Location) registerAdminKey(ctx context.Context, db *txn.DB) error {
	secret, err := textfile.ReadSecret(l.AdminKeyFile())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		err = apikey.Registry{DB: db}.Bootstrap(ctx, secret)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", l.AdminKeyFile(), err)
	}
	return nil
}

// createSecrets writes whichever of the keyring and the admin key is missing,
// and returns the files that it wrote.
func (l Location) createSecrets() (created []string, err error) {
	if err := os.MkdirAll(l.Data, 0o700); err != nil {
		return nil, err
	}
	for file, text := range map[string][]byte{
		string(l.KeyringFile()): keyring.Generate(),
		l.AdminKeyFile():        []byte(apikey.NewSecret() + "\n"),
	} {
		if err := atomicfile.WriteNew(file, text, 0o600); err == nil {
			created = append(created, file)
		} else if !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
	}
	return created, nil
}
