// Package server runs Lockstep outside Lambda: it opens a deployment's store and
// data folder, and serves the API, the worker and the sweeper from one process.
package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/lockstep/lockstep/infra/server/clock"
	"github.com/lockstep/lockstep/shared/storage/keyring"
	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/storage/store/sqlstore"
)

// Location is the flags that say where a deployment keeps its state. Commands embed it.
type Location struct {
	Data  string `default:".lockstep" placeholder:"FOLDER" help:"Folder of the keyring, the first admin key and the SQLite database (default: ${default})."`
	Store string `placeholder:"URL" help:"postgres://..., dynamodb://TABLE or sqlite (default: SQLite in the data folder)."`
	// Clock is the system's if nil.
	Clock func() time.Time `kong:"-"`
}

// Store is an open back end.
type Store interface {
	store.Store
	store.Scanner
	clock.Source
	io.Closer
}

// SQLite reports whether the store is the embedded one.
func (l Location) SQLite() bool { return l.kind() == kindSQLite }

// KeyringFile is where the keyring is kept.
func (l Location) KeyringFile() keyring.File {
	return keyring.File(filepath.Join(l.Data, "keyring.json"))
}

// AdminKeyFile is where the first start leaves the first admin key.
func (l Location) AdminKeyFile() string { return filepath.Join(l.Data, "admin.key") }

func (l Location) databaseFile() string { return filepath.Join(l.Data, "lockstep.db") }

// OpenStore opens the store alone, which may be empty.
func (l Location) OpenStore(ctx context.Context) (Store, error) {
	switch l.kind() {
	case kindSQLite:
		if err := l.makeFolder(); err != nil {
			return nil, err
		}
		return asStore(sqlstore.OpenSQLite(ctx, l.databaseFile()))
	case kindPostgres:
		return asStore(sqlstore.OpenPostgres(ctx, l.Store))
	case kindDynamo:
		return openDynamo(ctx, strings.TrimPrefix(l.Store, "dynamodb://"))
	}
	// The value is not quoted, since it may hold a password.
	return nil, errors.New("--store must be postgres://... or dynamodb://TABLE; leave it out for SQLite")
}

func asStore[S Store](s S, err error) (Store, error) {
	if err != nil {
		return nil, err
	}
	return s, nil
}

// Lock makes this process the only server of a SQLite folder, until it closes
// the result or ends. Commands that can work beside a server don't take it.
func (l Location) Lock() (io.Closer, error) {
	if err := l.makeFolder(); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(l.Data, "serve.lock"))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, l.unwritable(err)
	}
	if !locked {
		return nil, fmt.Errorf("another lockstep process is using the data folder %s; stop it, or choose another folder with --data", l.Data)
	}
	return lock, nil
}

func (l Location) makeFolder() error {
	if err := os.MkdirAll(l.Data, 0o700); err != nil {
		return l.unwritable(err)
	}
	return nil
}

func (l Location) unwritable(err error) error {
	return fmt.Errorf("cannot write to the data folder %s: %w", l.Data, err)
}
